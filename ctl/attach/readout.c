/* From the BPF maps to rows. */
#include <bpf/bpf.h>
#include <errno.h>

#include "common/base/saturate.h"
#include "common/report/format.h"
#include "ctl/attach/memory.h"
#include "ctl/attach/meter.h"

/* A probe's cost varies by about one part in this many. */
#define COST_PRECISION 4

static void add_totals(struct totals *into, const struct totals *from)
{
	into->sum = saturating_add(into->sum, from->sum);
	into->self += from->self;
	into->nested_cost += from->nested_cost;
	into->recursive += from->recursive;
	into->ended_at_jump += from->ended_at_jump;
	into->off.switches += from->off.switches;
	into->off.off_ns += from->off.off_ns;
	into->off.wait_ns += from->off.wait_ns;
	into->unmatched += from->unmatched;
	into->over_limit += from->over_limit;
	into->other_thread += from->other_thread;
	into->not_counting += from->not_counting;
	into->reentered += from->reentered;
	into->min_flipped = max_u64(into->min_flipped, from->min_flipped);
	if (from->slowest_ns && from->max >= into->max) {
		into->max = from->max;
		into->slowest_off = from->slowest_off;
		into->slowest_ns = from->slowest_ns;
		into->slowest_tid = from->slowest_tid;
	}
}

static int read_totals(const struct meter *meter, uint32_t function, struct totals *totals)
{
	int cpus = libbpf_num_possible_cpus();

	if (cpus < 0)
		return cpus;

	struct totals *each = must(calloc((size_t)cpus, sizeof(*each)));
	int error = bpf_map_lookup_elem(bpf_map__fd(meter->bpf->maps.totals), &function, each);

	for (int cpu = 0; cpu < cpus; cpu++)
		add_totals(totals, &each[cpu]);
	free(each);
	return error;
}

static uint64_t clamp(uint64_t value, uint64_t low, uint64_t high)
{
	return min_u64(max_u64(value, low), high);
}

int meter_read_function(const struct meter *meter, uint32_t function, struct histogram *histogram,
			struct totals *totals)
{
	uint64_t counts[LOG_BIN_COUNT];
	int error = bpf_map_lookup_elem(bpf_map__fd(meter->bpf->maps.bins), &function, counts);
	uint64_t greatest_sum = 0;

	for (uint32_t bin = 0; !error && bin < LOG_BIN_COUNT; bin++) {
		if (!counts[bin])
			continue;
		error = histogram_add(histogram, layout_bin_low(histogram->layout, bin),
				      counts[bin]);
		greatest_sum = saturating_add(
			greatest_sum,
			saturating_mul(layout_bin_high(histogram->layout, bin), counts[bin]));
	}
	if (error || (error = read_totals(meter, function, totals)) || !histogram->count)
		return error;

	/* While calls go on, the totals are a little ahead of the bins. Afterwards they agree. */
	histogram->sum = clamp(totals->sum, histogram->sum, greatest_sum);
	histogram->min = clamp(~totals->min_flipped, histogram->min,
			       layout_bin_high(histogram->layout, log_bin(histogram->min)));
	histogram->max = clamp(totals->max, histogram->max,
			       layout_bin_high(histogram->layout, log_bin(histogram->max)));
	return 0;
}

static void fill_row(struct row *row, const struct totals *totals)
{
	row->dropped[DROP_UNMATCHED] += totals->unmatched;
	row->dropped[DROP_LIMIT] = totals->over_limit;
	row->dropped[DROP_OTHER_THREAD] = totals->other_thread;
	row->dropped[DROP_NOT_COUNTING] = totals->not_counting;
	row->dropped[DROP_REENTERED] = totals->reentered;
	if (!row->histogram.count)
		return;
	row->probe_cost = min_u64(row->histogram.count * row->overhead, row->histogram.sum);
	row->resolution =
		row->overhead + totals->nested_cost / row->histogram.count / COST_PRECISION;
	row->has_self = true;
	row->self = (int64_t)totals->self < 0 ? 0 : min_u64(totals->self, row->histogram.sum);
	row->recursive = min_u64(totals->recursive, row->histogram.sum - row->self);
	row->ends_at_jump = totals->ended_at_jump;
	row->off_cpu = off_cpu_from(totals->off);
	row->slowest = (struct slowest){
		.value = row->histogram.max,
		.time_ns =
			clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_MONOTONIC) + totals->slowest_ns,
		.tid = (uint32_t)totals->slowest_tid,
		.watched = true,
		.off_cpu = off_cpu_from(totals->slowest_off),
	};
}

