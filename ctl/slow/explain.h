/* Sets a slow call beside a usual one, and finds the scope that made it slow. */
#pragma once

#include "ctl/slow/usual.h"

/* What goes with one of the paths below. */
struct call_part {
	uint32_t first_child, next_sibling; /* in the order of entry; NO_PATH for none */
	uint32_t depth;
	uint32_t kept;	     /* how many of its calls are in the tree */
	uint32_t longest;    /* the longest of its scopes in the tree; NO_PATH if none was kept */
	const char *syscall; /* that of the scope that slept longest; may be NULL */
	uint32_t open_until; /* its latest outermost call holds the scopes before this one */
	double reentered_ns; /* of its time, that in recursive calls of the paths above it */
	struct usual_place place;
	double usual_count;	  /* for as many calls of its parent; negative if unknown */
	struct usual_times usual; /* of one call */
};

struct explanation {
	struct call_tree tree;
	struct paths paths;	 /* see call_tree_fold() */
	struct call_part *parts; /* one for each path */
	uint32_t *places;	 /* for each scope of the tree, its path and part */
	uint32_t culprit;	 /* a path and part */
	char *verdict;		 /* not escaped: "db: 50.1ms asleep in futex, usually 10.0us" */
};

/*
 * Overwrites the explanation, which borrows from the call, and must be cleared even after a
 * failure. 0, -EBADMSG or -ENOMEM.
 */
int explain_call(struct explanation *explanation, const struct usual_call *usual,
		 const struct slow_call *call);
void explanation_clear(struct explanation *explanation);

/* What that part usually takes for as many calls of its parent; negative if unknown. */
double explanation_usual_ns(const struct explanation *explanation, uint32_t index);

/* Of that part's scopes; 0 if none was kept. */
static inline uint64_t explanation_longest_ns(const struct explanation *explanation, uint32_t part)
{
	uint32_t longest = explanation->parts[part].longest;

	return longest == NO_PATH ? 0 : explanation->tree.scopes[longest].elapsed_ns;
}
