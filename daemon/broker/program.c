#include "daemon/broker/program.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/saturate.h"
#include "common/clock/timer.h"
#include "daemon/broker/state.h"

/* Most programs that hang up are exiting, and are gone by then. */
#define REVIEW_DELAY_US 100000
/*
 * One that has no descriptors to spare hangs up again and again, so each delay is twice the last.
 */
#define REVIEW_DOUBLINGS_MAX 7

/* Programs that found no room are looked for again, ever less often while there is none. */
#define READMISSION_DELAY_MIN_US 1000000
#define READMISSION_DELAY_MAX_US 64000000

#define CHAIN(programs, pid) (&(programs)->by_pid[(size_t)(pid) % ARRAY_SIZE((programs)->by_pid)])

void programs_init(struct programs *programs)
{
	TAILQ_INIT(&programs->unwelcomed);
}

static struct program *find(const struct programs *programs, pid_t pid)
{
	struct program *program = LIST_FIRST(CHAIN(programs, pid));

	while (program && program->pid != pid)
		program = LIST_NEXT(program, link);
	return program;
}

bool programs_have(const struct programs *programs, pid_t pid)
{
	const struct program *program = find(programs, pid);

	return program && program->connections;
}

static void release_slots(struct program *program)
{
	if (program->slots.owner)
		sched_release(program->broker->sched, program->pid, program->slots);
	program->slots = (struct sched_grant){ 0 };
}

/* It is freed with its last connection, which its children may keep open. */
static void unlist(struct program *program)
{
	release_slots(program);
	LIST_REMOVE(program, link);
	program->exit_watch = sd_event_source_disable_unref(program->exit_watch);
	sd_event_source_disable_unref(program->review);
	if (!program->connections)
		free(program);
}

void programs_clear(struct programs *programs)
{
	sd_event_source_disable_unref(programs->readmission);
	for (size_t i = 0; i < ARRAY_SIZE(programs->by_pid); i++) {
		for (struct program *next, *program = LIST_FIRST(&programs->by_pid[i]); program;
		     program = next) {
			next = LIST_NEXT(program, link);
			unlist(program);
		}
	}
}

static int on_program_exit(sd_event_source *source, int fd, uint32_t events, void *program)
{
	(void)source, (void)fd, (void)events;
	unlist(program);
	return 0;
}

static bool has_execed(const struct program *program)
{
	return program->slots.owner && !sched_is_following(program->broker->sched, program->pid);
}

/* It has closed its descriptors, perhaps with our WELCOME unread; or it has exec'd. */
static int on_review(sd_event_source *source, uint64_t now, void *userdata)
{
	struct program *program = userdata;

	(void)source, (void)now;
	if (program->connections)
		return 0;
	discover_process(program->broker, program->pid);
	if (!program->slots.owner || has_execed(program))
		unlist(program);
	return 0;
}

static void review_soon(struct program *program)
{
	uint64_t delay_us = (uint64_t)REVIEW_DELAY_US << program->review_doublings;

	program->review_doublings += program->review_doublings < REVIEW_DOUBLINGS_MAX;
	program->review = sd_event_source_disable_unref(program->review);
	sd_event_add_time_relative(program->broker->loop, &program->review, CLOCK_MONOTONIC,
				   delay_us, delay_us / 10, on_review, program);
}

static int on_readmission(sd_event_source *source, uint64_t now, void *userdata)
{
	struct broker *broker = userdata;

	broker->programs.readmission = sd_event_source_disable_unref(source);
	broker->programs.readmitted_at_us = now;
	discover_all(broker);
	return 0;
}

static void readmit_later(struct broker *broker)
{
	struct programs *programs = &broker->programs;
	uint64_t *delay_us = &programs->readmission_delay_us;

	if (programs->readmission)
		return;
	if (clock_ns(CLOCK_MONOTONIC) / 1000 - programs->readmitted_at_us > *delay_us)
		*delay_us = READMISSION_DELAY_MIN_US;
	else
		*delay_us = min_u64(2 * *delay_us, READMISSION_DELAY_MAX_US);
	sd_event_add_time_relative(broker->loop, &programs->readmission, CLOCK_MONOTONIC, *delay_us,
				   0, on_readmission, broker);
}

