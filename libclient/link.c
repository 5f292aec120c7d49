#include "libclient/link.h"

#include <errno.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/saturate.h"
#include "libclient/arena.h"
#include "libclient/checkers.h"
#include "libclient/grant.h"
#include "libclient/hello.h"
#include "libclient/process.h"
#include "libclient/settings.h"

/* A message that is due is looked for ever less often. */
#define POLL_INTERVAL_MIN_NS 250000
#define POLL_INTERVAL_MAX_NS NS_PER_SECOND

#define HELLO_ATTEMPTS 4

union answer {
	struct message_header header;
	struct message_welcome welcome;
	struct message_nonce challenge;
	struct message_grant grant;
};

struct link daemon_link;

static bool expects_message(void)
{
	return daemon_link.awaits_welcome || (daemon_link.connection && !daemon_link.can_ask);
}

static void plan_poll(bool has_just_asked)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (has_just_asked)
		daemon_link.asked_at_ns = now_ns;

	uint64_t interval_ns =
		min_u64(POLL_INTERVAL_MIN_NS + (now_ns - daemon_link.asked_at_ns) / 4,
			POLL_INTERVAL_MAX_NS);

	STORE(daemon_link.poll_at_ns, expects_message() ? now_ns + interval_ns : 0);
}

bool link_is_due(void)
{
	uint64_t poll_at_ns = LOAD(daemon_link.poll_at_ns);

	return LOAD(arena_header()->doorbell) != LOAD(daemon_link.doorbell) ||
	       (poll_at_ns && clock_ns(CLOCK_MONOTONIC) >= poll_at_ns);
}

static enum cause obstacle_of(int error)
{
	if (error == EACCES || error == EPERM)
		return CAUSE_SOCKET_DENIED;
	if (error == EAGAIN)
		return CAUSE_TIMEOUT;
	return error == EMFILE ? CAUSE_LIMIT : CAUSE_NO_DAEMON;
}

/* Takes over a socket on which a WELCOME is due; or, for a negative errno, only hangs up. */
static void set_connection(int fd)
{
	daemon_link.hello_is_lost = fd == -EAGAIN || (fd == -ENOTCONN && !daemon_link.generation);
	kept_fd_close(daemon_link.connection);
	daemon_link.connection = fd < 0 ? NULL : kept_fd_new(fd, false);
	daemon_link.asker = NULL; /* it will ask again */
	daemon_link.awaits_welcome = daemon_link.connection;
	daemon_link.has_daemon |= fd >= 0 || fd == -EAGAIN;
	daemon_link.obstacle = obstacle_of(-fd);
	STORE(daemon_link.can_ask, daemon_link.connection != NULL);
	plan_poll(true);
}

void link_forget(void)
{
	STORE(daemon_link.slot_owner, 0);
	kept_fd_close_all_but(daemon_link.connection, daemon_link.mailbox);
}

void link_start(void)
{
	struct link parents = daemon_link;

	/* The mappings stay, to be replaced in place. */
	daemon_link = (struct link){ .liveness = parents.liveness, .buckets = parents.buckets };
	set_connection(arena.file ? hello_send(settings.timeout_ns) : -ENOENT);
	daemon_link.mailbox = hello_open_mailbox();
	if (daemon_link.has_daemon) {
		daemon_link.defaults = hello_read_defaults();
	} else if (hello_send_through_parent(parents.connection, parents.mailbox,
					     daemon_link.mailbox)) {
		daemon_link.defaults = parents.defaults;
		daemon_link.has_daemon = daemon_link.awaits_welcome = true;
		plan_poll(true);
	}
	kept_fd_close(parents.connection);
	kept_fd_close(parents.mailbox);
}

/* A later daemon's replaces the last in place, since other threads may be reading that. */
static const void *map_in_place(const void *place, size_t size, int fd)
{
	void *mapping =
		mmap((void *)place, size, PROT_READ, MAP_SHARED | (place ? MAP_FIXED : 0), fd, 0);

	if (mapping == MAP_FAILED)
		return NULL;
	checker_ignore_races(mapping, size); /* to a checker, mapping it is a write */
	return mapping;
}

