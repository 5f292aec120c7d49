#include "common/report/ranking.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/saturate.h"

uint64_t total_less_overhead(const struct histogram *histogram, uint64_t overhead)
{
	uint64_t rest = histogram->count, taken = 0;

	if (histogram->sum_overflowed)
		return UINT64_MAX;
	if (overhead >= histogram->max)
		return 0;
	for (size_t i = 0; overhead > histogram->min && i < histogram->bin_count; i++) {
		uint64_t value = histogram_bin_value(histogram, i);

		if (value >= overhead)
			break;
		taken = saturating_add(taken, saturating_mul(value, histogram->bins[i].count));
		rest -= histogram->bins[i].count;
	}
	return saturating_sub(histogram->sum,
			      saturating_add(taken, saturating_mul(rest, overhead)));
}

void find_overhead_rows(const struct entry *entry, const struct row *rows[CLK_COUNT])
{
	memset(rows, 0, CLK_COUNT * sizeof(*rows));
	for (size_t i = 0; i < entry->row_count; i++) {
		const struct row *row = &entry->rows[i];

		if (row->is_overhead && row->clock != CLK_NONE && row->histogram.count)
			rows[row->clock] = row;
	}
}

static struct ranked with_totals(const struct row *row, const struct row *overhead_row,
				 bool subtract)
{
	struct ranked ranked = { .row = row, .share = -1, .cumulative = -1 };

	ranked.overhead =
		overhead_row ? histogram_quantile(&overhead_row->histogram, 1, 2) : row->overhead;
	if (subtract && !row->is_overhead)
		ranked.subtracted = ranked.overhead;
	if (row_has_histogram(row))
		ranked.total = total_less_overhead(&row->histogram, ranked.subtracted);
	else
		ranked.total = row->kind == KIND_POOL ? row->pool.alloc_bytes : row->counter;
	if (row->has_self)
		ranked.self = saturating_sub(row->self, row->histogram.sum - ranked.total);
	/* While the outermost call is still open, only the self time has grown. */
	ranked.time_open = row->recursive ? max_u64(row_time_open(row), ranked.self) : ranked.total;
	return ranked;
}

/* Rows that were never sampled have no clock, and go last. */
static int compare_clocks(const struct row *a, const struct row *b)
{
	return compare_u64(a->kind, b->kind)
		       ?: compare_u64((uint64_t)a->clock - 1, (uint64_t)b->clock - 1);
}

static int order_by_clock(const void *a, const void *b)
{
	const struct row *first = ((const struct ranked *)a)->row;
	const struct row *second = ((const struct ranked *)b)->row;

	return compare_clocks(first, second) ?: compare_u64(first->hz, second->hz);
}

static int order_by_total(const void *a, const void *b)
{
	const struct ranked *first = a, *second = b;

	return compare_u64(second->time_open, first->time_open)
		       ?: row_compare(first->row, second->row);
}

static void set_shares(struct ranked *rows, size_t count, const struct entry *entry)
{
	enum clock_id clock = rows->row->clock;
	uint64_t self_sum = entry->omitted_self[clock], totals = entry->omitted_total[clock];
	bool has_scopes = self_sum;
	double cumulative = 0;

	for (size_t i = 0; i < count; i++) {
		const struct row *row = rows[i].row;

		has_scopes |= row->has_self;
		self_sum = saturating_add(self_sum, row->has_self ? row->self : 0);
		totals = saturating_add(totals, rows[i].total);
	}

	uint64_t whole = has_scopes ? max_u64(entry->thread_time[clock], self_sum) : totals;

	if (!whole || whole == UINT64_MAX)
		return;
	for (size_t i = 0; i < count; i++) {
		bool is_scope = rows[i].row->has_self;

		rows[i].whole = whole;
		rows[i].among_scopes = has_scopes;
		rows[i].share = (double)(is_scope ? rows[i].self : rows[i].total) / (double)whole;
		if (is_scope == has_scopes)
			rows[i].cumulative = cumulative += rows[i].share;
	}
	rows[count - 1].unscoped = has_scopes ? whole - self_sum : 0;
	rows[count - 1].unscoped_share = (double)rows[count - 1].unscoped / (double)whole;
}

