/*
 * A client can attach a socket that lingers to any message, and whoever drops the last reference
 * to it then sleeps for as long as the client likes. Only a signal ends that sleep.
 */
#pragma once

#include <systemd/sd-event.h>
#include <time.h>

struct interrupt_timer {
	timer_t timer;
	sd_event_source *stop; /* NULL until opened */
};

/* Gives 0 or a negative errno. */
int interrupt_timer_open(struct interrupt_timer *interrupt_timer, sd_event *loop);
void interrupt_timer_close(struct interrupt_timer *interrupt_timer);

/*
 * Has a harmless signal arrive every few milliseconds, at least until the loop next turns. Call it
 * before reading from or closing anything that came from a client.
 */
void interrupt_timer_start(struct interrupt_timer *interrupt_timer);