static bool map_slots(const struct attachments *attachments)
{
	if (attachments->fd_count != 2)
		return false;

	const uint32_t *liveness =
		map_in_place(daemon_link.liveness, sizeof(*liveness), attachments->fds[0]);
	const struct sched_bucket *buckets =
		map_in_place(daemon_link.buckets, SCHED_MAP_SIZE, attachments->fds[1]);

	if (liveness && !daemon_link.liveness)
		daemon_link.liveness = liveness;
	if (buckets && !daemon_link.buckets)
		daemon_link.buckets = buckets;
	return liveness && buckets;
}

/* A thread that reads the new map must find afterwards that the generation has moved. */
static void take_welcome(const struct message_welcome *welcome,
			 const struct attachments *attachments)
{
	STORE(daemon_link.slot_owner, 0);
	PUBLISH(daemon_link.generation, daemon_link.generation + 1);
	STORE(daemon_link.alive, welcome->alive);
	STORE(daemon_link.defaults.has_bpf, welcome->defaults.has_bpf);
	daemon_link.defaults.clock = welcome->defaults.clock;
	daemon_link.facts = welcome->facts;
	daemon_link.awaits_welcome = false;
	if (map_slots(attachments))
		PUBLISH(daemon_link.slot_owner, welcome->slot_owner);
}

static void take_grant(const struct message_grant *message, struct attachments *attachments)
{
	if (daemon_link.asker)
		grant_receive(daemon_link.asker, message, attachments);
	daemon_link.asker = NULL;
	STORE(daemon_link.can_ask, true);
}

static void send_request(const void *message, size_t size)
{
	int error = message_send(kept_fd_get(daemon_link.connection), message, size, NULL, 0);

	if (error)
		set_connection(-ENOTCONN);
	plan_poll(true);
}

/* False if there was nothing to take. */
static bool take_message(void)
{
	struct attachments attachments;
	union answer answer = { 0 };
	int fd = kept_fd_get(daemon_link.connection);
	ssize_t size = fd < 0 ? 0 : message_receive(fd, &answer, sizeof(answer), &attachments);

	if (size <= 0) {
		if (size != -EAGAIN && daemon_link.connection)
			set_connection(fd < 0 ? -EBADF : -ENOTCONN);
		return false;
	}
	if (message_is(&answer.header, MESSAGE_WELCOME) && attachments.fds_lost) {
		set_connection(-EMFILE); /* the daemon comes back to a program that hangs up */
	} else if (message_is(&answer.header, MESSAGE_WELCOME)) {
		take_welcome(&answer.welcome, &attachments);
	} else if (message_is(&answer.header, MESSAGE_CHALLENGE)) {
		answer.header.type = MESSAGE_PROOF;
		send_request(&answer.challenge, sizeof(answer.challenge));
	} else if (message_is(&answer.header, MESSAGE_GRANT)) {
		take_grant(&answer.grant, &attachments);
	}
	attachments_close(&attachments);
	daemon_link.timed_out = false;
	return true;
}

static void answer_doorbell(void)
{
	uint32_t doorbell = ACQUIRE(arena_header()->doorbell);
	bool has_rung = doorbell != daemon_link.doorbell;
	int fd = -1;

	STORE(daemon_link.doorbell, doorbell);
	if (has_rung && doorbell & DOORBELL_CALL)
		fd = hello_send_again();
	else if (has_rung || (daemon_link.awaits_welcome && !daemon_link.connection))
		fd = hello_take_mail(daemon_link.mailbox, 0);
	if (fd >= 0) {
		set_connection(fd);
		daemon_link.timed_out = false;
	}
}

static bool poll_connection(void)
{
	bool has_taken = false;

	answer_doorbell();
	while (expects_message() && take_message())
		has_taken = true;
	plan_poll(false);
	return has_taken;
}

