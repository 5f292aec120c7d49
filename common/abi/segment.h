/*
 * The memory that a program records into, and the daemon reads: see docs/segment.md. It is the
 * same for 32-bit and 64-bit programs. Records name each other by offset, and 0 means none. A
 * record is complete before anything points to it, and is never moved or freed.
 */
#pragma once

#include <stdint.h>

#include "common/segment/reader.h"

#define SEGMENT_MAGIC 0x47535943U /* "CYSG" */
#define SEGMENT_VERSION 1

/* Every record starts a cache line, so that threads never share one. */
#define SEGMENT_ALIGNMENT 64
#define SEGMENT_STATS_MAX 8192
#define SEGMENT_UNIT_SIZE 32
#define SEGMENT_NOTE_SIZE 188

#define BATCH_SIZE 16
#define CHUNK_BINS 64

/* Each cell has one writer and any number of readers; these keep it whole on a 32-bit CPU. */
#define LOAD(cell) __atomic_load_n(&(cell), __ATOMIC_RELAXED)
#define STORE(cell, value) __atomic_store_n(&(cell), (value), __ATOMIC_RELAXED)

/* Whoever acquires a value sees all that was stored before it was published. */
#define PUBLISH(cell, value) __atomic_store_n(&(cell), (value), __ATOMIC_RELEASE)
#define ACQUIRE(cell) __atomic_load_n(&(cell), __ATOMIC_ACQUIRE)

struct segment_header {
	uint32_t magic;
	uint32_t version;
	uint32_t used;
	uint32_t pid;
	uint64_t id;
	uint64_t run_tag;
	uint64_t start_ns;
	uint64_t wall_ns;  /* how long it ran, once it is exiting */
	uint64_t timer_hz; /* 0 if ticks are the CPU's timer, whose rate the reader knows */
	uint32_t stats;	   /* the newest of each list */
	uint32_t threads;
	uint32_t notes;
	uint32_t reserved;
	uint64_t dropped[DROP_COUNT];
	uint8_t event_types[8]; /* what each of a shard's event totals counts */
	char name[SEGMENT_NAME_SIZE];
};

struct segment_note {
	uint32_t next;
	char text[SEGMENT_NOTE_SIZE];
};

/* How long a thread has run, up to its last scope: on its own clock, and on `ticks`. */
struct segment_thread {
	uint32_t next;
	uint32_t clock;
	uint64_t time[2];
};

struct segment_stat {
	uint32_t next;
	uint32_t shards;
	uint32_t nbins;
	uint8_t kind;
	uint8_t is_overhead;
	uint8_t name_length;
	uint8_t unit_length;
	uint64_t divisor;
	int64_t net_bytes; /* a pool's, which all threads update */
	int64_t peak_bytes;
	char text[]; /* the name, then the unit, with no terminators */
};

struct wide_sum {
	uint64_t low;
	uint64_t carries;
};

struct segment_slowest {
	uint64_t value;
	uint64_t time_ns;
	uint32_t tid;
	uint32_t watched;
	struct off_cpu off_cpu;
};

struct segment_events {
	struct {
		uint64_t total;
		uint64_t samples;
	} of[EVENTS_MAX];
};

struct segment_chunk {
	uint64_t bins[CHUNK_BINS];
};

/*
 * One thread's samples of one stat. A sample goes into batch[count % BATCH_SIZE] and exists once
 * count says so. The sample that fills the batch then has it summed, and binned in order. So the
 * bins add up to the number of the first sample that is still only in the batch, wherever the
 * writer was stopped.
 */
struct segment_shard {
	uint64_t count;	    /* samples; in a pool, allocations */
	uint64_t unwatched; /* samples that off_cpu does not cover; in a pool, frees */
	uint64_t self;	    /* in a pool, bytes freed; in a counter, the large amounts */
	uint64_t work;	    /* in a pool, bytes allocated; in a counter, the rest */
	uint64_t usual_low; /* the writer's own, like usual_count, guard and trial_* */
	uint64_t usual_count;
	uint64_t guard;
	uint32_t next;
	uint32_t clock;

	uint64_t batch[BATCH_SIZE];

	uint64_t batches_summed;
	struct wide_sum sums[2]; /* after n batches, the sum is in sums[n % 2] */
	uint64_t min, max;
	uint64_t is_full; /* there was no room to bin the last batch */

	uint64_t dropped[DROP_COUNT];

	struct off_cpu off_cpu;
	uint64_t trial_min, trial_max;
	uint32_t events;
	uint32_t slowest_count;
	struct segment_slowest slowest[2]; /* the latest is slowest[slowest_count % 2] */

	uint32_t chunks[]; /* as many as the layout needs; none in a counter or a pool */
};

_Static_assert(sizeof(struct segment_header) == 400, "the segment's layout is fixed");
_Static_assert(sizeof(struct segment_stat) == 40, "the segment's layout is fixed");
_Static_assert(sizeof(struct segment_shard) == 488, "the segment's layout is fixed");

static inline bool kind_has_bins(enum stat_kind kind)
{
	return kind == KIND_TIME || kind == KIND_VALUES;
}

static inline uint32_t shard_chunk_count(enum stat_kind kind, struct layout layout)
{
	return kind_has_bins(kind) ? (layout_bin_count(layout) + CHUNK_BINS - 1) / CHUNK_BINS : 0;
}

static inline uint32_t shard_size(enum stat_kind kind, struct layout layout)
{
	return (uint32_t)(sizeof(struct segment_shard) +
			  shard_chunk_count(kind, layout) * sizeof(uint32_t));
}

static inline void wide_sum_add(struct wide_sum *sum, uint64_t value)
{
	sum->carries += __builtin_add_overflow(sum->low, value, &sum->low);
}
