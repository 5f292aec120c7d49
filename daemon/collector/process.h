/* A record's life. Those that return int give 0 or a negative errno. */
#pragma once

#include "daemon/collector/process_reader.h"

enum view {
	VIEW_RECENT, /* since the last reset */
	VIEW_LIFETIME,
};

/*
 * Any of these may end a running process, and fold others, so the caller holds a reference to
 * each record that it means to use afterwards.
 */

/* Starts to watch a running process, which may turn out to have ended. */
void process_watch(struct collector *collector, struct record *process);

/* Ends it if nothing can write its segment any more. */
void process_check(struct collector *collector, struct record *process);

/* Takes its last reading. */
void process_end(struct collector *collector, struct record *process);

/* Fills `entry` from any kind of record. A faulty segment ends its process, with a note. */
int process_read(struct collector *collector, struct record *record, enum view view,
		 struct entry *entry);

/* The same, with a part for each thread name where those are known. */
int process_read_by_thread(struct collector *collector, struct record *record, enum view view,
			   struct entry *entry);

/* Starts any kind of record afresh. */
int process_reset(struct collector *collector, struct record *record);

/* Keeps a running process's figures for a daemon that will not get its segment. */
void process_save(struct collector *collector, struct record *process);

/* What to count a segment's error as, or REFUSAL_COUNT if the segment is not to blame. */
enum refusal refusal_for(int error);
