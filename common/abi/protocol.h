/*
 * What a program and the broker say over ipc/socket, a SOCK_SEQPACKET socket: see docs/protocol.md.
 * Layouts are the same for 32-bit and 64-bit programs. A message may gain fields at its end, which
 * a reader that does not know them skips.
 *
 *   HELLO + segment  ->  WELCOME + scheduling slots; the connection then stays, for any ASKs
 *   ASK  ->  CHALLENGE,  PROOF  ->  GRANT + descriptors  (or GRANT at once, with none)
 *   STATUS  ->  FEATURES
 *   CONTROL: the connection passes to the collector
 *
 * A program also keeps a mailbox, an unconnected SOCK_DGRAM socket. A daemon that finds the program
 * by itself borrows that, leaves a CONNECTION in it, and rings the doorbell in the segment.
 */
#pragma once

#include <stdint.h>

#include "common/abi/names.h"

#define RUNTIME_DIR_DEFAULT "/run/cyclestat"
#define SOCKET_PATH "ipc/socket"
#define DEFAULTS_PATH "ipc/defaults"

/* The segment's memfd is named this and then the runtime directory, for the daemon to find. */
#define SEGMENT_FILE_PREFIX "cyclestat:"

/* Each ring changes the doorbell. With this bit, there is no CONNECTION: the program must call. */
#define DOORBELL_CALL 1U

#define PROTOCOL_MAGIC 0x53435943U /* "CYCS" */
#define PROTOCOL_VERSION 2

enum message_type {
	MESSAGE_HELLO = 1,
	MESSAGE_WELCOME,
	MESSAGE_ASK,
	MESSAGE_CHALLENGE,
	MESSAGE_PROOF,
	MESSAGE_GRANT,
	MESSAGE_CONTROL,
	MESSAGE_STATUS,
	MESSAGE_FEATURES,
	MESSAGE_CONNECTION,
};

/* STATUS, CONTROL and CONNECTION are this alone. */
struct message_header {
	uint32_t magic;
	uint16_t version;
	uint16_t type;
};

#define MESSAGE_HEADER(message_type)                                                         \
	{                                                                                    \
		.magic = PROTOCOL_MAGIC, .version = PROTOCOL_VERSION, .type = (message_type) \
	}

struct message_hello {
	struct message_header header;
	uint64_t pid_namespace; /* its inode, or 0; believed only if the sender has exited */
};

/* What the daemon knows of this machine's clocks; 0 where it does not. */
struct clock_facts {
	uint64_t timer_hz; /* of the TSC or CNTVCT */
	uint64_t overhead[CLK_COUNT];
	uint64_t resolution[CLK_COUNT];
};

/* What a thread can have without asking. The file DEFAULTS_PATH holds this too. */
struct daemon_defaults {
	uint8_t clock; /* for `auto`. Unless it is CLK_NONE, anyone may use `cputicks` unasked. */
	uint8_t has_bpf;
	uint8_t reserved[6];
};

/*
 * With a slot owner come the liveness page and the user's slot map, both only to read. The page
 * starts with a robust futex that the broker holds, so the kernel changes it however that ends.
 */
struct message_welcome {
	struct message_header header;
	uint32_t alive; /* that futex's value for as long as the slots are kept */
	uint32_t slot_owner;
	struct daemon_defaults defaults;
	struct clock_facts facts;
};

enum ask_flags {
	ASK_SWITCH_LOG = 1 << 0,
	ASK_SWITCH_LOG_UNLESS_BPF = 1 << 1,
	ASK_NO_TIMER = 1 << 2, /* even `ticks` costs this program a system call */
};

struct message_ask {
	struct message_header header;
	uint32_t tid; /* in the asker's own PID namespace */
	uint8_t flags;
	uint8_t clock; /* CLK_NONE for the daemon's choice; CLK_TICKS needs no counter */
	uint8_t event_count;
	uint8_t reserved;
	uint8_t events[8]; /* into event_types[]; at most EVENTS_MAX */
};

/* CHALLENGE, and the PROOF that echoes it. The kernel adds the credentials. */
struct message_nonce {
	struct message_header header;
	uint8_t nonce[16];
};

/* Kinds of core, each with a PMU of its own. */
#define PMUS_MAX 4
#define GRANT_FDS_MAX (1 + PMUS_MAX * (1 + EVENTS_MAX))

struct granted_counter {
	uint8_t fd_count; /* one for each kind of core; 0 if refused */
	uint8_t by_read;  /* use read(2), with TOTAL_TIME_ENABLED and _RUNNING, not the page */
	uint8_t cause;	  /* why it was refused; for the clock, why not the one asked for */
	uint8_t reserved;
};

/*
 * The descriptors come in this order: the switch log, the clock's counters,
 * then each event's. The switch log is a task-clock event with context_switch, sample_id_all,
 * PERF_SAMPLE_TIME alone and CLOCK_MONOTONIC.
 */
struct message_grant {
	struct message_header header;
	uint8_t clock;
	uint8_t has_switch_log;
	uint8_t reserved[2];
	struct granted_counter cycles;
	struct granted_counter events[EVENTS_MAX];
};

/* What the daemon found when it tried a clock, an event or BPF. */
struct support {
	uint8_t usable;	 /* by a program that asks for it by name */
	uint8_t by_read; /* each reading is a system call */
	uint8_t cause;	 /* why it is not usable, or else why `auto` passes it over */
	uint8_t error;	 /* the errno behind the cause, or 0 */
};

struct clock_info {
	struct support support;
	uint32_t read_ps;    /* what one reading costs, in picoseconds */
	uint32_t overhead;   /* what an empty region reads */
	uint32_t resolution; /* the clock's step */
	uint32_t switch_ns;  /* what it adds to each context switch of a thread that has it */
	uint32_t thread_ns;  /* and to starting such a thread; both are 0 if unknown */
	uint32_t reserved[2];
	uint64_t hz; /* for cycles, only what the self-check happened to see */
};

#define EVENT_TYPES_MAX 32

struct message_features {
	struct message_header header;
	uint8_t default_clock; /* for this asker's programs, where they leave the choice */
	uint8_t set_clock;     /* by the daemon's settings; CLK_NONE for `auto` */
	uint8_t has_timer;     /* if not, ticks are CLOCK_MONOTONIC's nanoseconds */
	uint8_t event_count;
	struct support bpf; /* not usable, with no cause: the settings turn it off */
	struct clock_info clocks[CLK_COUNT];
	struct support events[EVENT_TYPES_MAX]; /* as in event_types[] */
};

_Static_assert(sizeof(struct message_features) == 344, "the protocol is fixed");
_Static_assert(sizeof(struct message_ask) == 24, "the protocol is fixed");
_Static_assert(sizeof(struct message_grant) == 40, "the protocol is fixed");
