/* What the parts of the broker share. */
#pragma once

#include "common/abi/message.h"
#include "daemon/broker.h"
#include "daemon/broker/discovery.h"
#include "daemon/broker/handover.h"
#include "daemon/broker/liveness.h"
#include "daemon/broker/program.h"

#include "daemon/interrupt_timer.h"

struct broker {
	struct broker_settings settings;
	struct catalogue catalogue;
	struct clock_facts facts;

	/* The rest is opened by broker_prepare(), so that no other process inherits it. */
	sd_event *loop;
	sd_event_source *listener;
	size_t accepted_in_a_row;
	struct background background;
	struct programs programs;
	struct fd_quotas quotas;
	struct handover handover;
	struct liveness liveness;
	struct interrupt_timer interrupt_timer;
	struct sched *sched; /* NULL without BPF */
	int warm_up_fd;
};

/*
 * What has been sent is read before anything later is accepted or given to the collector. So a
 * program that said HELLO and exited is known by the time that anyone asks about it.
 */
enum priority {
	PRIORITY_MESSAGE = SD_EVENT_PRIORITY_NORMAL,
	PRIORITY_FOLLOW_UP,
	PRIORITY_ACCEPT,
};

/* Repeats a self-check that found the PMU taken, if that is due. It never sleeps. */
void broker_check_again(struct broker *broker);

/* Takes over a socket that was just accepted, and sees its exchange through. */
void exchange_begin(struct broker *broker, int fd);

/* Takes over a segment that was found, and a connection that was left for its program; or -1s. */
void exchange_adopt(struct broker *broker, struct ucred peer, int segment_fd, int fd);

/* Keeps a program's connection, and answers what comes on it. False if there is no room. */
bool exchange_listen(struct connection *connection);
