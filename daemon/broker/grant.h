/* Deciding what a thread gets, and opening it. */
#pragma once

#include "common/clock/counters.h"
#include "daemon/broker/asker.h"

/* What this machine can count. */
struct catalogue {
	struct message_features features; /* its events are tried when first wanted */
	struct counter_recipe recipes[EVENT_TYPES_MAX];
	size_t cycles_event;
	uint64_t check_at_ns; /* the earliest that the self-check may run again */
};

/* A grant that has been opened, and waits for the asker's proof. */
struct offer {
	struct message_nonce challenge;
	struct message_grant grant;
	int fds[GRANT_FDS_MAX];
	size_t fd_count;
};

/* Runs the self-check. `set_clock` is for programs that leave the choice. */
void catalogue_init(struct catalogue *catalogue, enum clock_id set_clock);

/* Tries a PMU that was taken again, at most once a second. Says whether it did. */
bool catalogue_check_again(struct catalogue *catalogue);

/* Says whether BPF could be loaded: 0 or a negative errno. With it, `cputicks` needs no event. */
void catalogue_set_bpf(struct catalogue *catalogue, int error);

/* What an asker may have who is, or is not, allowed counters. */
struct message_features catalogue_features(struct catalogue *catalogue, bool allowed);

bool ask_is_valid(const struct message_ask *ask);

/* Opens, for the thread `tid`, whatever it can of what was asked for. */
void offer_open(struct offer *offer, const struct catalogue *catalogue,
		const struct message_ask *ask, pid_t tid);
void offer_close(struct offer *offer);
