/*
 * Each input is a list of changes to a segment that the library wrote, which reaches far deeper
 * than random bytes would. Whatever the reader accepts must also make a report.
 */
#include <cyclestat.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/model/overdue.h"
#include "common/model/slow_ration.h"
#include "common/report/open.h"
#include "common/segment/call_reader.h"
#include "common/segment/open_reader.h"
#include "ctl/slow/render.h"
#include "libclient/arena.h"

struct __attribute__((packed)) change {
	uint16_t word;
	uint32_t value;
};

static FILE *nowhere;
static struct cyclestat_span open_call;

/* The first call only sets the bar. */
static void write_slow_call(int inner_scopes, useconds_t sleep)
{
	CYCLESTAT_SCOPE_ELAPSED("slow");
	cyclestat_tag("text");
	for (int i = 0; i < inner_scopes; i++) {
		CYCLESTAT_SCOPE("inner");
		cyclestat_tag_number((uint64_t)i);
	}
	usleep(sleep);
}

static void write_segment(void)
{
	setenv("CYCLESTAT_DIR", "/nonexistent", true);
	for (uint64_t n = 0; n < 40; n++) {
		CYCLESTAT_SCOPE("scope");
		cyclestat_record(cyclestat_get_linear("linear", 10, 10), n * 3);
		cyclestat_record(cyclestat_get_values("values", "bytes"), n * 3);
		cyclestat_count(cyclestat_get_counter("counter"), n);
		cyclestat_allocated(cyclestat_get_pool("pool"), n);
	}
	write_slow_call(0, 0);
	write_slow_call(3, 20000);
	write_slow_call(300, 60000);
	cyclestat_enter(&open_call, cyclestat_get("scope"));
	nowhere = fopen("/dev/null", "we");
}

/* What the reader packs must unpack. */
static void render_slow_calls(const struct entry *entry)
{
	for (const struct row *row = entry->rows; row && row < entry->rows + entry->row_count;
	     row++)
		for (size_t i = 0; i < row->slow.count; i++)
			if (slow_call_render(nowhere, entry, row, row->slow.items[i],
					     &(struct report_options){ 0 }))
				abort();
}

static void read_segment(struct segment_view view)
{
	const struct clock_facts facts = { .timer_hz = 54000000, .overhead[CLK_TICKS] = 1 };
	char name[] = "fuzz";
	struct entry entry = { 0 };
	struct segment_identity identity;
	uint64_t fingerprint;

	segment_identify(view, &identity);
	segment_fingerprint(view, &fingerprint);
	segment_open_fingerprint(view, &fingerprint);
	if (!segment_read(view, &facts, &entry) && !segment_read_open(view, &facts, &entry) &&
	    !entry_judge_open(&entry)) {
		struct snapshot snapshot = { .entries = &entry, .entry_count = 1 };

		entry.name = name;
		report_table(nowhere, &snapshot,
			     &(struct report_options){ .epilogue = section_open });
		if (!segment_read_calls(view, &facts, 0, SLOW_BYTES_OF_PROCESS, &entry))
			render_slow_calls(&entry);
		entry.name = NULL;
	}
	entry_clear(&entry);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!nowhere)
		write_segment();

	size_t used = arena_header()->used;
	uint32_t *words = aligned_alloc(SEGMENT_ALIGNMENT, used);
	struct change change;

	memcpy(words, arena_header(), used);
	for (; size >= sizeof(change); size -= sizeof(change), data += sizeof(change)) {
		memcpy(&change, data, sizeof(change));
		words[change.word % (used / sizeof(*words))] = change.value;
	}
	read_segment((struct segment_view){ words, used });
	free(words);
	return 0;
}
