#include "ctl/prometheus/metrics.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/buffer.h"
#include "common/base/saturate.h"
#include "common/base/text.h"
#include "common/report/format.h"
#include "ctl/prometheus/buckets.h"

/* The labels in force, as a stack: note their size, push some, and put their size back. */
struct builder {
	struct metrics *metrics;
	const struct entry *entry;
	const struct row *row;
	const struct field *field;
	uint64_t activity;
	bool one_off;
	struct buffer labels;
	bool out_of_memory;
};

/* To Prometheus an empty label is an absent one, so only one of the two may ever be written. */
static void push_label(struct builder *builder, const char *name, const char *value)
{
	if (!value || !*value)
		return;

	char *text = text_escape(value);
	struct buffer *labels = &builder->labels;

	if (text && buffer_reserve(labels, strlen(name) + strlen(text) + sizeof("=\n"))) {
		char *end = (char *)labels->bytes + labels->size;

		end = stpcpy(stpcpy(stpcpy(stpcpy(end, name), "="), text), "\n");
		labels->size = (size_t)(end - (char *)labels->bytes);
	} else {
		builder->out_of_memory = true;
	}
	free(text);
}

static void add(struct builder *builder, enum family_id family, double value)
{
	struct metrics *metrics = builder->metrics;
	struct metric *items =
		array_extend(metrics->items, metrics->count, &metrics->room, sizeof(*items));
	char *labels = builder->out_of_memory || !items
			       ? NULL
			       : strndup((char *)builder->labels.bytes, builder->labels.size);

	metrics->items = items ?: metrics->items;
	if (!labels) {
		builder->out_of_memory = true;
		return;
	}
	metrics->items[metrics->count] = (struct metric){
		.family = family,
		.field = builder->field,
		.labels = labels,
		.value = value,
		.row = builder->row,
		.activity = builder->activity,
		.one_off = builder->one_off,
		.start_ns = builder->entry->start_ns,
		.sequence = metrics->count,
	};
	metrics->count++;
}

static void add_labelled(struct builder *builder, enum family_id family, uint64_t value,
			 const char *label, const char *label_value)
{
	size_t mark = builder->labels.size;

	push_label(builder, label, label_value);
	add(builder, family, (double)value);
	builder->labels.size = mark;
}

static void add_drops(struct builder *builder, const uint64_t dropped[DROP_COUNT])
{
	for (enum drop_reason reason = 0; reason < DROP_COUNT; reason++)
		if (dropped[reason])
			add_labelled(builder, FAMILY_DROPPED, dropped[reason], "reason",
				     drop_names[reason]);
}

static void add_fields(struct builder *builder, enum field_section section, enum family_id family)
{
	const struct row *row = builder->row;
	size_t mark = builder->labels.size;

	FOR_EACH_FIELD(field) {
		const char *unit = field->has_unit && field_applies(field, row) ? row->unit : NULL;

		/* Given a unit, a total starts at 0, so that Prometheus sees its first rise. */
		if (!field->metric || field->section != section ||
		    !(unit || field_is_known(field, row)))
			continue;

		uint64_t value = field_get(field, row);

		push_label(builder, "unit", unit);
		builder->field = field;
		add(builder, family,
		    field->type == FIELD_I64 ? (double)(int64_t)value : (double)value);
		builder->field = NULL;
		builder->labels.size = mark;
	}
}

static void add_time(struct builder *builder, const struct row *row)
{
	bool has_unit = clock_counts_cycles(row->clock) || row_has_rate(row);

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
}

static void add_totals(struct builder *builder, const struct row *row)
{
	add_fields(builder, SECTION_OFF_CPU, FAMILY_OFF_CPU_FIELDS);
	add_fields(builder, SECTION_TIME, FAMILY_TIME_FIELDS);
	add_fields(builder, SECTION_AMOUNTS, FAMILY_AMOUNT_FIELDS);
	for (size_t i = 0; i < row->event_count; i++) {
		const struct event_total *event = &row->events[i];
		const char *name = event_types[event->type].name;

		if (!event->samples)
			continue;
		add_labelled(builder, FAMILY_EVENTS, event->total, "event", name);
		add_labelled(builder, FAMILY_EVENT_SAMPLES, event->samples, "event", name);
	}
}

/* Only a change in it matters, so it may wrap. */
static uint64_t row_activity(const struct row *row)
{
	uint64_t sum = row->histogram.count + row->counter + row->pool.allocs + row->pool.frees;

	for (size_t i = 0; i < DROP_COUNT; i++)
		sum += row->dropped[i];
	return sum;
}

static uint64_t entry_activity(const struct entry *entry)
{
	uint64_t sum = entry->processes;

	for (size_t i = 0; i < DROP_COUNT; i++)
		sum += entry->dropped[i];
	for (size_t i = 0; i < entry->row_count; i++)
		sum += row_activity(&entry->rows[i]);
	return sum;
}

static void add_row(struct builder *builder, const struct row *row)
{
	struct layout layout = row->histogram.layout;
	size_t mark = builder->labels.size;

	builder->row = row;
	builder->activity = row_activity(row);
	push_label(builder, "stat", row->name);
	if (layout.nbins) {
		char text[2 * UINT64_DIGITS];

		snprintf(text, sizeof(text), "%" PRIu32 "x%" PRIu64, layout.nbins, layout.divisor);
		push_label(builder, "layout", text);
	}
	if (row->kind == KIND_TIME && row->clock != CLK_NONE) {
		add_time(builder, row);
	} else if (row->kind == KIND_VALUES) {
		push_label(builder, "unit", row->unit);
		add(builder, FAMILY_VALUES, 0);
	}
	if (row->kind != KIND_TIME || row->clock != CLK_NONE)
		add_totals(builder, row);
	add_drops(builder, row->dropped);
	builder->labels.size = mark;
}

static void add_entry(struct builder *builder, const struct entry *entry)
{
	builder->entry = entry;
	builder->activity = entry_activity(entry);
	builder->labels.size = 0;
	push_label(builder, "program", entry->name);
	push_label(builder, "uid", format_integer(entry->uid).text);
	push_label(builder, "service", entry->service);
	if (builder->one_off)
		push_label(builder, "one_off", "true");
	if (entry->pid)
		push_label(builder, "pid", format_integer(entry->pid).text);
	add(builder, FAMILY_PROCESSES, (double)entry->processes);
	add_drops(builder, entry->dropped);
	for (size_t i = 0; i < entry->row_count; i++)
		add_row(builder, &entry->rows[i]);
}

int metric_compare_family(const struct metric *a, const struct metric *b)
{
	return compare_u64(a->family, b->family)
		       ?: compare_u64((uintptr_t)a->field, (uintptr_t)b->field);
}

int metric_compare(const void *left, const void *right)
{
	const struct metric *a = left;
	const struct metric *b = right;

	return metric_compare_family(a, b) ?: strcmp(a->labels, b->labels);
}

double group_value(const struct group *group, const struct family *family)
{
	double value = 0;

	for (size_t i = 0; i < group->count; i++) {
		double part = group->metrics[i].value;

		value = family->type == TYPE_PEAK ? fmax(value, part) : value + part;
	}
	return value;
}

int metrics_collect(struct metrics *metrics, const struct snapshot *services,
		    const struct snapshot *one_offs)
{
	struct builder builder = { .metrics = metrics };

	for (size_t i = 0; i < services->entry_count; i++)
		add_entry(&builder, &services->entries[i]);
	builder.one_off = true;
	for (size_t i = 0; one_offs && i < one_offs->entry_count; i++)
		add_entry(&builder, &one_offs->entries[i]);
	buffer_clear(&builder.labels);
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
