/*
 * Prometheus's protocol buffer format, the only one with native histograms. Each has its classic
 * buckets too, for a scraper that asks for this format but does not keep native ones.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/saturate.h"
#include "ctl/prometheus/exposition.h"
#include "ctl/prometheus/native.h"
#include "ctl/prometheus/scrape.pb-c.h"

/* Below any value but 0. Were it 0, Prometheus would take an empty histogram for a classic one. */
#define ZERO_THRESHOLD 0x1p-128

/* A Series, and all that it points to. */
struct series {
	Scrape__Series message;
	char *label_text;
	Scrape__Label labels[LABELS_MAX], *label_list[LABELS_MAX];
	Scrape__Number number;
	Scrape__Histogram histogram;
	Scrape__ClassicBucket classic[BOUNDS_MAX], *classic_list[BOUNDS_MAX];
	Scrape__Span *spans;
};

static double in_family_unit(const struct family *family, double value)
{
	return family->in_seconds ? value / (double)NS_PER_SECOND : value;
}

static int set_labels(struct series *series, const char *labels)
{
	char *rest = series->label_text = strdup(labels);

	if (!rest)
		return -ENOMEM;
	series->message.labels = series->label_list;
	for (size_t i = 0; *rest && i < LABELS_MAX; i++) {
		Scrape__Label *label = series->label_list[i] = &series->labels[i];

		scrape__label__init(label);
		label->name = strsep(&rest, "=");
		label->value = strsep(&rest, "\n");
		series->message.n_labels++;
	}
	return 0;
}

static void set_classic(struct series *series, const struct section *section,
			const struct buckets *buckets)
{
	Scrape__Histogram *histogram = &series->histogram;
	double count = 0;

	histogram->sum = in_family_unit(&section->family, buckets->sum);
	histogram->classic = series->classic_list;
	histogram->n_classic = section->bounds.count;
	for (size_t i = 0; i < section->bounds.count; i++) {
		Scrape__ClassicBucket *bucket = series->classic_list[i] = &series->classic[i];

		count += buckets->counts[i];
		scrape__classic_bucket__init(bucket);
		bucket->cumulative_count = min_u64(saturating_round(count), histogram->count);
		bucket->bound = in_family_unit(&section->family, (double)section->bounds.values[i]);
	}
}

static int set_native(struct series *series, const struct native *native)
{
	Scrape__Histogram *histogram = &series->histogram;
	struct native_bucket last = { .index = -1 };
	Scrape__Span *span = NULL;

	histogram->count = native->count;
	histogram->schema = NATIVE_SCHEMA;
	histogram->zero_threshold = ZERO_THRESHOLD;
	histogram->zero_count = native->zero_count;
	series->spans = calloc(native->bucket_count + 1, sizeof(Scrape__Span));
	histogram->spans = (Scrape__Span **)calloc(native->bucket_count + 1, sizeof(void *));
	histogram->deltas = calloc(native->bucket_count + 1, sizeof(int64_t));
	if (!series->spans || !histogram->spans || !histogram->deltas)
		return -ENOMEM;
	for (size_t i = 0; i < native->bucket_count; last = native->buckets[i++]) {
		struct native_bucket bucket = native->buckets[i];

		if (!span || bucket.index != last.index + 1) {
			span = &series->spans[histogram->n_spans];
			histogram->spans[histogram->n_spans++] = span;
			scrape__span__init(span);
			span->offset = bucket.index - (last.index + 1);
		}
		span->length++;
		histogram->deltas[histogram->n_deltas++] =
			(int64_t)bucket.count - (int64_t)last.count;
	}
	return 0;
}

static int set_histogram(struct series *series, const struct section *section,
			 const struct group *group)
{
	struct buckets buckets = { 0 };
	struct native native = { 0 };
	int error = 0;

	for (size_t i = 0; !error && i < group->count; i++) {
		buckets_add(&buckets, &section->bounds, group->metrics[i].row);
		error = native_add(&native, group->metrics[i].row);
	}
	error = error ?: set_native(series, &native);
	set_classic(series, section, &buckets);
	series->message.histogram = &series->histogram;
	native_clear(&native);
	return error;
}

static void set_number(struct series *series, const struct family *family,
		       const struct group *group)
{
	scrape__number__init(&series->number);
	series->number.value = in_family_unit(family, group_value(group, family));
	if (family->type == TYPE_COUNTER)
		series->message.counter = &series->number;
	else
		series->message.gauge = &series->number;
}

/* The caller frees packed->data. */
static int pack(ProtobufCBinaryData *packed, const ProtobufCMessage *message)
{
	packed->data = malloc(protobuf_c_message_get_packed_size(message));
	if (!packed->data)
		return -ENOMEM;
	packed->len = protobuf_c_message_pack(message, packed->data);
	return 0;
}

static int pack_series(ProtobufCBinaryData *packed, const struct section *section,
		       const struct group *group)
{
	struct series series;

	scrape__series__init(&series.message);
	scrape__histogram__init(&series.histogram);
	series.spans = NULL;

	int error = set_labels(&series, group->metrics->labels);

	if (section->family.type == TYPE_HISTOGRAM)
		error = error ?: set_histogram(&series, section, group);
	else
		set_number(&series, &section->family, group);
	error = error ?: pack(packed, &series.message.base);
	free(series.label_text);
	free(series.spans);
	free((void *)series.histogram.spans);
	free(series.histogram.deltas);
	return error;
}

/* protobuf-c has no call for the varint that comes between messages. */
static void write_delimited(FILE *out, ProtobufCBinaryData packed)
{
	size_t size = packed.len;

	for (; size >= 0x80; size >>= 7)
		fputc((int)(size & 0x7f) | 0x80, out);
	fputc((int)size, out);
	fwrite(packed.data, 1, packed.len, out);
}

int section_write_protobuf(FILE *out, const struct section *section)
{
	static const Scrape__Family__Type types[] = {
		[TYPE_COUNTER] = SCRAPE__FAMILY__TYPE__COUNTER,
		[TYPE_GAUGE] = SCRAPE__FAMILY__TYPE__GAUGE,
		[TYPE_PEAK] = SCRAPE__FAMILY__TYPE__GAUGE,
		[TYPE_HISTOGRAM] = SCRAPE__FAMILY__TYPE__HISTOGRAM,
	};
	Scrape__Family family = SCRAPE__FAMILY__INIT;
	ProtobufCBinaryData packed = { 0 };

	family.name = (char *)section->family.name;
	family.help = (char *)section->family.help;
	family.type = types[section->family.type];
	family.series = calloc(section->group_count, sizeof(*family.series));

	int error = family.series ? 0 : -ENOMEM;

	for (size_t i = 0; !error && i < section->group_count; i++)
		error = pack_series(&family.series[family.n_series++], section,
				    &section->groups[i]);
	error = error ?: pack(&packed, &family.base);
	if (!error)
		write_delimited(out, packed);
	while (family.n_series)
		free(family.series[--family.n_series].data);
	free(family.series);
	free(packed.data);
	return error;
}
