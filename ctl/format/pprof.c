/*
 * A profile for pprof. Protocol buffers that are joined read as one, so each string, frame and
 * sample is compressed and written as a profile of its own, and the whole is never held.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

#include "common/base/text.h"
#include "common/report/table.h"
#include "ctl/format/profile.pb-c.h"
#include "ctl/format/stacks.h"

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define MEMORY_LEVEL 8
#define MAPPING_ID 1
#define LABELS_MAX 3
#define MEASURES_MAX (CLK_COUNT + 2)

struct profile {
	ProtobufCBuffer sink; /* first, so that it stands for the whole */
	FILE *out;
	z_stream gzip;
	struct buffer pending; /* bytes come a number at a time, which zlib takes slowly */
	struct paths strings;  /* as a set: an item's index is its string's */
	unsigned clocks;
	unsigned raw_clocks; /* those that cannot all be given in nanoseconds */
	bool has_off_cpu;
	bool out_of_memory;
};

static void compress_pending(struct profile *profile, int flush)
{
	uint8_t compressed[BUFSIZ];

	profile->gzip.next_in = profile->pending.bytes;
	profile->gzip.avail_in = (uInt)profile->pending.size;
	profile->pending.size = 0;
	do {
		profile->gzip.next_out = compressed;
		profile->gzip.avail_out = sizeof(compressed);
		deflate(&profile->gzip, flush);
		fwrite(compressed, 1, sizeof(compressed) - profile->gzip.avail_out, profile->out);
	} while (!profile->gzip.avail_out);
}

static void take_bytes(ProtobufCBuffer *sink, size_t size, const uint8_t *bytes)
{
	struct profile *profile = (struct profile *)sink;

	profile->out_of_memory |= size && !buffer_append(&profile->pending, bytes, size);
	if (profile->pending.size >= BUFSIZ)
		compress_pending(profile, Z_NO_FLUSH);
}

/* Each string is also a function and a location, whose ids are its index plus 1. */
static void put_string(struct profile *profile, const char *name, uint64_t index)
{
	char *text = text_escape(name);
	Pprof__Function function = PPROF__FUNCTION__INIT;
	Pprof__Line line = PPROF__LINE__INIT;
	Pprof__Location location = PPROF__LOCATION__INIT;
	Pprof__Profile part = PPROF__PROFILE__INIT;

	function.name = index;
	function.id = line.function = location.id = index + 1;
	location.mapping = MAPPING_ID;
	location.line = &line;
	part.n_strings = part.n_functions = part.n_locations = 1;
	part.strings = &text;
	part.functions = (Pprof__Function *[]){ &function };
	part.locations = (Pprof__Location *[]){ &location };
	profile->out_of_memory |= !text;
	pprof__profile__pack_to_buffer(&part, &profile->sink);
	free(text);
}

static uint64_t intern(struct profile *profile, const char *name)
{
	size_t known = profile->strings.count;
	uint32_t index = paths_add(&profile->strings,
				   &(struct path){ .parent = NO_PATH, .stat = (char *)name });

	profile->out_of_memory |= index == NO_PATH;
	if (index == known)
		put_string(profile, name, index);
	return index;
}

static uint64_t put_measure(struct profile *profile, const char *name, const char *unit)
{
	Pprof__Measure measure = PPROF__MEASURE__INIT;
	Pprof__Profile part = PPROF__PROFILE__INIT;

	measure.name = intern(profile, name);
	measure.unit = intern(profile, unit);
	part.n_measures = 1;
	part.measures = (Pprof__Measure *[]){ &measure };
	pprof__profile__pack_to_buffer(&part, &profile->sink);
	return measure.name;
}

/* The measures are the calls, each clock, and the time off the CPU. */
static void put_header(struct profile *profile, const struct snapshot *snapshot)
{
	Pprof__Mapping mapping = PPROF__MAPPING__INIT;
	Pprof__Profile part = PPROF__PROFILE__INIT;

	intern(profile, "");
	put_measure(profile, "calls", "count");
	for (enum clock_id clock = 0; clock < CLK_COUNT; clock++) {
		if (!(profile->clocks >> clock & 1))
			continue;

		uint64_t name =
			put_measure(profile, clock_names[clock],
				    profile->raw_clocks >> clock & 1 ? "count" : "nanoseconds");

		part.default_measure = part.default_measure ?: name;
	}
	if (profile->has_off_cpu)
		put_measure(profile, "off_cpu", "nanoseconds");
	mapping.id = MAPPING_ID;
	mapping.has_functions = true;
	part.n_mappings = 1;
	part.mappings = (Pprof__Mapping *[]){ &mapping };
	part.time_ns = min_u64(snapshot->time_ns, INT64_MAX);
	part.duration_ns = min_u64(snapshot->interval_ns, INT64_MAX);
	part.has_time_ns = part.has_duration_ns = part.has_default_measure = true;
	pprof__profile__pack_to_buffer(&part, &profile->sink);
}

