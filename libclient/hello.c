#include "libclient/hello.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libclient/arena.h"
#include "libclient/settings.h"

static int send_hello(int socket_fd, const int *fds, size_t fd_count)
{
	struct message_hello hello = { .header = MESSAGE_HEADER(MESSAGE_HELLO) };
	struct stat namespace;

	if (stat("/proc/self/ns/pid", &namespace) == 0)
		hello.pid_namespace = namespace.st_ino;
	return message_send(socket_fd, &hello, sizeof(hello), fds, fd_count);
}

struct kept_fd *hello_open_mailbox(void)
{
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct kept_fd *mailbox = fd < 0 ? NULL : kept_fd_new(fd, false);

	kept_fd_describe(mailbox, &arena_header()->mailbox_fd, &arena_header()->mailbox_inode);
	return mailbox;
}

int hello_take_mail(const struct kept_fd *mailbox, int flags)
{
	struct attachments attachments;
	struct message_header header = { 0 };
	int fd = kept_fd_get(mailbox);

	if (fd < 0 || message_receive_with(fd, &header, sizeof(header), &attachments, flags) <= 0)
		return -1;
	if (message_is(&header, MESSAGE_CONNECTION) && attachments.fd_count == 1)
		return attachments.fds[0];
	attachments_close(&attachments);
	return -1;
}

/* The socket's queue is full only if the daemon hangs, or hundreds of programs start at once. */
static int connect_patiently(uint64_t patience_ns)
{
	int fd = message_connect(settings.directory);

	for (uint64_t waited_ns = 0; fd == -EAGAIN && waited_ns < patience_ns;
	     waited_ns += NS_PER_MS) {
		ppoll(NULL, 0, &(struct timespec){ .tv_nsec = (long)NS_PER_MS }, NULL);
		fd = message_connect(settings.directory);
	}
	return fd;
}

int hello_send(uint64_t patience_ns)
{
	int fd = connect_patiently(patience_ns);

	if (fd < 0)
		return fd;

	/* A move may lose other threads' latest samples, so it is made only at exit. */
	if (arena_header()->wall_ns)
		arena_rehome();

	int segment_fd = kept_fd_get(arena.file);
	int error = send_hello(fd, &segment_fd, segment_fd >= 0);

	if (error)
		close(fd);
	return error ? error : fd;
}

/* A seccomp filter may have come since the first HELLO, and may kill a thread that connects. */
int hello_send_again(void)
{
	int mode = prctl(PR_GET_SECCOMP); /* EINVAL if the kernel has no seccomp */

	return mode > 0 || (mode < 0 && errno != EINVAL) ? -EPERM : hello_send(0);
}

bool hello_send_through_parent(const struct kept_fd *parents_connection,
			       const struct kept_fd *parents_mailbox, const struct kept_fd *mailbox)
{
	const int fds[] = { kept_fd_get(arena.file), kept_fd_get(mailbox) };
	int newer = hello_take_mail(parents_mailbox, MSG_PEEK); /* an idle parent leaves it there */
	int fd = newer >= 0 ? newer : kept_fd_get(parents_connection);
	bool sent = fd >= 0 && !send_hello(fd, fds, ARRAY_SIZE(fds));

	if (newer >= 0)
		close(newer);
	return sent;
}

struct daemon_defaults hello_read_defaults(void)
{
	char path[sizeof(settings.directory) + sizeof("/" DEFAULTS_PATH)] = "";
	struct daemon_defaults defaults = { 0 };

	text_append(path, sizeof(path), settings.directory);
	text_append(path, sizeof(path), "/" DEFAULTS_PATH);

	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (fd >= 0) {
		if (read(fd, &defaults, sizeof(defaults)) != sizeof(defaults))
			defaults = (struct daemon_defaults){ 0 };
		close(fd);
	}
	return defaults;
}
