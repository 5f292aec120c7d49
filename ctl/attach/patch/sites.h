/* Where a function's entry and exits have room for a jump. */
#pragma once

#include "ctl/attach/patch/survey.h"

enum step_role {
	ROLE_ENTRY = 1 << 0,
	ROLE_EXIT = 1 << 1,
	ROLE_REACHED = 1 << 2, /* other than from the instruction before */
};

struct placed_step {
	struct step step;
	uint8_t roles;
	bool is_dead;  /* padding that nothing reaches */
	uint64_t slot; /* of a jump to the PLT: the pointer that it goes on through */
};

/* Steps that one jump replaces. Only the first can be reached from elsewhere. */
struct window {
	size_t first, end;
	size_t size; /* which may go on into padding */
	/* If they have room for only a short jump: the place nearby that holds the long one. */
	uint64_t relay;
	bool is_donor; /* it has no hook, and is displaced only to make room for a relay */
};

struct sites {
	const struct patch_arch *arch;
	struct placed_step *steps; /* of all the function's parts */
	size_t step_count;
	struct window *windows;
	size_t window_count;
	bool knows_all_targets; /* and not only those near its entry and exits */
	bool loops;		/* it jumps back to its entry */
};

/* These give why the function cannot be patched, or NULL. Clear the sites either way. */
const char *sites_find(const struct survey *survey, const struct unit *function,
		       struct sites *sites);
/* In windows.c. Covers the entry and the exits, and marks the bytes that this takes. */
const char *sites_place_windows(struct survey *survey, struct sites *sites);
void sites_clear(struct sites *sites);
