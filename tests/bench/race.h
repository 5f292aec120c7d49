/* Times several ways of doing one thing in interleaved rounds, so that noise hits all alike. */
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define RACE_ROUNDS 31

struct way {
	const char *name;
	void (*run)(long times); /* NULL if this peer is not installed */
	long times;
	double ns[RACE_ROUNDS]; /* for one time */
};

/* Runs each way on one thread, or on two at once. The list ends with a nameless way. */
void race(struct way *ways, int threads);

/* Prints the median time of each way, and its median ratio to the first. */
void print_ways(const char *title, const struct way *ways);

/*
 * Prints the median of the rounds' ratios beside its target. If `base` is not NULL, its time is
 * taken off both ways first.
 */
void print_target(const struct way *way, const struct way *peer, const struct way *base,
		  double at_most);

#ifdef __cplusplus
}
#endif
