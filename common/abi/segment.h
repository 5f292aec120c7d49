/*
 * The memory that a program records into, and the daemon reads: see docs/segment.md. It is the
 * same for 32-bit and 64-bit programs. Records name each other by offset, and 0 means none. A
 * record is complete before anything points to it, and is never moved or freed.
 *
 * A record carries its size, as perf_event_attr does, so a field can be appended to any of them.
 * A reader skips the fields, kinds, clocks and extensions that it does not know.
 */
#pragma once

#include <stdint.h>

#include "common/abi/bins.h"
#include "common/abi/names.h"
#include "common/base/saturate.h"
#include "common/base/u128.h"

#define SEGMENT_MAGIC 0x47535943U /* "CYSG" */
#define SEGMENT_VERSION 2

/* Every record starts a cache line, so that threads never share one. */
#define SEGMENT_ALIGNMENT 64
#define SEGMENT_STATS_MAX 8192
/* For each thread. Further calls go to an "other" child of their parent. */
#define SEGMENT_PATHS_MAX 100000
#define SEGMENT_THREAD_NAME_SIZE 16
#define SEGMENT_UNIT_SIZE 32
#define SEGMENT_NOTE_SIZE 176
#define SEGMENT_NAME_SIZE 256
#define SEGMENT_HEADER_SIZE 4096
#define SEGMENT_SIZE_MAX (1U << 30)
/* More than there are, so that a new drop reason moves nothing. */
#define SEGMENT_DROP_REASONS 16

#define BATCH_SIZE 16
#define CHUNK_BINS 64
#define BANK_COUNT 2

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
	uint32_t size;
	uint64_t dropped[SEGMENT_DROP_REASONS];
	char name[SEGMENT_NAME_SIZE];
	uint32_t doorbell;  /* an enum doorbell; the one cell that the daemon writes */
	int32_t mailbox_fd; /* see common/abi/protocol.h; 0 if there is none */
	uint64_t mailbox_inode;
};

/* How every record of a list begins. */
struct segment_record {
	uint32_t next;
	uint16_t size; /* up to its text or its chunks, if it has those */
	uint16_t type; /* what this means depends on the list */
};

/* Its type is an enum note_type. */
struct segment_note {
	struct segment_record record;
	uint32_t subject;
	uint32_t cause;
	char text[SEGMENT_NOTE_SIZE];
};

/* Its type is its clock. */
struct segment_thread {
	struct segment_record record;
	uint64_t time[2]; /* how long it has run, up to its last scope: on that, and on `ticks` */
	uint32_t paths;
	uint32_t tid; /* 0 once it has ended */
	char name[SEGMENT_THREAD_NAME_SIZE];
	uint32_t calls; /* see common/abi/calls.h */
	uint32_t reserved;
};

/* A key shifted right by this is the number of a path: from 1, in the order that they were made. */
#define PATH_KEY_SHIFT 14

/* One thread's calls of one stat under one chain of scopes. Its type is its clock. */
struct segment_path {
	struct segment_record record;
	uint32_t key;	    /* its parent's number, or 0; the low bits are the writer's own */
	uint32_t child_key; /* the writer's own */
	uint32_t stat;	    /* 0 if it stands for the children that had no room */
	uint32_t off_cpu;   /* a struct segment_off_cpu, once there has been any */
	uint64_t count, sum, self, unwatched;
	uint64_t opened_at; /* `ticks` at the start of its open call; 0 if there is none */
};

/* Its type is its kind. The name follows it, and then the unit, with no terminators. */
struct segment_stat {
	struct segment_record record;
	uint32_t shards;
	uint32_t nbins;
	uint64_t divisor;
	int64_t net_bytes; /* a pool's, which all threads update */
	int64_t peak_bytes;
	uint8_t is_overhead;
	uint8_t name_length;
	uint8_t unit_length;
	uint8_t reserved[5];
};

/* Of a shard's first so many samples. */
struct segment_totals {
	struct u128 sum;
	struct u128 squares; /* it cannot wrap while the sum fits in 64 bits */
	uint64_t min, max;
};

struct segment_off_cpu {
	uint64_t switches;
	uint64_t off_ns;
	uint64_t wait_ns;
	uint64_t sleep_ns;
};

struct segment_slowest {
	uint64_t value;
	uint64_t time_ns;
	uint32_t tid;
	uint32_t watched;
	struct segment_off_cpu off_cpu;
};

