#include "common/segment/reader.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/saturate.h"
#include "common/segment/path_reader.h"
#include "common/segment/shard_reader.h"

struct reader {
	struct walk walk;
	const struct clock_facts *facts;
	struct entry *entry;
	bool by_thread; /* the figures go to the entry's parts */
	struct bin *scratch;
	size_t scratch_size;
};

/* A stat's record, copied so that it cannot change between the check and the use. */
struct stat_copy {
	const struct segment_stat *record;
	enum stat_kind kind;
	struct layout layout;
	char name[UINT8_MAX + 1];
	char unit[UINT8_MAX + 1];
	struct row rows[CLK_COUNT]; /* in use if named */
};

static void accumulate(uint64_t *total, uint64_t amount)
{
	*total = saturating_add(*total, amount);
}

static void add_drops(uint64_t *totals, const uint64_t *dropped)
{
	for (int reason = 0; reason < SEGMENT_DROP_REASONS; reason++)
		accumulate(&totals[reason < DROP_COUNT ? reason : DROP_UNKNOWN],
			   LOAD(dropped[reason]));
}

static void copy_text(char *copy, const char *text, size_t length)
{
	memcpy(copy, text, length);
	copy[length] = '\0';
}

int segment_identify(struct segment_view view, struct segment_identity *identity)
{
	struct walk walk = walk_begin(view);
	const struct segment_header *header = walk_header(&walk);

	if (walk.error)
		return walk.error;
	identity->id = LOAD(header->id);
	identity->run_tag = LOAD(header->run_tag);
	identity->start_ns = LOAD(header->start_ns);
	identity->pid = LOAD(header->pid);
	copy_text(identity->name, header->name, sizeof(identity->name) - 1);
	return 0;
}

/* Whatever a program does raises one of these cells. */
static uint64_t shard_activity(const struct segment_shard *shard)
{
	uint64_t activity =
		LOAD(shard->count) + LOAD(shard->unwatched) + LOAD(shard->self) + LOAD(shard->work);

	for (int reason = 0; reason < SEGMENT_DROP_REASONS; reason++)
		activity += LOAD(shard->dropped[reason]);
	return activity;
}

int segment_fingerprint(struct segment_view view, uint64_t *fingerprint)
{
	struct walk walk = walk_begin(view);
	const struct segment_header *header = walk_header(&walk);
	const struct segment_stat *stat;
	const struct segment_shard *shard;

	if (walk.error)
		return walk.error;
	*fingerprint = (uint64_t)LOAD(header->stats) + LOAD(header->notes);
	for (int reason = 0; reason < SEGMENT_DROP_REASONS; reason++)
		*fingerprint += LOAD(header->dropped[reason]);
	WALK_LIST(&walk, stat, header->stats)
		WALK_LIST(&walk, shard, stat->shards)
			*fingerprint += shard_activity(shard);
	return walk.error;
}

static void add_off_cpu(struct off_cpu *total, struct off_cpu more)
{
	accumulate(&total->switches, more.switches);
	accumulate(&total->off_ns, more.off_ns);
	accumulate(&total->wait_ns, more.wait_ns);
	accumulate(&total->sleep_ns, more.sleep_ns);
}

static void read_slowest(const struct segment_shard *shard, struct slowest *best)
{
	uint32_t count = ACQUIRE(shard->slowest_count);
	const struct segment_slowest *latest = &shard->slowest[count % 2];
	struct slowest slowest = {
		.value = ACQUIRE(latest->value),
		.time_ns = ACQUIRE(latest->time_ns),
		.tid = ACQUIRE(latest->tid),
		.watched = ACQUIRE(latest->watched),
		.off_cpu = off_cpu_read(&latest->off_cpu),
	};

	/* If the count moved, the writer may have begun on this copy again. */
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	if (count && LOAD(shard->slowest_count) == count &&
	    (!best->time_ns || slowest.value > best->value))
		*best = slowest;
}

static void read_event(const struct segment_event *event, struct row *row)
{
	uint64_t samples = ACQUIRE(event->samples);
	uint64_t type = LOAD(event->event);

	if (samples && type < event_type_count)
		row_add_event(row,
			      &(struct event_total){ (uint32_t)type, LOAD(event->total), samples });
}

static void read_extensions(struct walk *walk, const struct segment_shard *shard, struct row *row)
{
	const struct segment_record *extension;

	for (uint32_t offset = ACQUIRE(shard->extensions);
	     (extension = walk_record(walk, offset, sizeof(*extension)));
	     offset = LOAD(extension->next))
		if (LOAD(extension->type) == EXTENSION_EVENT &&
		    walk_record(walk, offset, sizeof(struct segment_event)))
			read_event((const struct segment_event *)extension, row);
}

