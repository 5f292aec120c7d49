/*
 * The daemon's unprivileged half. Its parts share this state, and each has a file:
 *
 *   admission.c  makes a record of each program that says HELLO, or that `attach` measures
 *   process.c    sees it through its exit, and process_reader.c reads it
 *   ending.c     keeps where its threads were when it ended, and the signal
 *   exited.c     says when it joins its program's total, and totals.c adds it
 *   sweep.c      decides when to publish what, and files.c writes it
 *   slicer.c     cuts what it records into slices, history.c keeps those, and recall.c gives them
 *   control.c    carries requests and replies, and answer.c says what is in them
 *   store.c      holds the records, and journal.c keeps them over a restart
 *
 * Those that return int give 0 or a negative errno.
 */
#pragma once

#include "daemon/collector/journal.h"
#include "daemon/directory.h"
#include "daemon/fd_store.h"
#include "daemon/interrupt_timer.h"

struct sweep {
	sd_event_source *timer;
	struct record_list queue; /* to publish in this round, taken from its end */
	uint64_t began_ns;
	uint64_t period_ns;
	uint64_t spent_ns; /* of this round's budget */
	uint64_t journal_due_ns;
	uint64_t due_ns;	 /* of the timer */
	uint64_t awake_since_ns; /* the start, or the end of the last stall */
	bool is_paced;
	bool is_idle; /* no round is due but the one that ages exited processes */
};

struct slicer {
	sd_event_source *timer;
	struct record_list queue; /* to cut in this round, taken from its end */
	uint64_t round_ns;	  /* the time that they are cut at */
	bool is_armed;
};

struct collector {
	const struct settings *settings;
	const struct directory *directory;
	sd_event *loop;
	struct clock_facts facts;
	uint64_t pid_namespace;
	uint64_t processes_max; /* as many as there are descriptors for */
	struct store store;
	struct journal journal;
	struct sweep sweep;
	struct slicer slicer;
	struct control_connection *connections;
	struct interrupt_timer interrupt_timer;
};

/*
 * The heartbeat is a socket to the broker. It first brings the clock facts, which the collector
 * answers with a byte when it is ready; then a byte whenever the watchdog is due. Each half ends
 * when the other's end closes. A failure has been logged.
 */
int collector_run(const struct settings *settings, const struct directory *directory,
		  const struct inheritance *inheritance, int heartbeat);
