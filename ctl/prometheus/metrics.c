#include "ctl/prometheus/metrics.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/report/format.h"
#include "ctl/prometheus/buckets.h"

/* The labels in force, as a stack: note `length`, push some, and put `length` back. */
struct builder {
	struct metrics *metrics;
	const struct entry *entry;
	const struct row *row;
	char *labels;
	size_t length, room;
	bool out_of_memory;
};

static bool reserve_labels(struct builder *builder, size_t more)
{
	size_t needed = builder->length + more;

	if (builder->labels && needed <= builder->room)
		return true;

	char *labels = realloc(builder->labels, 2 * needed);

	if (labels) {
		builder->labels = labels;
		builder->room = 2 * needed;
	}
	return labels;
}

/* To Prometheus an empty label is an absent one, so only one of the two may ever be written. */
static void push_label(struct builder *builder, const char *name, const char *value)
{
	if (!value || !*value)
		return;

	char *text = text_escape(value);

	if (text && reserve_labels(builder, strlen(name) + 2 * strlen(text) + sizeof(",=\"\""))) {
		char *end = builder->labels + builder->length;

		if (builder->length)
			*end++ = ',';
		end = stpcpy(stpcpy(end, name), "=\"");
		for (const char *next = text; *next; *end++ = *next++)
			if (*next == '"' || *next == '\\')
				*end++ = '\\';
		*end++ = '"';
		builder->length = (size_t)(end - builder->labels);
	} else {
		builder->out_of_memory = true;
	}
	free(text);
}

static bool reserve_metric(struct metrics *metrics)
{
	if (metrics->count < metrics->room)
		return true;

	size_t room = 2 * metrics->room + 1;
	struct metric *items = reallocarray(metrics->items, room, sizeof(*items));

	if (items) {
		metrics->items = items;
		metrics->room = room;
	}
	return items;
}

static void add(struct builder *builder, enum family_id family, double value)
{
	struct metrics *metrics = builder->metrics;
	char *labels = builder->out_of_memory || !reserve_metric(metrics)
			       ? NULL
			       : strndup(builder->labels, builder->length);

	if (!labels) {
		builder->out_of_memory = true;
		return;
	}
	metrics->items[metrics->count] = (struct metric){
		.family = &families[family],
		.labels = labels,
		.value = value,
		.row = builder->row,
		.start_ns = builder->entry->start_ns,
		.sequence = metrics->count,
	};
	metrics->count++;
}

static void add_labelled(struct builder *builder, enum family_id family, uint64_t value,
			 const char *label, const char *label_value)
{
	size_t mark = builder->length;

	push_label(builder, label, label_value);
	add(builder, family, (double)value);
	builder->length = mark;
}

static void add_drops(struct builder *builder, const uint64_t dropped[DROP_COUNT])
{
	for (enum drop_reason reason = 0; reason < DROP_COUNT; reason++)
		if (dropped[reason])
			add_labelled(builder, FAMILY_DROPPED, dropped[reason], "reason",
				     drop_names[reason]);
}

static void add_waiting(struct builder *builder, const struct off_cpu *off_cpu)
{
	add(builder, FAMILY_SWITCHES, (double)off_cpu->switches);
	add(builder, FAMILY_OFF_CPU, (double)off_cpu->off_ns);
	if (off_cpu_is_split(off_cpu)) {
		add(builder, FAMILY_WAIT, (double)off_cpu->wait_ns);
		add(builder, FAMILY_SLEEP, (double)off_cpu->sleep_ns);
	}
}

