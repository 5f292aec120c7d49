#include "tests/unit/made_up.h"

#include <stdlib.h>
#include <string.h>

struct entry *add_entry(struct snapshot *snapshot, const char *name, uint32_t pid)
{
	struct entry *entry = snapshot_add_entry(snapshot);

	ck_assert_ptr_nonnull(entry);
	*entry =
		(struct entry){ .name = strdup(name), .pid = pid, .processes = 1, .running = true };
	if (pid)
		snprintf(entry->id, sizeof(entry->id), "%u-0", pid);
	return entry;
}

void add_samples(struct histogram *histogram, uint64_t value, uint64_t times)
{
	/* Each assertion that passes costs Check a system call. */
	if (times == 1 ? histogram_record(histogram, value)
		       : histogram_add(histogram, value, times))
		ck_abort_msg("out of memory");
}

struct row *add_time(struct entry *entry, const char *name, uint64_t value, uint64_t times)
{
	struct row *row = entry_add_row(entry);

	if (!row)
		abort();
	*row = (struct row){ .name = strdup(name), .clock = CLK_CPUTICKS, .hz = GIGAHERTZ };
	add_samples(&row->histogram, value, times);
	return row;
}

char *random_name(void)
{
	static const char *const pieces[] = {
		"a",	   "\\", "x", "5c", "e9",  "00",       "\xe9",	       "\"",	   "\n",
		"\033[2J", "解", ",", "=",  "<i>", "\xc2\x9b", "\xed\xa0\x80", "\xc0\xaf", " "
	};
	char name[64] = "", *end = name;

	for (uint64_t count = random_below(8); count; count--) {
		if (random_below(6))
			end = stpcpy(end, pieces[random_below(ARRAY_SIZE(pieces))]);
		else
			*end++ = (char)(1 + random_below(255));
	}
	return strdup(name);
}

static void fill_randomly(uint64_t *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		numbers[i] = random_below(2) ? random_magnitude() : 0;
}

static struct off_cpu random_off_cpu(void)
{
	uint64_t numbers[4];

	fill_randomly(numbers, ARRAY_SIZE(numbers));
	return (struct off_cpu){ numbers[0], numbers[1], numbers[2], numbers[3] };
}

static void fill_histogram(struct histogram *histogram)
{
	uint64_t shift = random_below(64);

	if (!random_below(3))
		histogram->layout =
			(struct layout){ (uint32_t)(1 + random_below(50)), 1 + random_below(1000) };
	for (uint64_t count = random_below(40); count; count--)
		add_samples(histogram, random_magnitude() >> shift, 1 + random_below(1000));
	histogram->extremes_binned = histogram->count && !random_below(8);
}

struct slow_call *random_slow_call(enum clock_id clock)
{
	char *names[] = { random_name(), random_name(), random_name() };
	struct call_tree tree = { .left_out = random_below(2) ? random_magnitude() : 0 };

	for (uint32_t i = 0, count = 1 + (uint32_t)random_below(8); i < count; i++) {
		struct call_scope *scope = call_tree_add_scope(&tree);

		*scope = (struct call_scope){ .clock = clock,
					      .value = random_magnitude(),
					      .elapsed_ns = random_magnitude(),
					      .estimated = random_below(2),
					      .syscall = random_below(2) ? names[0] : NULL };
		scope->watched = random_below(2);
		if (scope->watched)
			scope->off_cpu = (struct off_cpu){ random_magnitude(), random_magnitude(),
							   random_magnitude(), random_magnitude() };
		if (i) {
			scope->name = names[random_below(ARRAY_SIZE(names))];
			scope->depth = 1 + (uint32_t)random_below(scope[-1].depth + 1);
			scope->start_ns = random_magnitude();
			scope->resumed = !random_below(8);
		}
		while (!random_below(3))
			*call_tree_add_tag(&tree) = (struct call_tag){ i, names[random_below(2)] };
	}
	if (tree.left_out)
		*call_tree_add_child(&tree) = (struct call_child){
			names[1], CLK_TICKS, { .count = 9, .sum = random_magnitude() }
		};

	struct slow_call *call = call_tree_pack(&tree);

	call->time_ns = random_magnitude();
	call->pid = (uint32_t)random_magnitude();
	call->tid = (uint32_t)random_magnitude();
	call_tree_clear(&tree);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		free(names[i]);
	return call;
}