/* The writer's own: where a stat's far tail begins, as of so many samples. */
struct segment_bar {
	uint64_t height; /* 0 until a scope has ended */
	uint64_t count;
	uint64_t raised_at;
};

/* The types of a shard's extensions, which hold what only some shards need. */
enum extension_type {
	EXTENSION_EVENT = 1,
};

struct segment_event {
	struct segment_record record;
	uint64_t event; /* into event_types[] */
	uint64_t total;
	uint64_t samples; /* that the total covers */
};

struct segment_chunk {
	uint64_t bins[CHUNK_BINS];
};

/*
 * One thread's samples of one stat. A sample goes into batch[count % BATCH_SIZE] and exists once
 * count says so. The sample that fills the batch then has it summed, and binned in order. So the
 * bins add up to the number of the first sample that is still only in the batch, wherever the
 * writer was stopped.
 *
 * There are two banks of bins, which the writer fills in turns, so a reader that cannot keep up
 * with it always finds one at rest. The offsets of each bank's chunks follow the shard.
 */
struct segment_shard {
	union {
		struct segment_record record;
		struct {
			uint32_t next;
			uint16_t size, clock;
		};
	};
	union {
		struct {
			uint64_t count;
			uint64_t unwatched; /* samples that off_cpu does not cover */
			uint64_t self;
			uint64_t work;
		};
		struct {
			uint64_t small_amounts, large_amounts;
		} counter;
		struct {
			uint64_t allocs, frees;
			uint64_t alloc_bytes, free_bytes;
		} pool;
	};
	uint64_t usual_low; /* the writer's own, like usual_count and guard */
	uint64_t usual_count;
	uint64_t guard;

	uint64_t batch[BATCH_SIZE];

	struct segment_totals totals[2];   /* after n batches, in totals[n % 2] */
	struct segment_totals turn_totals; /* as they were when the last turn ended */
	uint64_t min, max;
	uint64_t is_full; /* there was no room to bin the last batch */

	uint64_t dropped[SEGMENT_DROP_REASONS];
	struct segment_off_cpu off_cpu;
	uint64_t trial_start;	 /* the count at the last cyclestat_restart(), which writes it */
	uint64_t extremes_start; /* the trial_start that the next two belong to */
	uint64_t trial_min, trial_max;
	uint32_t extensions;
	uint32_t slowest_count;
	struct segment_slowest slowest[2]; /* the latest is slowest[slowest_count % 2] */
	uint64_t recursive; /* the part of the sum that was inside another call of this scope */
	uint32_t thread;
	uint32_t slow_period; /* the writer's own: when a call was last found slow */
	struct segment_bar value_bar, off_bar;
};

_Static_assert(DROP_COUNT <= SEGMENT_DROP_REASONS, "each reason needs a cell");
_Static_assert(sizeof(struct segment_header) == 472 && sizeof(struct segment_stat) == 48 &&
		       sizeof(struct segment_shard) == 736 && sizeof(struct segment_thread) == 56 &&
		       sizeof(struct segment_path) == SEGMENT_ALIGNMENT,
	       "32-bit and 64-bit programs must agree");

static inline bool kind_has_bins(enum stat_kind kind)
{
	return kind == KIND_TIME || kind == KIND_VALUES;
}

static inline uint32_t shard_chunk_count(enum stat_kind kind, struct layout layout)
{
	return kind_has_bins(kind) ? (layout_bin_count(layout) + CHUNK_BINS - 1) / CHUNK_BINS : 0;
}

/* A turn is this many samples, as a power of two: ample time to read the bank that rests. */
static inline uint32_t turn_bits(struct layout layout)
{
	return layout.nbins > LOG_BIN_COUNT ? 17 : 14;
}

/* The turn of the latest of `count` samples. It bins into bank turn % BANK_COUNT. */
static inline uint64_t turn_of(struct layout layout, uint64_t count)
{
	return (count - 1) >> turn_bits(layout);
}

static inline void totals_add(struct segment_totals *totals, uint64_t value)
{
	totals->sum = u128_add(totals->sum, (struct u128){ value, 0 });
	totals->squares = u128_add(totals->squares, u128_product(value, value));
	totals->min = min_u64(totals->min, value);
	totals->max = max_u64(totals->max, value);
}