static void add_time(struct builder *builder, const struct row *row)
{
	bool has_unit = clock_counts_cycles(row->clock) || row_has_rate(row);

	if (row->clock == CLK_NONE)
		return;
	if (has_unit)
		add(builder, FAMILY_FOR_CLOCK(FAMILY_REGION, row->clock), 0);
	if (has_unit && row->has_self)
		add(builder, FAMILY_FOR_CLOCK(FAMILY_SELF, row->clock),
		    row_in_base_unit(row, (double)row->self));

	/* The other families are shared between clocks. */
	push_label(builder, "clock", clock_names[row->clock]);
	if (!has_unit)
		add_labelled(builder, FAMILY_DROPPED, row->histogram.count, "reason",
			     "unknown_rate");
	if (row_is_watched(row))
		add_waiting(builder, &row->off_cpu);
	if (row->unit || row->work)
		add_labelled(builder, FAMILY_WORK, row->work, "unit", row->unit);
	for (size_t i = 0; i < row->event_count; i++) {
		const struct event_total *event = &row->events[i];
		const char *name = event_types[event->type].name;

		if (!event->samples)
			continue;
		add_labelled(builder, FAMILY_EVENTS, event->total, "event", name);
		add_labelled(builder, FAMILY_EVENT_SAMPLES, event->samples, "event", name);
	}
}

static void add_pool(struct builder *builder, const struct pool_totals *pool)
{
	add(builder, FAMILY_ALLOCATIONS, (double)pool->allocs);
	add(builder, FAMILY_FREES, (double)pool->frees);
	add(builder, FAMILY_ALLOCATED, (double)pool->alloc_bytes);
	add(builder, FAMILY_FREED, (double)pool->free_bytes);
	add(builder, FAMILY_NET, (double)pool->net_bytes);
	add(builder, FAMILY_PEAK, (double)pool->peak_bytes);
}

static void add_row(struct builder *builder, const struct row *row)
{
	struct layout layout = row->histogram.layout;
	size_t mark = builder->length;

	builder->row = row;
	push_label(builder, "stat", row->name);
	if (layout.nbins) {
		char text[2 * UINT64_DIGITS];

		snprintf(text, sizeof(text), "%" PRIu32 "x%" PRIu64, layout.nbins, layout.divisor);
		push_label(builder, "layout", text);
	}
	if (row->kind == KIND_TIME) {
		add_time(builder, row);
	} else if (row->kind == KIND_VALUES) {
		push_label(builder, "unit", row->unit);
		add(builder, FAMILY_VALUES, 0);
	} else if (row->kind == KIND_COUNTER) {
		add(builder, FAMILY_COUNTED, (double)row->counter);
	} else {
		add_pool(builder, &row->pool);
	}
	add_drops(builder, row->dropped);
	builder->length = mark;
}

static void add_entry(struct builder *builder, const struct entry *entry)
{
	builder->entry = entry;
	builder->length = 0;
	push_label(builder, "program", entry->name);
	push_label(builder, "uid", format_integer(entry->uid).text);
	push_label(builder, "service", entry->service);
	if (entry->pid)
		push_label(builder, "pid", format_integer(entry->pid).text);
	add(builder, FAMILY_PROCESSES, (double)entry->processes);
	add_drops(builder, entry->dropped);
	for (size_t i = 0; i < entry->row_count; i++)
		add_row(builder, &entry->rows[i]);
}

int metric_compare(const void *left, const void *right)
{
	const struct metric *a = left;
	const struct metric *b = right;

	if (a->family != b->family)
		return a->family < b->family ? -1 : 1;
	return strcmp(a->labels, b->labels);
}

int metrics_collect(struct metrics *metrics, const struct snapshot *snapshot)
{
	struct builder builder = { .metrics = metrics };

	for (size_t i = 0; i < snapshot->entry_count; i++)
		add_entry(&builder, &snapshot->entries[i]);
	free(builder.labels);
	if (metrics->count)
		qsort(metrics->items, metrics->count, sizeof(struct metric), metric_compare);
	return builder.out_of_memory ? -ENOMEM : 0;
}

void metrics_clear(struct metrics *metrics)
{
	for (size_t i = 0; i < metrics->count; i++)
		free(metrics->items[i].labels);
	free(metrics->items);
	*metrics = (struct metrics){ 0 };
}
