/*
 * What `cyclestatctl attach` and the patcher share: see docs/attach.md. The two are built together,
 * so nothing here is stable.
 */
#pragma once

#include <errno.h>
#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

/* Its value is "UID SECRET ADDRESS": the tool's user, and its socket in the abstract namespace. */
#define PATCH_VARIABLE "CYCLESTAT_PATCH"
#define PATCH_SECRET_LENGTH 32
#define PATCH_ADDRESS_LENGTH 26
#define PATCH_ADDRESS_SIZE (sizeof(sa_family_t) + 1 + PATCH_ADDRESS_LENGTH)
#define PATCH_FUNCTIONS_MAX (1U << 20)
#define PATCH_SITE_SIZE_MAX 28
/* On x86. */
#define PATCH_JUMP_SIZE 5
#define PATCH_SHORT_JUMP_SIZE 2

/*
 * On a connection of its own, a process sends one of these for each file that it has loaded, with
 * the file, and then one with an empty path. The tool answers with the board, and then with a plan
 * for each file in turn. An answer is one byte, with a memfd unless there is nothing to patch.
 */
struct patch_request {
	char secret[PATCH_SECRET_LENGTH];
	char path[1024];
};

/* Gives false after `timeout_ms`. The patcher sets no limit, as a plan may take seconds. */
static inline bool await_peer(int socket_fd, short event, int timeout_ms)
{
	struct pollfd peer = { .fd = socket_fd, .events = event };
	int count;

	while ((count = poll(&peer, 1, timeout_ms)) < 0 && errno == EINTR)
		continue;
	return count > 0;
}

enum patch_flag {
	PATCH_IS_PINNED = 1 << 0, /* the budget must leave it on */
	PATCH_LOOPS = 1 << 1,	  /* it jumps back to its own entry */
	PATCH_IS_SILENT = 1 << 2, /* not timed: it only shows where tail calls to it return */
	PATCH_IS_LOADER = 1 << 3, /* not timed: the loader calls it when libraries come and go */
};

/* Addresses are the linker's. */
struct patch_function {
	uint64_t address;
	uint64_t size;
	uint32_t name; /* as an offset in the plan */
	uint32_t flags;
	uint32_t first_site, end_site; /* its own are among these */
};

/*
 * Whole instructions that a jump to a trampoline replaces. Where they are too few, a short jump
 * leads to a relay: another site, in padding or in what a further one has displaced.
 */
struct patch_site {
	uint64_t address;
	uint32_t trampoline; /* as an offset in the code */
	uint32_t function;   /* as an index in the plan */
	uint8_t size;
	bool stays; /* once it is made, as a thread may be about to use the relay */
	int8_t relay_distance;
	uint8_t original[PATCH_SITE_SIZE_MAX];
};

/* A trampoline passes a hook its function's id, and the code begins with the hooks' addresses. */
enum patch_hook {
	HOOK_ENTER,
	HOOK_RETURN,
	HOOK_JUMP, /* which also gets the jump's target */
	HOOK_COUNT,
};

struct patch_section {
	uint32_t offset, count;
};

/* The start of a file's plan. */
struct patch_plan {
	uint32_t first_id;		/* its functions have this and the following ones */
	struct patch_section functions; /* ordered by address */
	struct patch_section sites;	/* likewise */
	/* The code's words that hold distances to the file, as from the file's address 0. */
	struct patch_section fixups;
	struct patch_section code;
};

struct patch_outcome {
	uint64_t too_deep;
	uint64_t reentered; /* calls from a signal handler that interrupted a hook */
	uint64_t cut_off;   /* calls that were open when it was patched out */
	uint32_t is_off;    /* the budget has patched it out, in some process */
	uint32_t ends_at_jump;
};

enum patch_mishap {
	MISHAP_NO_CODE = 1 << 0,   /* a file's code could not be replaced */
	MISHAP_CHANGED = 1 << 1,   /* code in memory differed from its file */
	MISHAP_SANDBOXED = 1 << 2, /* a process confined itself, which ends its timing */
};

/* Memory that the tool and all of the command's processes share. Times are in timer ticks. */
struct patch_board {
	uint64_t hz;
	uint32_t budget_ppm; /* of the threads' time on the CPU; 0 for no limit */
	uint32_t has_stopped;
	uint32_t mishaps;
	uint64_t first_allowance;    /* what may be spent whatever the credit */
	_Alignas(64) int64_t credit; /* apart from what every hook reads */
	uint64_t spent;		     /* on timing calls */
	uint64_t set_up;	     /* waiting for plans, and putting them in */
	struct patch_outcome outcomes[PATCH_FUNCTIONS_MAX];
};
