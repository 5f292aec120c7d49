/* One frame of the journal. */
#pragma once

#include "daemon/collector/record.h"

enum change_type {
	CHANGE_BEGIN = 1, /* the first frame; the journal's version comes before its fields */
	CHANGE_PUT,
	CHANGE_FOLD,
	CHANGE_FORGET_RUN,
	CHANGE_IDLE,   /* a process was cut, and had nothing new */
	CHANGE_SERIES, /* a series, or one of its slices */
};

/* Each type uses some of the members. */
struct journal_change {
	uint32_t type;
	uint64_t timer_hz, last_serial, history_began_ns;
	struct record *record;
	struct slice *slice; /* for the history of its program; may be NULL */
	uint32_t pid;
	uint64_t key, cut_until_ns;
	bool recent;
	uint64_t run_tag;
	uid_t uid;
};

/* Reads the body of a change as 0.1.0 wrote it, and packs its figures in today's form. */
void journal_v1_read(struct wire *wire, struct journal_change *change);
