/* What every report is made from: a snapshot of entries, each with its rows. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/abi/names.h"
#include "common/model/histogram.h"
#include "common/model/open.h"
#include "common/model/paths.h"
#include "common/model/slow_calls.h"
#include "common/model/stat_id.h"

struct slowest {
	uint64_t value;
	uint64_t time_ns; /* when it ended, since the epoch; 0 if there is no such sample */
	uint32_t tid;	  /* as the thread knows itself */
	bool watched;	  /* whether off_cpu was measured */
	struct off_cpu off_cpu;
};

struct event_total {
	uint32_t type; /* into event_types[] */
	uint64_t total;
	uint64_t samples; /* how many of the row's samples the total covers */
};

struct pool_totals {
	uint64_t allocs, frees;
	uint64_t alloc_bytes, free_bytes;
	int64_t net_bytes;
	uint64_t peak_bytes; /* over several processes, the highest of their peaks */
};

/*
 * One stat on one clock. Names are any bytes but NUL: each format makes them safe.
 * A new number here needs a line in fields.c.
 */
struct row {
	char *name;
	char *unit; /* of values, or of a time's work; may be NULL */
	enum stat_kind kind;
	enum clock_id clock;
	uint64_t hz; /* 0 for cycles, or if unknown */
	uint64_t dropped[DROP_COUNT];

	struct histogram histogram; /* KIND_TIME and KIND_VALUES */
	uint64_t counter;	    /* KIND_COUNTER */
	struct pool_totals pool;    /* KIND_POOL */

	/* The rest is for KIND_TIME. */
	bool has_self;	   /* it is a scope or a background phase */
	bool is_overhead;  /* its median is the program's own measure of an empty region */
	bool is_partial;   /* `attach` stopped timing it, to keep to its budget */
	bool ends_at_jump; /* some samples end at a tail call, before the real return */
	uint64_t self;
	uint64_t recursive; /* the part of the sum that was inside another call of this scope */
	uint64_t work;
	uint64_t overhead;   /* what an empty region reads on this clock; 0 if unknown */
	uint64_t probe_cost; /* the part of the sum that is due to `attach`'s probes */
	uint64_t resolution; /* the clock's step; 0 if unknown */
	uint64_t unwatched;  /* samples that off_cpu does not cover */
	struct off_cpu off_cpu;
	struct slowest slowest;
	struct slow_calls slow;
	struct event_total events[EVENTS_MAX];
	size_t event_count;
};

/* Why a clock or an event is missing, and the like. */
struct note {
	uint32_t type; /* an enum note_type */
	uint32_t subject;
	uint32_t cause; /* an enum cause, which may be a later release's */
	char *text;
};

#define ENTRY_ID_SIZE 32
#define ENTRY_NOTES_MAX 16
#define ENTRY_THREADS_MAX 1024

/* A process, its threads of one name, or the total of several processes of one program. */
struct entry {
	char id[ENTRY_ID_SIZE];
	uint32_t pid;	 /* 0 in a total */
	uint32_t ns_pid; /* in its own PID namespace, if that is another; else 0 */
	uint32_t uid;
	char *name;
	char *service; /* or container; may be NULL */
	char *thread;  /* the name of the threads that it is limited to, or NULL */
	bool running;
	uint32_t signal;    /* that ended a process; 0 if none did, or that is unknown */
	uint32_t run;	    /* which of `run --repeat`'s runs, from 1; else 0 */
	uint64_t processes; /* how many it totals */
	uint64_t start_ns;  /* since the epoch */
	uint64_t wall_ns;   /* the run's whole time, summed over the processes */
	/* How long threads with scopes ran, on each clock. Self times add up to no more. */
	uint64_t thread_time[CLK_COUNT];
	/* Of the rows that a query removed, so that the others keep their shares. */
	uint64_t omitted_self[CLK_COUNT], omitted_total[CLK_COUNT];
	uint64_t dropped[DROP_COUNT]; /* samples that reached no stat */
	struct note notes[ENTRY_NOTES_MAX];
	size_t note_count;
	struct row *rows;
	size_t row_count;
	size_t row_room; /* how many rows are allocated, or 0 if that is not known */
	struct paths paths;
	struct open_calls open; /* as of the reading, whatever is subtracted */
	/* A process's figures again, if they were asked for: a part for each thread name. */
	struct entry *threads;
	size_t thread_count, thread_room;
};

