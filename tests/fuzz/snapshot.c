/* Whatever loads must fold, print in every format, and load again from what it is saved as. */
#include "ctl/snapshot/snapshot.h"

#include <stdlib.h>

static void write_all(const struct snapshot *snapshot, struct report_options options)
{
	report_writer *const writers[] = { report_table,     report_details, report_tree,
					   report_folded,    report_cacao,   report_histogram,
					   report_csv,	     report_hdr,     report_html,
					   report_prometheus };
	static FILE *sink;

	sink = sink ?: fopen("/dev/null", "we");
	for (size_t i = 0; i < ARRAY_SIZE(writers); i++)
		if (writers[i](sink, snapshot, &options))
			abort();
}

static void save_and_load(const struct snapshot *snapshot)
{
	struct snapshot again = { 0 };
	struct snapshot_error error;
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out || report_json(out, snapshot, &(struct report_options){ 0 }) || fclose(out))
		abort();
	if (snapshot_parse(text, size, &again, &error)) {
		fprintf(stderr, "%s\n%s", error.text, text);
		abort();
	}
	snapshot_clear(&again);
	free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct snapshot snapshot = { 0 };
	struct snapshot_error error;

	if (snapshot_parse((const char *)data, size, &snapshot, &error))
		return 0;
	save_and_load(&snapshot);
	if (size & 1 && snapshot_fold_by_program(&snapshot))
		abort();
	save_and_load(&snapshot);
	write_all(&snapshot,
		  (struct report_options){
			  .subtract_overhead = size & 2,
			  .unicode = size & 4,
			  .percentiles = { { PERCENTILE(0), PERCENTILE(99.99) }, size % 3 } });
	snapshot_clear(&snapshot);
	return 0;
}
