/* What the collector knows of one process, or of one program's earlier processes. */
#pragma once

#include <systemd/sd-event.h>

#include "daemon/collector/segment_file.h"
#include "daemon/collector/slice.h"

/* A record is first running, then exited, and at last folded into its program's total. */
enum record_state {
	RECORD_RUNNING,
	RECORD_EXITED,
	RECORD_TOTAL,
	RECORD_STATE_COUNT,
};

/* What counts against the limits, for one user or for all. */
struct usage {
	struct usage *next;
	uid_t uid;
	uint64_t records[RECORD_STATE_COUNT];
	uint64_t bytes[RECORD_STATE_COUNT]; /* mapped or held */
	uint64_t file_bytes;
	uint64_t history_bytes;
	uint64_t series_dropped_until_ns; /* the latest such time of a series that is gone */
	uint64_t cut_cost_ns;		  /* of all running processes */
	uint64_t connections;
	uint64_t refused[REFUSAL_COUNT];
};

struct origin {
	uint64_t key; /* with the PID, it tells this process from all others: the segment's id */
	uint64_t run_tag;
	uint64_t pid_namespace; /* 0 if it is another than the daemon's, but unknown */
	uint64_t arrived_ns;	/* since the epoch; in a total, the earliest */
	uint64_t ended_ns;	/* in a total, the latest */
	uint64_t serial;	/* names the segment in the fd store */
	bool service_unknown;	/* it was gone too soon to look, and had no sibling to go by */
	bool submitted;		/* its figures come from `attach`, not from a segment */
	bool one_off;		/* see record_is_one_off(); this outlasts run_tag and submitted */
	bool is_full;		/* of a total: its program takes no new stats */
};

struct publication {
	bool is_current;
	uint64_t fingerprint, open_fingerprint;
	uint64_t expiry_ns; /* monotonic; by then an open call has aged enough to matter */
	uint64_t due_ns;    /* monotonic; the earliest go first */
	uint64_t bytes;
};

/* How much of a process is in history. */
struct cut {
	struct buffer reading;	 /* at the last cut that found anything new */
	uint64_t until_ns;	 /* since the epoch; 0 before the first cut */
	uint64_t latest_call_ns; /* when the last slow call that is in history ended */
	uint64_t fingerprint;
	uint64_t cost_ns;
};

/* It is apart from the figures, so that it reaches neither a total nor history. */
struct ending {
	struct open_calls open;
	uint32_t signal;
	uint64_t alive_ns;	/* since the epoch: when its segment was last found in use */
	sd_event_source *watch; /* for the signal, until the parent has reaped it */
};

struct record {
	unsigned references; /* its list holds one, and so does each reply in progress */
	bool is_listed;
	enum record_state state;
	struct entry identity; /* it has no figures */
	struct origin origin;
	struct usage *user;
	uint64_t counted_bytes;

	/* The figures are in the segment while there is one, and else in `reading`. */
	struct segment_file segment;
	struct buffer reading;
	struct buffer baseline; /* of a process: its reading at the last reset */
	uint64_t reset_ns;	/* when that was, since the epoch */
	struct buffer recent;	/* of a total: the part that came after the last reset */
	struct cut cut;
	struct ending ending;

	/* Of a series: see history.h. */
	struct slice_list slices;
	uint64_t dropped_until_ns; /* slices up to then gave way to the limits of size */

	sd_event_source *exit_watch;
	struct collector *collector; /* for that watch */
	unsigned slow_probes;
	struct publication publication;
};

/* With one reference. NULL when out of memory. */
struct record *record_new(void);
struct record *record_ref(struct record *record);
void record_unref(struct record *record);

/* A total with no figures yet, of that record's user and origin. NULL when out of memory. */
struct record *record_of_program(const struct record *record, const char *name,
				 const char *service);

/* It was running when a daemon stopped that had no fd store to leave its segment in. */
static inline bool record_is_awaited(const struct record *record)
{
	return record->state == RECORD_RUNNING && record->segment.fd < 0 &&
	       !record->origin.submitted;
}

/* Whether it is a job of `run` or `attach`, or a total of such jobs. That never changes. */
static inline bool record_is_one_off(const struct record *record)
{
	return record->origin.run_tag || record->origin.submitted || record->origin.one_off;
}

/* Leaves what came after an earlier reading, if there is one. 0 or a negative errno. */
int entry_subtract_packed(struct entry *entry, const struct buffer *earlier);

/* All that outlasts the daemon. */
void wire_record(struct wire *wire, struct record *record);

/* A list holds a reference to each member. Zeroed, it is empty. */
struct record_list {
	struct record **records;
	size_t count;
	size_t room;
};

typedef int record_order(const struct record *a, const struct record *b);

/* By PID and key; by program and PID namespace; and by those, being one-off, and run. */
record_order record_order_processes;
record_order record_order_programs;
record_order record_order_totals;

/* In a list kept in that order, the place of the first member that is not before `record`. */
size_t record_list_place(const struct record_list *list, const struct record *record,
			 record_order *order);

bool record_list_insert(struct record_list *list, size_t place, struct record *record);
void record_list_remove(struct record_list *list, size_t place);
void record_list_clear(struct record_list *list);