/* What the writer stores after a sample is read before it, so no part exceeds its whole. */
static void read_time(struct reader *reader, const struct segment_shard *shard, struct row *row)
{
	uint64_t count_before = row->histogram.count;

	accumulate(&row->self, ACQUIRE(shard->self));
	accumulate(&row->recursive, ACQUIRE(shard->recursive));
	accumulate(&row->work, ACQUIRE(shard->work));
	add_off_cpu(&row->off_cpu, off_cpu_read(&shard->off_cpu));
	read_slowest(shard, &row->slowest);
	read_extensions(&reader->walk, shard, row);
	shard_read_histogram(&reader->walk, shard, reader->scratch, &row->histogram);

	row->unwatched += min_u64(LOAD(shard->unwatched), row->histogram.count - count_before);
	row->has_self = row->self;
}

static void read_pool(const struct segment_shard *shard, struct pool_totals *pool)
{
	accumulate(&pool->frees, LOAD(shard->pool.frees));
	accumulate(&pool->free_bytes, LOAD(shard->pool.free_bytes));
	accumulate(&pool->allocs, LOAD(shard->pool.allocs));
	accumulate(&pool->alloc_bytes, LOAD(shard->pool.alloc_bytes));
	pool->net_bytes = (int64_t)(pool->alloc_bytes - pool->free_bytes);
}

static void read_shard(struct reader *reader, const struct segment_shard *shard, struct row *row)
{
	add_drops(row->dropped, shard->dropped);
	if (row->kind == KIND_TIME)
		read_time(reader, shard, row);
	else if (row->kind == KIND_VALUES)
		shard_read_histogram(&reader->walk, shard, reader->scratch, &row->histogram);
	else if (row->kind == KIND_COUNTER)
		accumulate(&row->counter, saturating_add(LOAD(shard->counter.small_amounts),
							 LOAD(shard->counter.large_amounts)));
	else
		read_pool(shard, &row->pool);
}

static void describe_clock(const struct reader *reader, struct row *row)
{
	uint64_t own_hz = LOAD(walk_header(&reader->walk)->timer_hz);
	uint64_t daemon_hz = reader->facts->timer_hz;
	bool cycles = clock_counts_cycles(row->clock);

	if (!cycles)
		row->hz = own_hz ? own_hz : daemon_hz;
	/* What was measured on one timer says nothing of another. */
	if (cycles || row->hz == daemon_hz) {
		row->overhead = reader->facts->overhead[row->clock];
		row->resolution = reader->facts->resolution[row->clock];
	}
}

static struct row *row_on(struct reader *reader, struct stat_copy *stat, enum clock_id clock)
{
	struct row *row = &stat->rows[clock];

	if (row->name)
		return row;
	row->name = strdup(stat->name);
	row->unit = *stat->unit ? strdup(stat->unit) : NULL;
	if (!row->name || (*stat->unit && !row->unit))
		walk_fail(&reader->walk, -ENOMEM);
	row->kind = stat->kind;
	row->clock = clock;
	row->histogram.layout = stat->layout;
	row->is_overhead = stat->kind == KIND_TIME && LOAD(stat->record->is_overhead);
	row->pool.peak_bytes = (uint64_t)LOAD(stat->record->peak_bytes) & INT64_MAX;
	if (clock != CLK_NONE)
		describe_clock(reader, row);
	return row;
}

static void hand_over_row(struct reader *reader, struct row *row, struct entry *entry)
{
	struct row *place = row->name && !reader->walk.error ? entry_add_row(entry) : NULL;

	if (place) {
		*place = *row;
		*row = (struct row){ 0 };
		return;
	}
	if (row->name)
		walk_fail(&reader->walk, -ENOMEM);
	row_clear(row);
}

/* Where a thread's figures go. NULL after an error. */
static struct entry *entry_for(struct reader *reader, const struct segment_thread *thread)
{
	char name[SEGMENT_THREAD_NAME_SIZE];
	struct entry *part;

	if (!reader->by_thread)
		return reader->entry;
	copy_text(name, thread->name, sizeof(name) - 1);
	part = entry_thread(reader->entry, name);
	if (!part)
		walk_fail(&reader->walk, -ENOMEM);
	return part;
}

/* Many shards name one thread, so its record does not come out of the walk's budget. */
static void hand_to_thread(struct reader *reader, const struct segment_shard *shard,
			   struct row *row)
{
	struct walk aside = walk_begin(reader->walk.view);
	const struct segment_thread *thread =
		walk_record(&aside, LOAD(shard->thread), sizeof(*thread));

	if (!thread)
		walk_fail(&reader->walk, aside.error ?: -EBADMSG);
	hand_over_row(reader, row, thread ? entry_for(reader, thread) : NULL);
}

static void read_shards(struct reader *reader, struct stat_copy *stat)
{
	const struct segment_shard *shard;

	if (!ACQUIRE(stat->record->shards) && !reader->by_thread)
		row_on(reader, stat, CLK_NONE);
	WALK_LIST(&reader->walk, shard, stat->record->shards) {
		uint32_t clock = LOAD(shard->clock);

		if ((clock != CLK_NONE) != (stat->kind == KIND_TIME))
			walk_fail(&reader->walk, -EBADMSG);
		else if (clock < CLK_COUNT)
			read_shard(reader, shard, row_on(reader, stat, (enum clock_id)clock));
		if (reader->by_thread && clock < CLK_COUNT)
			hand_to_thread(reader, shard, &stat->rows[clock]);
	}
}

