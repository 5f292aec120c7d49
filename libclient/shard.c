#include "libclient/shard.h"

#include "common/model/histogram.h"
#include "libclient/arena.h"
#include "libclient/batch.h"
#include "libclient/settings.h"

#define GROUP_SIZE 8
#define LOG_LAYOUT ((struct layout){ 0 })

SELDOM struct segment_shard *shard_create(const struct cyclestat *stat, enum clock_id clock,
					  uint32_t thread)
{
	const struct stat_key *key = &stat_details(stat)->key;
	uint32_t record = stat_record(stat);
	size_t chunks_size =
		BANK_COUNT * shard_chunk_count(key->id.kind, key->id.layout) * sizeof(uint32_t);
	uint32_t offset =
		record ? arena_new_record(sizeof(struct segment_shard), clock, chunks_size) : 0;

	if (!offset)
		return NULL;

	struct segment_shard *shard = arena_at(offset);

	shard->thread = thread;
	shard->min = UINT64_MAX;
	shard->totals[0].min = UINT64_MAX;
	shard->trial_min = UINT64_MAX;
	arena_push(&((struct segment_stat *)arena_at(record))->shards, offset);
	return shard;
}

ALWAYS_INLINE void publish_totals(struct segment_totals *cells, struct segment_totals totals)
{
	PUBLISH(cells->sum.low, totals.sum.low);
	PUBLISH(cells->sum.high, totals.sum.high);
	PUBLISH(cells->squares.low, totals.squares.low);
	PUBLISH(cells->squares.high, totals.squares.high);
	PUBLISH(cells->min, totals.min);
	PUBLISH(cells->max, totals.max);
}

/* For any batch. Doing this twice for one is harmless. */
static SELDOM void sum_carefully(struct segment_shard *shard, struct layout layout)
{
	uint64_t count = LOAD(shard->count), batches = count / BATCH_SIZE;
	struct segment_totals totals = shard->totals[(batches - 1) % 2];

	for (int i = 0; i < BATCH_SIZE; i++)
		totals_add(&totals, shard->batch[i]);
	publish_totals(&shard->totals[batches % 2], totals);
	if (turn_of(layout, count + 1) != turn_of(layout, count))
		publish_totals(&shard->turn_totals, totals);
}

/* Gives false, having done nothing, for a batch that may end a turn or needs over 64 bits. */
ALWAYS_INLINE bool sum_quickly(struct segment_shard *shard, uint64_t count)
{
	const struct segment_totals *before = &shard->totals[(count / BATCH_SIZE - 1) % 2];
	struct batch_sums batch = sum_batch(shard->batch);

	if (unlikely(shard->max > UINT64_MAX / BATCH_SIZE || batch.sum > UINT32_MAX ||
		     count % (1U << turn_bits(LOG_LAYOUT)) == 0))
		return false;
	publish_totals(
		&shard->totals[count / BATCH_SIZE % 2],
		(struct segment_totals){
			.sum = u128_add(before->sum, (struct u128){ batch.sum, 0 }),
			.squares = u128_add(before->squares, (struct u128){ batch.squares, 0 }),
			.min = shard->min,
			.max = shard->max,
		});
	return true;
}

ALWAYS_INLINE uint32_t *chunks_of(struct segment_shard *shard)
{
	return (uint32_t *)(shard + 1);
}

/* Those of the bank whose turn it is. */
ALWAYS_INLINE uint32_t *active_chunks(struct segment_shard *shard, struct layout layout)
{
	uint64_t bank = turn_of(layout, LOAD(shard->count)) % BANK_COUNT;

	return chunks_of(shard) + bank * shard_chunk_count(KIND_TIME, layout);
}

ALWAYS_INLINE uint64_t *bin_in(char *segment, uint32_t chunk, uint32_t bin)
{
	return &((struct segment_chunk *)(segment + chunk))->bins[bin % CHUNK_BINS];
}