static int survey_tree(void *context, const struct entry *entry, const struct tree *tree)
{
	struct profile *profile = context;

	(void)entry;
	for (const struct branch *branch = tree->branches; branch < tree->branches + tree->count;
	     branch++) {
		if (!is_frame(branch))
			continue;
		profile->clocks |= 1U << branch->clock;
		profile->raw_clocks |= (unsigned)!row_has_rate(branch->scale) << branch->clock;
		profile->has_off_cpu |= branch->is_path && branch_watched(branch);
	}
	return 0;
}

struct time_off {
	double own, inside;
	double scale; /* of its callees' times */
};

/*
 * pprof adds a frame's callees to it, so it must be given what is the frame's own. Below a
 * recursive call two callees may hold the same sleep, and are scaled down to fit, as in frames.js.
 * A call that is still open has no time yet for them to fit.
 */
static struct time_off *share_out_time_off(const struct tree *tree)
{
	struct time_off *times = calloc(tree->count + 1, sizeof(*times));

	for (size_t i = 0; times && i < tree->count; i++)
		if (tree->branches[i].parent != NO_PATH)
			times[tree->branches[i].parent].inside +=
				(double)tree->branches[i].totals.off_cpu.off_ns;
	for (size_t i = 0; times && i < tree->count; i++) {
		const struct branch *branch = &tree->branches[i];
		double scale = branch->parent == NO_PATH ? 1 : times[branch->parent].scale;
		double total = branch->is_path ? scale * (double)branch->totals.off_cpu.off_ns : 0;
		bool may_overlap = scale < 1 || (branch->ranked && branch->ranked->row->recursive);
		struct time_off *time = &times[i];

		time->own = total > time->inside ? total - time->inside : 0;
		time->scale =
			may_overlap && total > 0 && time->inside > total ? total / time->inside : 1;
	}
	return times;
}

static size_t fill_values(const struct profile *profile, const struct branch *branch,
			  uint64_t off_ns, uint64_t values[MEASURES_MAX])
{
	uint64_t self = profile->raw_clocks >> branch->clock & 1
				? branch->self
				: saturating_round(row_ns(branch->scale, (double)branch->self));
	size_t count = 0;

	values[count++] = min_u64(branch->totals.count, INT64_MAX);
	for (enum clock_id clock = 0; clock < CLK_COUNT; clock++)
		if (profile->clocks >> clock & 1)
			values[count++] = clock == branch->clock ? min_u64(self, INT64_MAX) : 0;
	if (profile->has_off_cpu)
		values[count++] = min_u64(off_ns, INT64_MAX);
	return count;
}

struct labels {
	Pprof__Label items[LABELS_MAX], *pointers[LABELS_MAX];
	size_t count;
};

static void add_label(struct profile *profile, struct labels *labels, const char *key,
		      const char *text)
{
	Pprof__Label *label = &labels->items[labels->count];

	if (!text || !*text)
		return;
	pprof__label__init(label);
	label->key = intern(profile, key);
	label->text = intern(profile, text);
	labels->pointers[labels->count++] = label;
}

static int put_samples(void *context, const struct entry *entry, const struct tree *tree)
{
	struct profile *profile = context;
	struct time_off *off = share_out_time_off(tree);
	uint64_t values[MEASURES_MAX];
	uint64_t *stack = calloc(tree->count + 1, sizeof(*stack)); /* it grows down from its end */
	struct labels labels = { 0 };
	Pprof__Sample sample = PPROF__SAMPLE__INIT;
	Pprof__Profile part = PPROF__PROFILE__INIT;

	add_label(profile, &labels, "program", entry->name);
	add_label(profile, &labels, "pid", entry->pid ? format_integer(entry->pid).text : NULL);
	add_label(profile, &labels, "thread", entry->thread);
	sample.labels = labels.pointers;
	sample.n_labels = labels.count;
	sample.values = values;
	part.n_samples = 1;
	part.samples = (Pprof__Sample *[]){ &sample };
	profile->out_of_memory |= !off || !stack;
	for (size_t i = 0; off && stack && i < tree->count && !ferror(profile->out); i++) {
		const struct branch *branch = &tree->branches[i];

		if (!is_frame(branch))
			continue;
		sample.n_locations = branch->depth + 1;
		sample.locations = stack + tree->count - branch->depth;
		sample.locations[0] = intern(profile, branch->name) + 1;
		sample.n_values =
			fill_values(profile, branch, saturating_round(off[i].own), values);
		pprof__profile__pack_to_buffer(&part, &profile->sink);
	}
	free(off);
	free(stack);
	return profile->out_of_memory ? -ENOMEM : 0;
}

int report_pprof(FILE *out, const struct snapshot *snapshot, const struct report_options *options)
{
	struct profile profile = { .sink.append = take_bytes, .out = out };
	int error = check_stack_size(snapshot, options, false);

	if (error)
		return error;
	if (deflateInit2(&profile.gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		return -ENOMEM;
	error = visit_trees(snapshot, options, survey_tree, &profile);
	put_header(&profile, snapshot);
	error = error ?: visit_trees(snapshot, options, put_samples, &profile);
	compress_pending(&profile, Z_FINISH);
	buffer_clear(&profile.pending);
	deflateEnd(&profile.gzip);
	paths_clear(&profile.strings);
	return error ?: profile.out_of_memory ? -ENOMEM : stream_finish(out);
}
