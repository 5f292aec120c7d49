#include "daemon/collector/history.h"

#include <errno.h>

#include "common/clock/timer.h"
#include "common/model/slow_ration.h"

/* In slices. Each is a multiple of the last, so that all programs' slices end together. */
static const uint64_t lengths[] = { 1, 6, 30, 180, 1080, 4320, 17280 };

/* Slices are joined into one of a length when they are this many times that old. */
#define AGE_RATIO 60

/* Trimming goes an eighth below the limit, so that it is seldom needed. */
static uint64_t trimmed(uint64_t bytes)
{
	return bytes / 8 * 7;
}

static void count_bytes(struct store *store, struct record *series, uint64_t change)
{
	series->counted_bytes += change;
	series->user->history_bytes += change;
	store->all.history_bytes += change;
}

static struct record *add_series(struct store *store, const struct record *like, size_t place)
{
	struct record *series =
		record_of_program(like, like->identity.name, like->identity.service);

	if (!series)
		return NULL;
	series->origin = (struct origin){ .pid_namespace = like->origin.pid_namespace };
	series->user = store_user(store, like->identity.uid);

	bool is_listed = series->user && record_list_insert(&store->series, place, series);

	if (is_listed) {
		series->dropped_until_ns = series->user->series_dropped_until_ns;
		count_bytes(store, series, sizeof(*series));
	}
	record_unref(series);
	return is_listed ? series : NULL;
}

struct record *history_series(struct store *store, const struct record *like)
{
	const struct record_list *list = &store->series;
	size_t place = record_list_place(list, like, record_order_programs);

	if (place < list->count && !record_order_programs(list->records[place], like))
		return list->records[place];
	return add_series(store, like, place);
}

static void remove_series(struct store *store, size_t place)
{
	struct record *series = store->series.records[place];
	uint64_t *until_ns = &series->user->series_dropped_until_ns;

	*until_ns = max_u64(*until_ns, series->dropped_until_ns);
	count_bytes(store, series, -series->counted_bytes);
	record_list_remove(&store->series, place);
}

static bool replace(struct store *store, struct record *series, size_t place, size_t count,
		    struct slice *slice)
{
	uint64_t change = slice ? slice_bytes(slice) : 0;

	for (size_t i = place; i < place + count; i++)
		change -= slice_bytes(series->slices.slices[i]);
	if (!slice_list_splice(&series->slices, place, count, slice))
		return false;
	count_bytes(store, series, change);
	return true;
}

static bool join(struct store *store, struct record *series, size_t place, size_t count,
		 bool compact)
{
	struct slice *sum = slice_join(&series->slices.slices[place], count, compact);

	if (sum)
		replace(store, series, place, count, sum);
	slice_unref(sum);
	return sum;
}

int history_add(struct store *store, const struct record *like, struct slice *slice)
{
	struct record *series = history_series(store, like);

	if (!series)
		return -ENOMEM;

	const struct slice_list *list = &series->slices;
	size_t place = slice_list_place(list, slice->period.start_ns), count = 0;

	while (place + count < list->count &&
	       list->slices[place + count]->period.start_ns < slice->period.end_ns)
		count++;
	if (!replace(store, series, place, 0, slice))
		return -ENOMEM;
	if (count && !join(store, series, place, count + 1, false)) {
		replace(store, series, place, 1, NULL);
		return -ENOMEM;
	}
	/* The one before is complete now. */
	if (!count && place &&
	    list->slices[place - 1]->figures.size > list->slices[place - 1]->size_when_compact)
		join(store, series, place - 1, 1, true);
	return 0;
}

uint64_t history_length_above(const struct settings *settings, uint64_t length_ns)
{
	size_t i = 0;

	while (i + 1 < ARRAY_SIZE(lengths) && lengths[i] * settings->history_slice_ns < length_ns)
		i++;
	return lengths[i] * settings->history_slice_ns;
}