/* With no room for a bin the batch stays as it is, where readers find it, and takes no more. */
static OUT_OF_LINE void bin_from(struct segment_shard *shard, struct layout layout, uint64_t first)
{
	uint32_t *chunks = active_chunks(shard, layout);

	for (uint64_t i = first; i < BATCH_SIZE; i++) {
		uint32_t bin = layout_bin(layout, shard->batch[i]);
		uint32_t *chunk = &chunks[bin / CHUNK_BINS];

		if (!*chunk)
			PUBLISH(*chunk, arena_allocate(sizeof(struct segment_chunk)));
		if (!*chunk) {
			STORE(shard->usual_count, 0);
			shard->is_full = true;
			return;
		}
		INCREASE(*bin_in(arena_at(0), *chunk, bin), 1);
	}
}

/*
 * Stops at the first group with a chunk missing, and gives its place. A CPU that does not
 * speculate past stores holds each load until all earlier stores have their addresses, so a whole
 * group's addresses are worked out before any is used.
 */
ALWAYS_INLINE uint64_t bin_log_linear(struct segment_shard *shard)
{
	char *segment = arena_at(0);
	const uint32_t *chunks = active_chunks(shard, LOG_LAYOUT);
	uint64_t *cells[GROUP_SIZE];

	for (uint64_t first = 0; first < BATCH_SIZE; first += GROUP_SIZE) {
#pragma GCC unroll 8
		for (uint64_t i = 0; i < GROUP_SIZE; i++) {
			uint32_t bin = log_bin(shard->batch[first + i]);
			uint32_t chunk = chunks[bin / CHUNK_BINS];

			if (unlikely(!chunk))
				return first;
			cells[i] = bin_in(segment, chunk, bin);
		}
#pragma GCC unroll 8
		for (uint64_t i = 0; i < GROUP_SIZE; i++)
			INCREASE(*cells[i], 1);
	}
	return BATCH_SIZE;
}

void shard_bin_batch(struct segment_shard *shard, const struct cyclestat *stat)
{
	if (!sum_quickly(shard, LOAD(shard->count)))
		sum_carefully(shard, stat_details(stat)->key.id.layout);

	uint64_t binned = likely(!stat->is_linear) ? bin_log_linear(shard) : 0;

	if (unlikely(binned < BATCH_SIZE))
		bin_from(shard, stat_details(stat)->key.id.layout, binned);
	guard_release(&shard->guard);
}

static uint64_t binned_count(struct segment_shard *shard, struct layout layout)
{
	uint64_t count = 0;

	for (uint32_t i = 0; i < BANK_COUNT * shard_chunk_count(KIND_TIME, layout); i++) {
		const struct segment_chunk *chunk = arena_at(chunks_of(shard)[i]);

		for (int bin = 0; chunks_of(shard)[i] && bin < CHUNK_BINS; bin++)
			count += chunk->bins[bin];
	}
	return count;
}

/*
 * A region that reads more than INT64_MAX has gone backwards, so that never becomes usual.
 *
 * cyclestat_restart() stores trial_start and then clears usual_count, and this stores usual_count
 * and then checks trial_start. All four are in one order, so no range outlives its trial.
 */
static void set_usual_range(struct segment_shard *shard, struct range range, uint64_t trial_start)
{
	uint64_t count = saturating_sub(min_u64(range.high, INT64_MAX) + 1, range.low);

	if (range.low == shard->usual_low && count == LOAD(shard->usual_count))
		return;
	STORE(shard->usual_count, 0);
	PUBLISH(shard->usual_low, range.low);
	__atomic_store_n(&shard->usual_count, count, __ATOMIC_SEQ_CST);
	if (__atomic_load_n(&shard->trial_start, __ATOMIC_SEQ_CST) != trial_start)
		STORE(shard->usual_count, 0);
}

/* `value` is the latest sample. */
static SELDOM void note_extremes(struct segment_shard *shard, uint64_t value)
{
	uint64_t trial_start = ACQUIRE(shard->trial_start);
	struct range range = { value, value };

	STORE(shard->min, min_u64(shard->min, value));
	STORE(shard->max, max_u64(shard->max, value));
	if (LOAD(shard->count) <= trial_start)
		return;
	if (LOAD(shard->extremes_start) == trial_start)
		range = (struct range){ min_u64(LOAD(shard->trial_min), value),
					max_u64(LOAD(shard->trial_max), value) };
	STORE(shard->trial_min, range.low);
	STORE(shard->trial_max, range.high);
	PUBLISH(shard->extremes_start, trial_start);
	if (shard->value_bar.height)
		range.high = min_u64(range.high, shard->value_bar.height);
	set_usual_range(shard, range, trial_start);
}

