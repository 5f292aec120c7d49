/* What one thread's figures should be, by plain means: a tick at a time, and searching lists. */
#pragma once

#include <stdbool.h>

#include "common/model/paths.h"

#define REFERENCE_STATS 16
#define REFERENCE_PATHS 8192
#define REFERENCE_DEPTH 32

struct expected {
	uint64_t count, sum, self;
};

struct expected_path {
	uint32_t parent;
	int stat;
	struct expected totals;
};

struct open_scope {
	uint32_t path;
	bool is_paused;
	uint64_t ticks, own_ticks;
	uint64_t lap_ticks; /* of its own ticks, those since the lap began */
	uint64_t counted;   /* of its ticks, those that a recursive call has added to the path */
};

struct reference {
	struct expected rows[REFERENCE_STATS];
	uint64_t time_open[REFERENCE_STATS];
	struct expected_path paths[REFERENCE_PATHS];
	uint32_t path_count;
	struct open_scope open[REFERENCE_DEPTH]; /* the first stands for no scope */
	int depth;

	bool has_lap;
	int lap_stat;
	int lap_depth; /* of the innermost scope that has been open all through it */
	uint64_t lap_ticks;
};

void reference_tick(struct reference *reference, uint64_t ticks);
void reference_enter(struct reference *reference, int stat);
void reference_leave(struct reference *reference);

/* Sets the innermost scope aside. Gives its path, and adds the time that it ran to `*ticks`. */
uint32_t reference_pause(struct reference *reference, uint64_t *ticks);

/* Ends a scope that was set aside. */
void reference_end(struct reference *reference, uint32_t path, uint64_t ticks);

/* Ends the lap, if there is one, and starts another unless `stat` is negative. */
void reference_lap(struct reference *reference, int stat);

/* Forgets the scopes above that depth, as a longjmp does. */
void reference_unwind(struct reference *reference, int depth);

/* A span's sample, which no path has. */
void reference_span(struct reference *reference, int stat, uint64_t value);

/* A lap's or a phase's, which takes its self time from the scope at that depth. */
void reference_leaf(struct reference *reference, int depth, int stat, uint64_t value,
		    uint64_t self);