static void fill_time(struct row *row)
{
	uint64_t count = row->histogram.count;

	row->clock = (enum clock_id)(1 + random_below(CLK_COUNT - 1));
	row->hz = clock_counts_cycles(row->clock) ? 0 : random_below(3) * GIGAHERTZ;
	row->has_self = random_below(2);
	row->is_overhead = !random_below(8);
	row->self = row->has_self ? random_magnitude() : 0;
	row->work = random_magnitude();
	row->overhead = random_below(100);
	row->probe_cost = random_below(2) * random_magnitude();
	row->is_partial = random_below(2);
	row->ends_at_jump = random_below(2);
	row->resolution = random_below(30);
	row->unwatched = random_below(2) ? count : count / 2;
	if (row_is_watched(row))
		row->off_cpu = random_off_cpu();
	if (count)
		row->slowest = (struct slowest){ .value = row->histogram.max,
						 .time_ns = random_u64() | 1,
						 .tid = (uint32_t)random_u64(),
						 .watched = random_below(2) };
	if (row->slowest.watched)
		row->slowest.off_cpu = random_off_cpu();
	row->event_count = (size_t)random_below(EVENTS_MAX + 1);
	for (uint32_t i = 0; i < row->event_count; i++)
		row->events[i] = (struct event_total){ i * 2, random_magnitude(), 1 + count };
	for (uint64_t calls = random_below(3); calls; calls--)
		ck_assert(!slow_calls_add(&row->slow, random_slow_call(row->clock)));
}

static void add_random_row(struct entry *entry)
{
	struct row *row = entry_add_row(entry);

	ck_assert_ptr_nonnull(row);
	row->name = random_name();
	row->kind = random_below(2) ? KIND_TIME : (enum stat_kind)random_below(KIND_COUNT);
	row->unit = row->kind != KIND_POOL && random_below(2) ? random_name() : NULL;
	fill_randomly(row->dropped, DROP_COUNT);
	if (row->kind == KIND_TIME || row->kind == KIND_VALUES)
		fill_histogram(&row->histogram);
	if (row->kind == KIND_TIME)
		fill_time(row);
	if (row->has_self)
		row->recursive = random_below(2) * random_magnitude();
	if (row->kind == KIND_COUNTER)
		row->counter = random_magnitude();
	if (row->kind == KIND_POOL)
		row->pool = (struct pool_totals){ random_magnitude(),	 random_magnitude(),
						  random_magnitude(),	 random_magnitude(),
						  (int64_t)random_u64(), random_magnitude() };
}

uint32_t add_path(struct entry *entry, uint32_t parent, const char *stat, uint64_t count,
		  uint64_t sum, uint64_t self)
{
	struct path path = { parent, CLK_CPUTICKS, (char *)stat,
			     .totals = { .count = count, .sum = sum, .self = self } };
	uint32_t index = paths_add(&entry->paths, &path);

	ck_assert_uint_ne(index, NO_PATH);
	return index;
}

static void add_random_path(struct entry *entry)
{
	struct path path = { (uint32_t)random_below(entry->paths.count + 1) - 1,
			     (enum clock_id)(1 + random_below(CLK_COUNT - 1)),
			     random_below(2) && entry->row_count
				     ? strdup(entry->rows[random_below(entry->row_count)].name)
				     : random_name(),
			     .totals = { 0 } };

	if (paths_find(&entry->paths, path.parent, path.stat, path.clock) == NO_PATH) {
		fill_randomly(path.numbers, PATH_TOTAL_COUNT);
		path.totals.count |= 1;
		path.totals.unwatched %= path.totals.count;
		ck_assert_uint_ne(paths_add(&entry->paths, &path), NO_PATH);
	}
	free(path.stat);
}

static void copy_random_name(char *copy, size_t size)
{
	char *name = random_name();

	snprintf(copy, size, "%s", name);
	free(name);
}

static void add_random_stack(struct entry *entry)
{
	struct open_call scope = {
		.thread = { .pid = (uint32_t)random_magnitude(),
			    .tid = (uint32_t)random_magnitude(),
			    .fate = (enum thread_fate)random_below(FATE_COUNT),
			    .signal = (uint32_t)random_below(70),
			    .is_lower_bound = random_below(2) },
		.is_outermost = true,
	};

	copy_random_name(scope.thread.name, sizeof(scope.thread.name));
	for (uint64_t count = 1 + random_below(3); count; count--) {
		copy_random_name(scope.name, sizeof(scope.name));
		scope.elapsed_ns = random_magnitude();
		scope.usual_ns = random_magnitude();
		scope.limit_ns = random_magnitude();
		ck_assert_int_eq(open_calls_add(&entry->open, &scope), 0);
		scope.is_outermost = false;
	}
}

void add_random_entry(struct snapshot *snapshot)
{
	char *name = random_name(), *note = random_name();
	struct entry *entry = add_entry(snapshot, name, (uint32_t)random_magnitude());

	entry->ns_pid = (uint32_t)random_magnitude();
	entry->uid = (uint32_t)random_magnitude();
	entry->service = random_below(2) ? random_name() : NULL;
	entry->running = random_below(2);
	entry->run = (uint32_t)random_below(3);
	entry->processes = random_magnitude();
	entry->start_ns = random_magnitude();
	entry->wall_ns = random_magnitude();
	fill_randomly(entry->thread_time + 1, CLK_COUNT - 1);
	fill_randomly(entry->omitted_self + 1, CLK_COUNT - 1);
	fill_randomly(entry->omitted_total + 1, CLK_COUNT - 1);
	fill_randomly(entry->dropped, DROP_COUNT);
	ck_assert_int_eq(entry_add_note(entry, "%s", note), 0);
	for (uint64_t count = random_below(8); count; count--)
		add_random_row(entry);
	for (uint64_t count = random_below(8); count; count--)
		add_random_path(entry);
	for (uint64_t count = random_below(3); count; count--)
		add_random_stack(entry);
	entry->signal = (uint32_t)random_below(70);
	free(name);
	free(note);
}