/* False if it is malformed, or of a kind that is not known here. */
static bool copy_stat(struct walk *walk, const struct segment_stat *record, struct stat_copy *stat)
{
	uint32_t kind = LOAD(record->record.type);
	size_t name_length = LOAD(record->name_length);
	size_t unit_length = LOAD(record->unit_length);

	if (kind >= KIND_COUNT)
		return false;
	stat->record = record;
	stat->kind = (enum stat_kind)kind;
	stat->layout = (struct layout){ LOAD(record->nbins), LOAD(record->divisor) };
	if (!layout_is_valid(stat->layout) || (stat->layout.nbins && !kind_has_bins(stat->kind)))
		walk_fail(walk, -EBADMSG);

	const char *text = walk_tail(walk, &record->record, name_length + unit_length);

	if (text) {
		copy_text(stat->name, text, name_length);
		copy_text(stat->unit, text + name_length, unit_length);
	}
	return text;
}

static void make_scratch(struct reader *reader, struct layout layout)
{
	if (layout_bin_count(layout) <= reader->scratch_size)
		return;
	free(reader->scratch);
	reader->scratch_size = layout_bin_count(layout);
	reader->scratch = malloc(SHARD_SCRATCH_COPIES * reader->scratch_size * sizeof(struct bin));
	if (!reader->scratch)
		walk_fail(&reader->walk, -ENOMEM);
}

static void read_stat(struct reader *reader, const struct segment_stat *record)
{
	struct stat_copy stat = { 0 };

	if (!record || !copy_stat(&reader->walk, record, &stat))
		return;
	make_scratch(reader, stat.layout);
	read_shards(reader, &stat);
	for (int clock = 0; clock < CLK_COUNT; clock++)
		hand_over_row(reader, &stat.rows[clock], reader->entry);
}

int segment_read_stat(struct segment_view view, const struct clock_facts *facts, uint32_t offset,
		      struct entry *entry)
{
	struct reader reader = { .walk = walk_begin(view), .facts = facts, .entry = entry };

	read_stat(&reader, walk_record(&reader.walk, offset, sizeof(struct segment_stat)));
	free(reader.scratch);
	return reader.walk.error;
}

static void read_notes(struct walk *walk, struct entry *entry)
{
	const struct segment_note *note;
	char text[SEGMENT_NOTE_SIZE];

	WALK_LIST(walk, note, walk_header(walk)->notes) {
		copy_text(text, note->text, sizeof(text) - 1);
		walk_fail(walk, entry_copy_note(entry, &(struct note){ LOAD(note->record.type),
								       LOAD(note->subject),
								       LOAD(note->cause), text }));
	}
}

static void read_thread(struct reader *reader, const struct segment_thread *thread)
{
	struct entry *entry = entry_for(reader, thread);
	uint32_t clock = LOAD(thread->record.type);

	if (!entry)
		return;
	thread_read_paths(&reader->walk, thread, &entry->paths);
	if (clock != CLK_NONE && clock < CLK_COUNT)
		accumulate(&entry->thread_time[clock], LOAD(thread->time[0]));
	accumulate(&entry->thread_time[CLK_TICKS], LOAD(thread->time[1]));
}

static void read_figures(struct reader *reader)
{
	const struct segment_header *header = walk_header(&reader->walk);
	const struct segment_stat *stat;
	const struct segment_thread *thread;
	size_t stat_count = 0;

	WALK_LIST(&reader->walk, stat, header->stats) {
		if (++stat_count > SEGMENT_STATS_MAX)
			walk_fail(&reader->walk, -EBADMSG);
		read_stat(reader, stat);
	}
	free(reader->scratch);
	WALK_LIST(&reader->walk, thread, header->threads)
		read_thread(reader, thread);
}

/* Where a thread's own clock is `ticks`, a plain stat and an elapsed one are the same. */
static int merge_equal_rows(struct entry *entry)
{
	return entry_merge(entry, &(struct entry){ 0 });
}

int segment_read(struct segment_view view, const struct clock_facts *facts, struct entry *entry)
{
	struct reader reader = { .walk = walk_begin(view), .facts = facts, .entry = entry };
	const struct segment_header *header = walk_header(&reader.walk);

	if (reader.walk.error)
		return reader.walk.error;
	read_figures(&reader);
	read_notes(&reader.walk, entry);
	add_drops(entry->dropped, header->dropped);
	entry->wall_ns = LOAD(header->wall_ns);
	return reader.walk.error ?: merge_equal_rows(entry);
}

int segment_read_threads(struct segment_view view, const struct clock_facts *facts,
			 struct entry *entry)
{
	struct reader reader = { walk_begin(view), facts, entry, .by_thread = true };

	if (!reader.walk.error)
		read_figures(&reader);
	for (size_t i = 0; !reader.walk.error && i < entry->thread_count; i++)
		walk_fail(&reader.walk, merge_equal_rows(&entry->threads[i]));
	return reader.walk.error;
}