/* The end of the longest period that holds that time and is old enough to be one slice. */
static uint64_t aged_end(const struct store *store, uint64_t time_ns, uint64_t now_ns,
			 uint64_t ratio)
{
	uint64_t aged_ns = time_ns;

	for (size_t i = 1; i < ARRAY_SIZE(lengths); i++) {
		uint64_t length_ns = lengths[i] * store->settings->history_slice_ns;
		uint64_t end_ns = round_up(time_ns + 1, length_ns);

		if (end_ns > saturating_sub(now_ns, saturating_mul(length_ns, ratio)))
			break;
		aged_ns = end_ns;
	}
	return aged_ns;
}

static void thin(struct store *store, struct record *series, uint64_t now_ns, uint64_t ratio)
{
	const struct slice_list *list = &series->slices;

	for (size_t place = 0; place + 1 < list->count; place++) {
		uint64_t start_ns = list->slices[place]->period.start_ns;
		uint64_t end_ns = aged_end(store, start_ns, now_ns, ratio);

		if (end_ns == start_ns)
			return; /* the rest are younger still */
		if (list->slices[place + 1]->period.end_ns <= end_ns)
			join(store, series, place, slice_list_place(list, end_ns) - place, true);
	}
}

static uint64_t expiry_ns(const struct store *store, uint64_t now_ns)
{
	return round_down(saturating_sub(now_ns, store->settings->history_seconds * NS_PER_SECOND),
			  store->settings->history_slice_ns);
}

void history_age(struct store *store, uint64_t now_ns)
{
	uint64_t expired_ns =
		history_is_on(store->settings) ? expiry_ns(store, now_ns) : UINT64_MAX;

	store->history_aged_ns = now_ns;
	/* Backwards, since each may leave the list. */
	for (size_t i = store->series.count; i--;) {
		struct record *series = store->series.records[i];

		replace(store, series, 0, slice_list_place(&series->slices, expired_ns), NULL);
		thin(store, series, now_ns, AGE_RATIO);
		if (!series->slices.count && series->dropped_until_ns <= expired_ns)
			remove_series(store, i);
	}
}

/* The large series go first, so that a small one keeps its detail beside them. */
static void thin_user(struct store *store, const struct usage *user, uint64_t bytes_max,
		      uint64_t now_ns)
{
	for (uint64_t least = bytes_max / 4; user->history_bytes > bytes_max && least;
	     least /= 16) {
		for (uint64_t ratio = AGE_RATIO; user->history_bytes > bytes_max && ratio;) {
			ratio /= 2;
			for (size_t i = 0; i < store->series.count; i++)
				if (store->series.records[i]->user == user &&
				    store->series.records[i]->counted_bytes >= least)
					thin(store, store->series.records[i], now_ns, ratio);
		}
	}
}

static uint64_t bytes_of_calls(const struct store *store, const struct usage *user)
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < store->series.count; i++) {
		const struct record *series = store->series.records[i];

		for (size_t place = 0; series->user == user && place < series->slices.count;
		     place++)
			bytes += series->slices.slices[place]->calls.size;
	}
	return bytes;
}

/* From the oldest on, halves the calls of slices that have more than `least` bytes of them. */
static void halve_calls(struct store *store, struct record *series, size_t least, uint64_t goal)
{
	for (size_t place = 0; place < series->slices.count && series->user->history_bytes > goal;
	     place++) {
		struct slice *slice = series->slices.slices[place];

		if (slice->calls.size > least &&
		    (slice = slice_with_fewer_calls(slice, least / 2))) {
			replace(store, series, place, 1, slice);
			slice_unref(slice);
		}
	}
}

/* Slow calls give way first, down to a quarter of the room, so that they cost little detail. */
static void shed_calls(struct store *store, const struct usage *user, uint64_t bytes_max)
{
	uint64_t spare = saturating_sub(bytes_of_calls(store, user), bytes_max / 4);
	uint64_t goal = max_u64(bytes_max, user->history_bytes - spare);

	for (size_t least = SLOW_BYTES_OF_SLICE; least && user->history_bytes > goal; least /= 2)
		for (size_t i = 0; i < store->series.count; i++)
			if (store->series.records[i]->user == user)
				halve_calls(store, store->series.records[i], least, goal);
}

static uint64_t oldest_ns(const struct record *series)
{
	return series->slices.count ? series->slices.slices[0]->period.end_ns
				    : series->dropped_until_ns;
}