void program_forget_connection(struct connection *connection)
{
	struct program *program = connection->program;

	if (connection->awaits_welcome)
		TAILQ_REMOVE(&connection->broker->programs.unwelcomed, connection,
			     among_unwelcomed);
	if (!program || --program->connections)
		return;
	if (program->exit_watch)
		review_soon(program);
	else
		free(program);
}

static bool has_events(int fd, short events)
{
	return poll(&(struct pollfd){ fd, events, 0 }, 1, 0) == 1;
}

static struct program *add(struct broker *broker, struct ucred peer)
{
	int pidfd = (int)syscall(SYS_pidfd_open, peer.pid, 0);
	struct program *program = pidfd < 0 ? NULL : malloc(sizeof(*program));

	if (program)
		*program = (struct program){ .broker = broker, .pid = peer.pid, .uid = peer.uid };
	if (!program || sd_event_add_io(broker->loop, &program->exit_watch, pidfd, EPOLLIN,
					on_program_exit, program) < 0) {
		free(program);
		if (pidfd >= 0)
			close(pidfd);
		return NULL;
	}
	sd_event_source_set_io_fd_own(program->exit_watch, true);
	LIST_INSERT_HEAD(CHAIN(&broker->programs, peer.pid), program, link);
	return program;
}

/* NULL if it has exited, or is outside the daemon's PID namespace. */
static struct program *find_or_add(struct broker *broker, struct ucred peer)
{
	struct program *program = find(&broker->programs, peer.pid);

	if (program && has_events(sd_event_source_get_io_fd(program->exit_watch), POLLIN)) {
		unlist(program); /* its PID is another's now */
		program = NULL;
	}
	if (program && has_execed(program))
		release_slots(program);
	return program ? program : add(broker, peer);
}

/* False while BPF is not ready. */
static bool follow(struct connection *connection)
{
	struct program *program = connection->program;
	struct sched *sched = connection->broker->sched;
	struct asker process = { connection->asker.peer, connection->asker.peer.pid };

	if (!program || !program->exit_watch || program->slots.owner || !sched ||
	    !connection_is_allowed(connection))
		return true;

	int error = sched_prepare(sched, process.peer.uid);

	if (!error) {
		program->uid = process.peer.uid;
		program->slots = sched_follow(sched, program->pid, program->uid);
		/* Checked afterwards: BPF itself lets go of a process that execs from now on. */
		if (!asker_may_be_followed(&process))
			release_slots(program);
	}
	return error != -EINPROGRESS;
}

static void send_welcome(struct connection *connection)
{
	const struct broker *broker = connection->broker;
	struct sched_grant slots =
		connection->program ? connection->program->slots : (struct sched_grant){ 0 };
	const int fds[] = { broker->liveness.fd, slots.map_fd };
	struct message_welcome welcome = {
		.header = MESSAGE_HEADER(MESSAGE_WELCOME),
		.alive = broker->liveness.alive,
		.slot_owner = slots.owner,
		.defaults = broker_defaults(broker, connection_is_allowed(connection)),
		.facts = broker->facts,
	};

	welcome.defaults.has_bpf = slots.owner != 0;
	connection->has_slots = slots.owner;
	message_send(connection->fd, &welcome, sizeof(welcome), fds,
		     slots.owner ? ARRAY_SIZE(fds) : 0);
}

void program_welcome(struct connection *connection)
{
	struct broker *broker = connection->broker;

	if (!exchange_listen(connection)) {
		readmit_later(broker);
		connection_free(connection);
		return;
	}
	connection->program = find_or_add(broker, connection->asker.peer);
	if (connection->program)
		connection->program->connections++;
	/* One that has hung up may have left a child's HELLO to read, but needs nothing itself. */
	if (has_events(connection->fd, POLLRDHUP))
		return;
	if (follow(connection)) {
		send_welcome(connection);
	} else {
		connection->awaits_welcome = true;
		TAILQ_INSERT_TAIL(&broker->programs.unwelcomed, connection, among_unwelcomed);
	}
}

void programs_welcome_waiting(void *broker)
{
	struct programs *programs = &((struct broker *)broker)->programs;

	for (struct connection *next, *connection = TAILQ_FIRST(&programs->unwelcomed); connection;
	     connection = next) {
		next = TAILQ_NEXT(connection, among_unwelcomed);
		if (follow(connection)) {
			TAILQ_REMOVE(&programs->unwelcomed, connection, among_unwelcomed);
			connection->awaits_welcome = false;
			send_welcome(connection);
		}
	}
}