char *render(report_writer *writer, const struct snapshot *snapshot, struct report_options options)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	ck_assert_ptr_nonnull(out);
	ck_assert_int_eq(writer(out, snapshot, &options), 0);
	fclose(out);
	ck_assert_uint_eq(strlen(text), size);
	return text;
}

static void assert_same(bool same, const char *field)
{
	if (!same)
		ck_abort_msg("%s differs", field);
}

static bool same_text(const char *a, const char *b)
{
	return a && b ? !strcmp(a, b) : a == b;
}

#define SAME(field) assert_same(a->field == b->field, #field)
#define SAME_BYTES(field) assert_same(!memcmp(&a->field, &b->field, sizeof(a->field)), #field)
#define SAME_TEXT(field) assert_same(same_text(a->field, b->field), #field)

void assert_same_histogram(const struct histogram *a, const struct histogram *b)
{
	SAME(layout.nbins), SAME(layout.divisor), SAME(count), SAME(sum), SAME(min), SAME(max);
	SAME(sum_overflowed), SAME(extremes_binned), SAME(bin_count);
	SAME(has_squares), SAME(squares.low), SAME(squares.high);
	for (size_t i = 0; i < a->bin_count; i++)
		SAME(bins[i].index), SAME(bins[i].count);
}

/* As they unpack, since a snapshot's scopes are made to nest. */
static void assert_same_call(const struct slow_call *a, const struct slow_call *b)
{
	struct call_tree tree;
	struct slow_call *packed[2];

	SAME(time_ns), SAME(value), SAME(elapsed_ns), SAME(pid), SAME(tid);
	for (int i = 0; i < 2; i++) {
		ck_assert(!call_tree_unpack(&tree, i ? b : a));
		packed[i] = call_tree_pack(&tree);
		call_tree_clear(&tree);
	}
	ck_assert_uint_eq(packed[0]->size, packed[1]->size);
	ck_assert_mem_eq(packed[0]->packed, packed[1]->packed, packed[0]->size);
	free(packed[0]);
	free(packed[1]);
}

static void assert_same_row(const struct row *a, const struct row *b)
{
	SAME_TEXT(name), SAME_TEXT(unit), SAME(kind), SAME(clock), SAME(hz), SAME_BYTES(dropped);
	assert_same_histogram(&a->histogram, &b->histogram);
	SAME(counter), SAME_BYTES(pool), SAME(has_self), SAME(is_overhead), SAME(self), SAME(work);
	SAME(recursive), SAME(is_partial), SAME(ends_at_jump);
	SAME(overhead), SAME(probe_cost), SAME(resolution), SAME(unwatched), SAME_BYTES(off_cpu);
	SAME(slowest.value), SAME(slowest.time_ns), SAME(slowest.tid), SAME(slowest.watched);
	SAME_BYTES(slowest.off_cpu), SAME(event_count);
	for (size_t i = 0; i < a->event_count; i++)
		SAME(events[i].type), SAME(events[i].total), SAME(events[i].samples);
	SAME(slow.count);
	for (size_t i = 0; i < a->slow.count; i++)
		assert_same_call(a->slow.items[i], b->slow.items[i]);
}

static void assert_same_scope(const struct open_call *a, const struct open_call *b)
{
	SAME(thread.pid), SAME(thread.tid), SAME_TEXT(thread.name), SAME(thread.fate);
	SAME(thread.signal), SAME(thread.is_lower_bound), SAME(is_outermost), SAME_TEXT(name);
	SAME(elapsed_ns), SAME(usual_ns), SAME(limit_ns);
}

void assert_same_entry(const struct entry *a, const struct entry *b)
{
	SAME_TEXT(id), SAME(pid), SAME(ns_pid), SAME(uid), SAME_TEXT(name), SAME_TEXT(service);
	SAME(running), SAME(run), SAME(processes), SAME(start_ns), SAME(wall_ns);
	SAME_BYTES(thread_time), SAME_BYTES(omitted_self), SAME_BYTES(omitted_total);
	SAME_BYTES(dropped), SAME(note_count), SAME(row_count);
	for (size_t i = 0; i < a->note_count; i++)
		SAME_TEXT(notes[i].text);
	for (size_t i = 0; i < a->row_count; i++)
		assert_same_row(&a->rows[i], &b->rows[i]);
	SAME(signal), SAME(open.count);
	for (size_t i = 0; i < a->open.count; i++)
		assert_same_scope(&a->open.items[i], &b->open.items[i]);
	SAME_TEXT(thread), SAME(paths.count);
	for (size_t i = 0; i < a->paths.count; i++) {
		SAME(paths.items[i].parent), SAME(paths.items[i].clock);
		SAME_TEXT(paths.items[i].stat), SAME_BYTES(paths.items[i].totals);
	}
}
