/*
 * What cyclestatctl and the collector say after CONTROL: one request, then frames that end with
 * REPLY_END. docs/control-protocol.md has the bytes.
 */
#pragma once

#include "common/codec/wire.h"

/* Frames are cut into packets of at most this size, wherever they happen to break. */
#define CONTROL_PACKET_SIZE 32768

enum request_type {
	REQUEST_FETCH = 1, /* since the last reset */
	REQUEST_LIFETIME,
	REQUEST_RUN, /* the processes with the tag, which is then forgotten */
	REQUEST_RESET,
	REQUEST_STATUS,
	REQUEST_SUBMIT,
	REQUEST_HISTORY,
};

enum reply_type {
	REPLY_END = 1, /* an errno or 0, and how many entries the request matched */
	REPLY_ENTRY,
	REPLY_STATUS,
	REPLY_PERIOD, /* that the slices after it cover */
	REPLY_SLICE,  /* a period, and what one program recorded in it */
};

/* The field of a REPLY_ENTRY. */
#define REPLY_ENTRY_TAG 1

/* The field of a REPLY_SLICE after its period: bytes, for entries_unpack(). */
#define SLICE_FIGURES_TAG 3

/* More of the same, if they were asked for: entries whose rows have slow calls and nothing else. */
#define SLICE_CALLS_TAG 6

/* Since the epoch. It holds its start, but not its end. */
struct period {
	uint64_t start_ns, end_ns;
};

#define REQUEST_TARGETS_MAX 4096

struct control_request {
	uint32_t type;
	uint64_t run_tag;
	char **targets; /* as in struct query */
	size_t target_count;
	struct entry entry; /* to submit */
	bool one_off; /* whether LIFETIME is for the jobs of `run` and `attach`, or for the rest */
	bool by_thread;	      /* whether processes come with a part for each thread name */
	struct period period; /* of HISTORY */
	bool slow_calls;      /* whether rows and slices come with theirs */
};

/* Only append. */
enum refusal {
	REFUSED_UNSEALED,
	REFUSED_MALFORMED,
	REFUSED_VERSION,
	REFUSED_PROCESSES,
	REFUSED_MEMORY,
	REFUSED_TOTALS,
	REFUSED_CONNECTIONS,
	REFUSED_FILES,
	REFUSED_OLD_LIBRARY,
	REFUSED_HISTORY,
	REFUSAL_COUNT,
};

/* Each reads well after a number. */
extern const char *const refusal_texts[REFUSAL_COUNT];

/* The counts cover what the caller may see. Refusals are since the daemon started. */
struct daemon_status {
	uint64_t running;
	uint64_t exited;   /* that are still kept apart */
	uint64_t programs; /* that have a total of earlier processes */
	uint64_t refused[REFUSAL_COUNT];
	uint64_t user_processes_max;
	uint64_t user_programs_max;
	uint64_t exited_max;
};

/* The body, without the type. */
void wire_request(struct wire *wire, struct control_request *request);
void wire_status(struct wire *wire, struct daemon_status *status);

/* Fields 1 and 2. */
void wire_period(struct wire *wire, struct period *period);

/* Appends entries that were packed one by one, and put end to end. 0 or a negative errno. */
int entries_unpack(struct snapshot *snapshot, const uint8_t *bytes, size_t size);

/* The body of REPLY_END. Gives the error that it carries, or else the wire's. */
int wire_outcome(struct wire *wire, int error, uint64_t *matched);

/* Frees a request that was read. */
void request_clear(struct control_request *request);
