#include "libclient/link.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "libclient/arena.h"
#include "libclient/kept_fd.h"
#include "libclient/process.h"
#include "libclient/settings.h"
#include "libclient/thread.h"

#define LIVENESS_SIZE (LIVENESS_FACTS_OFFSET + sizeof(struct clock_facts))

/* `alive` is never this while the link is down. */
static const uint32_t no_liveness = UINT32_MAX;

struct link daemon_link = { .liveness = &no_liveness };

/* Each daemon's liveness page replaces the last in place, since other threads may be reading it. */
static void *liveness_page;

void link_reset(void)
{
	daemon_link = (struct link){ .liveness = &no_liveness, .tried_at = (long)time(NULL) };
}

static void set_down(void)
{
	PUBLISH(daemon_link.liveness, &no_liveness);
}

uint64_t link_deadline(void)
{
	return clock_ns(CLOCK_MONOTONIC) + settings.timeout_ns;
}

ssize_t link_receive(int fd, void *message, size_t size, struct attachments *attachments,
		     uint64_t deadline_ns)
{
	struct pollfd answer = { .fd = fd, .events = POLLIN };
	uint64_t left_ns;

	while ((left_ns = saturating_sub(deadline_ns, clock_ns(CLOCK_MONOTONIC)))) {
		struct timespec left = { (time_t)(left_ns / NS_PER_SECOND),
					 (long)(left_ns % NS_PER_SECOND) };

		if (ppoll(&answer, 1, &left, NULL) >= 0 || errno != EINTR)
			break;
	}

	ssize_t received = message_receive(fd, message, size, attachments);

	return received == -EAGAIN ? -ETIMEDOUT : received;
}

static bool map_liveness(int fd, uint32_t alive)
{
	int flags = MAP_SHARED | (liveness_page ? MAP_FIXED : 0);
	void *page = mmap(liveness_page, LIVENESS_SIZE, PROT_READ, flags, fd, 0);

	if (page == MAP_FAILED)
		return false;
	liveness_page = page;
	/* Whoever sees the link up must also see that this is another daemon. */
	STORE(daemon_link.generation, daemon_link.generation + 1);
	STORE(daemon_link.alive, alive);
	PUBLISH(daemon_link.liveness, page);
	return true;
}

/* Other threads may lose samples to a move, which at exit is better than losing them all. */
static int segment_fd(void)
{
	if (process->live_threads == thread_is_live(current_thread) || arena_header()->wall_ns)
		arena_rehome();
	return kept_fd_get(arena.file);
}

/* A send that fails leaves a connection that reads as hung up, like any other that is. */
static void send_hello(void)
{
	static const struct message_header hello = MESSAGE_HEADER(MESSAGE_HELLO);
	int socket_fd = message_connect(settings.directory);

	if (socket_fd < 0)
		return;

	int fd = segment_fd();
	int error = fd < 0 ? -EBADF : message_send(socket_fd, &hello, sizeof(hello), &fd, 1);

	if (error && error != -EPIPE && error != -ECONNRESET)
		close(socket_fd);
	else
		daemon_link.pending = kept_fd_new(socket_fd, false);
}

/* False if the connection ended with no WELCOME. */
static bool receive_welcome(uint64_t deadline_ns)
{
	struct attachments attachments = { 0 };
	struct message_welcome welcome;
	int fd = kept_fd_get(daemon_link.pending);
	ssize_t size = 0;

	if (fd >= 0)
		size = link_receive(fd, &welcome, sizeof(welcome), &attachments, deadline_ns);
	if (size == -ETIMEDOUT) {
		daemon_link.timed_out |= deadline_ns != 0;
		return true;
	}
	if (size == sizeof(welcome) && message_is(&welcome.header, MESSAGE_WELCOME) &&
	    attachments.fd_count == 1 && map_liveness(attachments.fds[0], welcome.alive))
		daemon_link.timed_out = false;
	attachments_close(&attachments);
	kept_fd_close(daemon_link.pending);
	daemon_link.pending = NULL;
	return size > 0;
}

/* If the daemon died with our HELLO in its hands, systemd's socket will hold another. */
void link_await(uint64_t deadline_ns)
{
	if (daemon_link.pending && !receive_welcome(daemon_link.timed_out ? 0 : deadline_ns))
		send_hello();
}

void link_offer(void)
{
	link_await(0);
	if (link_is_up() || daemon_link.pending)
		return;
	set_down();
	send_hello();
}

/* The next offer's WELCOME will show that the daemon answers again. */
void link_time_out(void)
{
	link_await(0);
	set_down();
	daemon_link.timed_out = true;
}

enum cause link_obstacle(void)
{
	if (!link_is_up() && !daemon_link.pending)
		return CAUSE_NO_DAEMON;
	return daemon_link.timed_out ? CAUSE_TIMEOUT : CAUSE_NONE;
}

OUT_OF_LINE void link_retry(long now)
{
	struct critical_section section;

	if (__atomic_exchange_n(&daemon_link.tried_at, now, __ATOMIC_RELAXED) == now ||
	    !critical_enter(&section))
		return;
	if (process_lock()) {
		link_offer();
		link_await(link_deadline());
		process_unlock();
	}
	critical_leave(&section);
}

struct clock_facts link_clock_facts(void)
{
	const uint32_t *liveness = ACQUIRE(daemon_link.liveness);
	struct clock_facts facts = { 0 };

	if (liveness != &no_liveness)
		memcpy(&facts, (const char *)liveness + LIVENESS_FACTS_OFFSET, sizeof(facts));
	return facts;
}