/* Finishes what a longjmp cut short. */
static bool take_over(struct segment_shard *shard, struct layout layout)
{
	if (!guard_take_abandoned(&shard->guard))
		return false;

	uint64_t waiting = shard->count - binned_count(shard, layout);

	if (waiting && !shard->is_full)
		note_extremes(shard, shard->batch[(shard->count - 1) % BATCH_SIZE]);
	if (waiting && shard->count % BATCH_SIZE == 0) {
		sum_carefully(shard, layout);
		bin_from(shard, layout, BATCH_SIZE - waiting);
	}
	return true;
}

void off_cpu_cells_add(struct segment_off_cpu *total, const struct off_cpu *more)
{
	INCREASE(total->switches, more->switches);
	INCREASE(total->off_ns, more->off_ns);
	INCREASE(total->wait_ns, more->wait_ns);
	INCREASE(total->sleep_ns, more->sleep_ns);
}

static void note_if_slowest(struct segment_shard *shard, const struct sample *sample)
{
	uint32_t count = shard->slowest_count;
	struct segment_slowest *spare = &shard->slowest[(count + 1) % 2];

	if (count && sample->value <= shard->slowest[count % 2].value)
		return;
	PUBLISH(spare->value, sample->value);
	PUBLISH(spare->time_ns, clock_ns(CLOCK_REALTIME));
	PUBLISH(spare->tid, sample->tid);
	PUBLISH(spare->watched, sample->watched);
	PUBLISH(spare->off_cpu.switches, sample->off_cpu.switches);
	PUBLISH(spare->off_cpu.off_ns, sample->off_cpu.off_ns);
	PUBLISH(spare->off_cpu.wait_ns, sample->off_cpu.wait_ns);
	PUBLISH(spare->off_cpu.sleep_ns, sample->off_cpu.sleep_ns);
	PUBLISH(shard->slowest_count, count + 1 ? count + 1 : 2);
}

/* Made at first use; NULL if there is no room. */
static struct segment_event *event_record(struct segment_shard *shard, uint32_t type)
{
	struct segment_event *event;
	uint32_t offset;

	for (offset = shard->extensions; offset; offset = event->record.next) {
		event = arena_at(offset);
		if (event->record.type == EXTENSION_EVENT && event->event == type)
			return event;
	}
	offset = arena_new_record(sizeof(*event), EXTENSION_EVENT, 0);
	if (!offset)
		return NULL;
	event = arena_at(offset);
	event->event = type;
	arena_push(&shard->extensions, offset);
	return event;
}

/* The last first: lists grow at the head, and reports keep the order that the user gave. */
static void add_events(struct segment_shard *shard, const struct sample *sample)
{
	for (uint32_t i = settings.event_count; i--;) {
		struct segment_event *event = sample->counted_events & 1U << i
						      ? event_record(shard, settings.events[i])
						      : NULL;

		if (event) {
			INCREASE(event->total, sample->events[i]);
			INCREASE(event->samples, 1);
		}
	}
}

SELDOM bool shard_begin_adding(struct segment_shard *shard, const struct cyclestat *stat,
			       const struct sample *sample)
{
	if (!guard_take(&shard->guard) && !take_over(shard, stat_details(stat)->key.id.layout)) {
		shard_drop(shard, DROP_REENTERED);
		return false;
	}
	if (shard->is_full) {
		shard_drop(shard, DROP_LIMIT);
		guard_release(&shard->guard);
		return false;
	}

	shard_append(shard, sample->value, !sample->watched);

	note_extremes(shard, sample->value);
	INCREASE(shard->self, sample->self);
	INCREASE(shard->work, sample->work);
	off_cpu_cells_add(&shard->off_cpu, &sample->off_cpu);
	if (sample->tid)
		note_if_slowest(shard, sample);
	if (sample->counted_events)
		add_events(shard, sample);
	return true;
}