/* What a waiting thread is to be woken by must be left to it. */
bool link_poll(void)
{
	return !process->has_waiter && poll_connection();
}

void link_ask(struct grant *grant)
{
	if (!grant || grant->state != GRANT_WANTED || !daemon_link.can_ask)
		return;
	daemon_link.asker = grant;
	STORE(daemon_link.can_ask, false);
	send_request(&grant->ask, sizeof(grant->ask));
}

void link_move_ask(const struct grant *from, struct grant *to)
{
	if (daemon_link.asker == from)
		daemon_link.asker = to;
}

/* False at the deadline, or if there is nothing to sleep on. */
static bool sleep_for_message(uint64_t deadline_ns)
{
	struct pollfd answer = { kept_fd_get(daemon_link.connection ?: daemon_link.mailbox), POLLIN,
				 0 };
	uint64_t left_ns = saturating_sub(deadline_ns, clock_ns(CLOCK_MONOTONIC));
	struct timespec left = { (time_t)(left_ns / NS_PER_SECOND),
				 (long)(left_ns % NS_PER_SECOND) };

	process_unlock();
	bool woken = left_ns && answer.fd >= 0 && ppoll(&answer, 1, &left, NULL) > 0;
	pthread_mutex_lock(&process->lock);
	return woken;
}

static bool is_wanted(const struct grant *grant)
{
	return grant && grant->state == GRANT_WANTED;
}

void link_wait(struct grant *grant)
{
	process_unlock();
	pthread_mutex_lock(&process->wait_lock);
	pthread_mutex_lock(&process->lock);
	process->has_waiter = true;

	uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + settings.timeout_ns;
	int attempts = 0;

	for (link_ask(grant); !daemon_link.timed_out && expects_message(); link_ask(grant)) {
		bool was_woken = sleep_for_message(deadline_ns);
		bool has_answered = poll_connection();

		/* If the daemon died with our HELLO in its hands, systemd's socket will hold
		 * another. */
		if (daemon_link.hello_is_lost && was_woken && attempts++ < HELLO_ATTEMPTS)
			set_connection(hello_send_again());
		if (has_answered) {
			deadline_ns = clock_ns(CLOCK_MONOTONIC) + settings.timeout_ns;
		} else if (!was_woken) {
			daemon_link.timed_out = is_wanted(grant);
			break;
		}
		if (!is_wanted(grant) && !daemon_link.awaits_welcome)
			break;
	}
	process->has_waiter = false;
	pthread_mutex_unlock(&process->wait_lock);
}

/* A connection that the program has closed has brought its HELLO to the daemon all the same. */
static bool needs_last_offer(void)
{
	int fd = kept_fd_get(daemon_link.connection);

	if (daemon_link.generation || LOAD(arena_header()->doorbell) || !arena.file)
		return false;
	if (fd < 0)
		return !daemon_link.has_daemon || daemon_link.hello_is_lost;

	ssize_t size = message_receive_with(fd, &(char){ 0 }, 1, NULL, MSG_PEEK);

	return size == 0 || size == -ECONNRESET;
}

void link_finish(void)
{
	struct critical_section section;

	if (LOAD(daemon_link.generation) || !critical_enter(&section))
		return;
	if (process_lock()) {
		int fd = needs_last_offer() ? hello_send_again() : -1;

		if (fd >= 0)
			set_connection(fd);
		process_unlock();
	}
	critical_leave(&section);
}

struct clock_facts link_clock_facts(void)
{
	struct clock_facts facts = { 0 };
	struct critical_section section;

	if (!critical_enter(&section))
		return facts;
	if (process_lock()) {
		if (link_is_due())
			link_poll();
		if (daemon_link.awaits_welcome && !daemon_link.generation) {
			link_wait(NULL);
			daemon_link.timed_out = daemon_link.awaits_welcome;
		}
		facts = daemon_link.facts;
		process_unlock();
	}
	critical_leave(&section);
	return facts;
}