/* Once the probes are gone, the calls that are still open will never be matched. */
static void count_open_calls(const struct meter *meter, uint64_t *open_calls)
{
	int calls = bpf_map__fd(meter->bpf->maps.calls);
	struct call call;
	struct call_key key;

	for (void *previous = NULL; !bpf_map_get_next_key(calls, previous, &key); previous = &key)
		if (!bpf_map_lookup_elem(calls, &key, &call) &&
		    call.function < meter->plan->function_count)
			open_calls[call.function]++;
}

static void note_distortions(struct entry *entry, const struct row *row,
			     const struct function *function)
{
	if (row->resolution > row->overhead)
		entry_add_note(entry,
			       "the cost of the probes inside a sample was taken out, which is "
			       "right to about a quarter of that cost");
	if (row->dropped[DROP_UNMATCHED] && function->may_leave_unseen)
		entry_add_note(entry, "a call is dropped as unmatched if it ends by a jump that "
				      "cannot be told from a jump table's");
}

static bool is_off(const struct meter *meter, uint32_t function)
{
	for (size_t i = 0; i < meter->plan->probe_count; i++)
		if (meter->sites[i].is_off && meter->sites[i].function == function)
			return true;
	return false;
}

static bool was_called(const struct row *row)
{
	for (size_t reason = 0; reason < DROP_COUNT; reason++)
		if (row->dropped[reason])
			return true;
	return row->histogram.count;
}

static int add_row(const struct meter *meter, uint32_t index, uint64_t open_calls,
		   struct entry *entry)
{
	const struct function *function = &meter->plan->functions[index];
	struct row row = { .kind = KIND_TIME,
			   .clock = meter->clock.id,
			   .hz = meter->clock.hz,
			   .is_partial = is_off(meter, index) };
	/* A call that the budget cut off is no more a drop than the later ones are. */
	struct totals totals = { .unmatched = row.is_partial ? 0 : open_calls };
	int error = meter_read_function(meter, index, &row.histogram, &totals);

	row.overhead = meter->bpf->bss->hit_cost[function->has_stepped_entry];
	fill_row(&row, &totals);
	if (error || (!function->is_exact && !was_called(&row))) {
		row_clear(&row);
		return error;
	}
	row.name = must(strdup(function->name));
	*(struct row *)must(entry_add_row(entry)) = row;
	note_distortions(entry, &row, function);
	return 0;
}

static void note_circumstances(const struct meter *meter, struct entry *entry)
{
	const volatile __u64 *cost = meter->bpf->bss->hit_cost;
	const struct row unit = { .kind = KIND_TIME,
				  .clock = meter->clock.id,
				  .hz = meter->clock.hz };

	entry_add_note(entry, "each probe costs %s%s, or %s where the kernel must single-step",
		       format_sample(&unit, (double)cost[0]).text, unit.hz ? "" : " cycles",
		       format_sample(&unit, (double)cost[1]).text);
	if (meter->clock.cause)
		entry_add_note(entry, "no cycles: %s", cause_texts[meter->clock.cause]);
	entry_add_note(entry, "timing slowed the program by about %s",
		       format_ns((double)meter->budget.spent_ns).text);
	if (meter->bpf->bss->missed_returns && meter->clock.hz)
		entry_add_note(entry,
			       "switches that the kernel did not report, so that a sample may "
			       "hold some waiting: %llu",
			       meter->bpf->bss->missed_returns);
	if (is_off(meter, NO_FUNCTION))
		entry_add_note(entry,
			       "tail calls led to code that is busy with other callers, so "
			       "following them was given up, and later ones end at the jump");
	if (meter->family.ever_count > 1)
		entry_add_note(entry,
			       "these figures are of %zu processes; a new child joins within 0.1 s",
			       meter->family.ever_count);
	if (meter->family.was_full)
		entry_add_note(entry, "only %d processes are probed at once", FAMILY_MAX);
	if (meter->plan->refused_count)
		entry_add_note(entry, "matching functions that could not be probed: %zu",
			       meter->plan->refused_count);
}

int meter_read(const struct meter *meter, struct entry *entry)
{
	size_t count = meter->plan->function_count;
	uint64_t *open_calls = must(calloc(count, sizeof(*open_calls)));
	int error = 0;

	note_circumstances(meter, entry);
	if (meter->has_stopped)
		count_open_calls(meter, open_calls);
	for (uint32_t i = 0; !error && i < count; i++)
		error = add_row(meter, i, open_calls[i], entry);
	if (entry->row_count < count)
		entry_add_note(entry, "matching functions that were never called: %zu",
			       count - entry->row_count);
	free(open_calls);
	return error ?: meter_read_paths(meter, &entry->paths);
}