int ranking_make(struct ranking *ranking, const struct entry *entry, bool subtract_overhead)
{
	size_t count = entry->row_count;
	struct ranked *rows = calloc(count + 1, sizeof(*rows));
	const struct row *overhead_rows[CLK_COUNT];

	*ranking = (struct ranking){ .entry = entry, .rows = rows, .count = rows ? count : 0 };
	if (!rows)
		return -ENOMEM;
	find_overhead_rows(entry, overhead_rows);
	for (size_t i = 0; i < count; i++)
		rows[i] = with_totals(&entry->rows[i], overhead_rows[entry->rows[i].clock],
				      subtract_overhead);
	qsort(rows, count, sizeof(*rows), order_by_clock);
	for (size_t start = 0, end = 0; start < count; start = end) {
		const struct row *first = rows[start].row;

		while (end < count && !compare_clocks(first, rows[end].row) &&
		       !rate_compare(first->hz, rows[end].row->hz))
			end++;
		qsort(rows + start, end - start, sizeof(*rows), order_by_total);
		if (first->kind == KIND_TIME && first->clock != CLK_NONE) {
			set_shares(rows + start, end - start, entry);
			rows[end - 1].ends_clock = true;
			ranking->clock_count++;
		}
	}
	return 0;
}

static double less_overhead(const struct ranked *ranked, double value)
{
	return value > (double)ranked->subtracted ? value - (double)ranked->subtracted : 0;
}

double ranked_mean(const struct ranked *ranked)
{
	const struct histogram *histogram = &ranked->row->histogram;

	if (histogram->sum_overflowed)
		return less_overhead(ranked, histogram_mean(histogram));
	return (double)ranked->total / (double)histogram->count;
}

struct moments ranked_trimmed(const struct ranked *ranked)
{
	struct moments trimmed =
		histogram_trimmed(&ranked->row->histogram, ranked->row->resolution);
	bool whole = trimmed.count == ranked->row->histogram.count;

	trimmed.mean = whole ? ranked_mean(ranked) : less_overhead(ranked, trimmed.mean);
	return trimmed;
}

struct formatted ranked_format(const struct ranked *ranked, double value)
{
	const struct row *row = ranked->row;

	/* A step need not be a whole number of ticks, so one step can read a tick more. */
	if (row->kind == KIND_TIME && value <= (double)row->resolution + (row->resolution != 1))
		return format_join("~", format_sample(row, value).text);
	return format_sample(row, value);
}

struct formatted ranked_sample(const struct ranked *ranked, uint64_t raw_value)
{
	return ranked_format(ranked, (double)ranked_less_overhead(ranked, raw_value));
}

struct formatted ranked_percentile(const struct ranked *ranked, uint32_t rank)
{
	const struct histogram *histogram = &ranked->row->histogram;
	struct formatted formatted =
		ranked_sample(ranked, histogram_quantile(histogram, rank, PERCENTILE(100)));

	if (histogram_quantile_overflows(histogram, rank, PERCENTILE(100)))
		return format_join(">", formatted.text);
	return formatted;
}

struct formatted ranked_total(const struct ranked *ranked)
{
	return format_join(ranked->row->histogram.sum_overflowed ? ">" : "",
			   format_sample(ranked->row, (double)ranked->time_open).text);
}

struct formatted ranked_cost_of_work(const struct ranked *ranked)
{
	const struct row *row = ranked->row;

	return format_sample(row, ranked_mean(ranked) * (double)row->histogram.count /
					  (double)row->work);
}

double row_rough_ns(const struct row *row, double time)
{
	const double cycles_per_ns = 3;

	return row_has_rate(row) ? row_ns(row, time) : time / cycles_per_ns;
}

static double event_per_call(const struct row *row, const char *name)
{
	for (size_t i = 0; i < row->event_count; i++) {
		const struct event_total *event = &row->events[i];

		if (event->samples && !strcmp(event_types[event->type].name, name))
			return (double)event->total / (double)event->samples;
	}
	return -1;
}

double row_instructions_per_cycle(const struct row *row)
{
	double instructions = event_per_call(row, "instructions");
	double cycles = event_per_call(row, "cycles");

	/* Events are read just outside a region, which adds some hundreds of instructions. */
	const double long_enough = 20000;

	if (cycles < 0 && clock_counts_cycles(row->clock) &&
	    histogram_mean(&row->histogram) >= long_enough)
		cycles = histogram_mean(&row->histogram);
	return instructions >= 0 && cycles > 0 ? instructions / cycles : -1;
}
