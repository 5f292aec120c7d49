/* The running programs that have said HELLO: welcoming them, and following them with BPF. */
#pragma once

#include "daemon/broker/connection.h"
#include "daemon/broker/sched.h"

struct program {
	struct broker *broker;
	pid_t pid;
	uid_t uid;
	struct sched_grant slots;
	size_t connections; /* one for each copy of the library */
	sd_event_source *exit_watch, *review;
	unsigned review_doublings;
	LIST_ENTRY(program) link;
};

struct programs {
	LIST_HEAD(, program) by_pid[1024];
	TAILQ_HEAD(, connection) unwelcomed; /* until BPF is ready for them */
	sd_event_source *readmission;	     /* of those that there were no descriptors for */
	uint64_t readmitted_at_us, readmission_delay_us;
};

void programs_init(struct programs *programs);
void programs_clear(struct programs *programs);

/* Whether that process has a connection. */
bool programs_have(const struct programs *programs, pid_t pid);

/* Takes over a connection whose segment is on its way to the collector. */
void program_welcome(struct connection *connection);

/* Welcomes those that BPF was not ready for. */
void programs_welcome_waiting(void *broker);

/* Call it as a connection is freed. */
void program_forget_connection(struct connection *connection);