static void drop_oldest(struct store *store, struct record *series)
{
	series->dropped_until_ns = max_u64(series->dropped_until_ns, oldest_ns(series));
	replace(store, series, 0, 1, NULL);
}

/* One huge program must not push out all the others, so it has half the room at most. */
static void drop_from_user(struct store *store, const struct usage *user, uint64_t bytes_max)
{
	uint64_t until_ns = UINT64_MAX;

	for (size_t i = 0; i < store->series.count; i++) {
		struct record *series = store->series.records[i];

		if (series->user != user)
			continue;
		while (series->slices.count && series->counted_bytes > bytes_max / 2 &&
		       user->history_bytes > bytes_max)
			drop_oldest(store, series);
		until_ns = min_u64(until_ns, oldest_ns(series));
	}
	for (size_t i = store->series.count; i-- && user->history_bytes > bytes_max;) {
		struct record *series = store->series.records[i];

		if (series->user != user || oldest_ns(series) > until_ns)
			continue;
		if (series->slices.count)
			drop_oldest(store, series);
		else
			remove_series(store, i);
	}
}

/* A series that is gone cannot keep a window from claiming its time, so the others do. */
static void pass_on_drops(struct store *store, const struct usage *user)
{
	for (size_t i = 0; i < store->series.count; i++) {
		struct record *series = store->series.records[i];

		if (series->user == user)
			series->dropped_until_ns =
				max_u64(series->dropped_until_ns, user->series_dropped_until_ns);
	}
}

static void shrink_user(struct store *store, const struct usage *user, uint64_t bytes_max,
			uint64_t now_ns)
{
	shed_calls(store, user, bytes_max);
	thin_user(store, user, bytes_max, now_ns);
	if (user->history_bytes > bytes_max)
		store_refuse(store, user->uid, REFUSED_HISTORY);
	while (user->history_bytes > bytes_max)
		drop_from_user(store, user, bytes_max);
	pass_on_drops(store, user);
}

void history_trim(struct store *store, struct usage *user, uint64_t now_ns)
{
	const struct settings *settings = store->settings;

	if (user->history_bytes > settings->user_history_bytes)
		shrink_user(store, user, trimmed(settings->user_history_bytes), now_ns);
	/* The user who has the most gives way, so that one's flood leaves the others' alone. */
	while (store->all.history_bytes > settings->history_bytes) {
		for (size_t i = 0; i < store->series.count; i++)
			if (store->series.records[i]->user->history_bytes > user->history_bytes)
				user = store->series.records[i]->user;
		shrink_user(store, user, trimmed(user->history_bytes), now_ns);
	}
}

/* Moves the time, one way, until it lies within no slice. */
static uint64_t clear_of_slices(const struct record_list *series, uint64_t time_ns, bool later)
{
	for (uint64_t before_ns = ~time_ns; before_ns != time_ns;) {
		before_ns = time_ns;
		for (size_t i = 0; i < series->count; i++) {
			const struct slice_list *list = &series->records[i]->slices;
			size_t place = slice_list_place(list, time_ns);

			if (place < list->count && list->slices[place]->period.start_ns < time_ns)
				time_ns = later ? list->slices[place]->period.end_ns
						: list->slices[place]->period.start_ns;
		}
	}
	return time_ns;
}

struct period history_cover(const struct store *store, const struct record_list *series,
			    struct period asked, uint64_t earliest_ns)
{
	uint64_t step_ns = store->settings->history_slice_ns;

	earliest_ns = max_u64(earliest_ns, expiry_ns(store, store->history_aged_ns));
	for (size_t i = 0; i < series->count; i++)
		earliest_ns = max_u64(earliest_ns, series->records[i]->dropped_until_ns);
	earliest_ns = clear_of_slices(series, earliest_ns, true);

	uint64_t start_ns = round_down(max_u64(asked.start_ns, store->history_began_ns), step_ns);

	start_ns = clear_of_slices(series, max_u64(start_ns, earliest_ns), false);

	uint64_t end_ns = clear_of_slices(series, round_up(asked.end_ns, step_ns), true);

	return (struct period){ start_ns, max_u64(start_ns, end_ns) };
}