/* How a measured command ended, if not well: its figures are then of part of its work. */
struct failure {
	uint32_t run; /* as in an entry */
	uint32_t exit_status;
	uint32_t signal;
};

static inline bool is_failure(const struct failure *failure)
{
	return failure->exit_status || failure->signal;
}

struct snapshot {
	bool by_program;
	uint64_t time_ns;     /* when it was taken, since the epoch */
	uint64_t interval_ns; /* the window that it covers; 0 for all time */
	struct failure failure;
	struct entry *entries;
	size_t entry_count;
	size_t entry_room; /* as row_room */
	/*
	 * A past window again, if that was asked for: a snapshot for each slice of time in which
	 * something was recorded, ordered by start. One program's slices never overlap.
	 */
	struct snapshot *slices;
	size_t slice_count, slice_room;
};

/*
 * A zeroed object is empty, and owns what it points to; _clear frees that and zeroes it again.
 * Those that return int give 0 or a negative errno.
 */
void row_clear(struct row *row);
void entry_clear(struct entry *entry);
void snapshot_clear(struct snapshot *snapshot);

/* Append a zeroed element, which may move the others. NULL when out of memory. */
struct row *entry_add_row(struct entry *entry);
struct entry *snapshot_add_entry(struct snapshot *snapshot);

/*
 * Finds or appends the part for threads of that name, which has figures but no other identity.
 * Names past ENTRY_THREADS_MAX share one. NULL when out of memory.
 */
struct entry *entry_thread(struct entry *entry, const char *name);
void entry_drop_threads(struct entry *entry);

/* Adds to the row's total of that type. A type past the first EVENTS_MAX is left out. */
void row_add_event(struct row *row, const struct event_total *event);

/* Repeats, and notes past ENTRY_NOTES_MAX, are left out. */
int entry_copy_note(struct entry *entry, const struct note *note);
int entry_add_note(struct entry *entry, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

static inline struct stat_id row_stat_id(const struct row *row)
{
	return (struct stat_id){ row->name, row->kind, row->unit, row->histogram.layout };
}

/* Orders by stat, clock and tick rate: 0 means the same stat and clock. */
int row_compare(const struct row *a, const struct row *b);

/* Two measurements of one timer's rate differ a little, so within 0.1% is equal. */
int rate_compare(uint64_t a_hz, uint64_t b_hz);

/* `copy` is overwritten, and is empty after a failure. */
int entry_copy(struct entry *copy, const struct entry *entry);

/*
 * Rows merge when row_compare() gives 0, and end up in its order. Identity stays `into`'s.
 * Totals saturate. Adding rows drops the parts by thread.
 */
int entry_merge(struct entry *into, const struct entry *from);

/* Leaves what was recorded since `earlier`, an older reading: for trials, resets and windows. */
int entry_subtract(struct entry *entry, const struct entry *earlier);

/* Orders by user, name, service and thread: 0 means the same program. */
int entry_compare_program(const struct entry *a, const struct entry *b);

/* Merges the entries of each program, keeping runs apart. A total has no id. */
int snapshot_fold_by_program(struct snapshot *snapshot);

/* The time that it was open, which counts that of a recursive call once. */
static inline uint64_t row_time_open(const struct row *row)
{
	return saturating_sub(row->histogram.sum, row->recursive);
}

/* Whether switches and off_ns were measured for any sample. */
static inline bool row_is_watched(const struct row *row)
{
	return row->kind == KIND_TIME && row->unwatched < row->histogram.count;
}

/* The time off the CPU that is known as neither waiting nor sleep. */
static inline uint64_t off_cpu_unexplained_ns(const struct off_cpu *off_cpu)
{
	return saturating_sub(off_cpu->off_ns, saturating_add(off_cpu->wait_ns, off_cpu->sleep_ns));
}

/* The same for a table's "either" column, which leaves out up to 2%. */
static inline uint64_t off_cpu_either_ns(const struct off_cpu *off_cpu)
{
	uint64_t ns = off_cpu_unexplained_ns(off_cpu);

	return ns > off_cpu->off_ns / 50 ? ns : 0;
}

/* Whether wait_ns and sleep_ns were measured, given that off_ns was. */
static inline bool off_cpu_is_split(const struct off_cpu *off_cpu)
{
	return !off_cpu->off_ns || off_cpu->wait_ns || off_cpu->sleep_ns;
}
