/* What the parts of the broker share. */
#pragma once

#include "daemon/broker.h"
#include "daemon/broker/handover.h"
#include "daemon/broker/liveness.h"
#include "daemon/broker/sched.h"
#include "daemon/interrupt_timer.h"

struct broker {
	struct broker_settings settings;
	struct catalogue catalogue;
	struct clock_facts facts;

	/* The rest is opened by broker_serve(), so that no other process inherits it. */
	sd_event *loop;
	sd_event_source *listener;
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

/* Takes over a socket that was just accepted, and sees its exchange through. */
void exchange_begin(struct broker *broker, int fd);
