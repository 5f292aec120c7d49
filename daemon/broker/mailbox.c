#include "daemon/broker/mailbox.h"

#include <dirent.h>
#include <fcntl.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/abi/message.h"
#include "common/abi/segment.h"
#include "daemon/procfs.h"

#ifndef PIDFD_THREAD
#define PIDFD_THREAD O_EXCL /* Linux 6.9 */
#endif

#define STALE_LETTERS_MAX 16

static bool is_datagram_socket(int fd)
{
	int type = 0;

	return !getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){ sizeof(type) }) &&
	       type == SOCK_DGRAM;
}

/*
 * Has the kernel name it, and connects it to itself, so that only its holders can send to it. A
 * path would be looked up among the daemon's files, so the name must be an abstract one.
 */
static bool address_to_itself(int fd, struct sockaddr_un *address, socklen_t *size)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	*size = sizeof(*address);
	(void)!bind(fd, (struct sockaddr *)address, sizeof(address->sun_family));
	return !getsockname(fd, (struct sockaddr *)address, size) &&
	       address->sun_family == AF_UNIX && *size > sizeof(address->sun_family) &&
	       !address->sun_path[0] && !connect(fd, (struct sockaddr *)address, *size);
}

int mailbox_post_connection(int mailbox_fd)
{
	static const struct message_header letter = MESSAGE_HEADER(MESSAGE_CONNECTION);
	struct sockaddr_un address;
	socklen_t size;
	int ends[2];

	if (!is_datagram_socket(mailbox_fd) || !address_to_itself(mailbox_fd, &address, &size) ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0)
		return -1;
	/* An idle program has not read the letters of earlier daemons. */
	for (int i = 0; i < STALE_LETTERS_MAX && recv(mailbox_fd, NULL, 0, MSG_DONTWAIT) >= 0; i++)
		continue;

	int error =
		message_send_to(mailbox_fd, &address, size, &letter, sizeof(letter), &ends[1], 1);

	close(ends[1]);
	if (error)
		close(ends[0]);
	return error ? -1 : ends[0];
}

static int open_pidfd(int tid)
{
	long fd = syscall(SYS_pidfd_open, tid, 0);

	return (int)(fd >= 0 ? fd : syscall(SYS_pidfd_open, tid, PIDFD_THREAD));
}

static int borrow_mailbox(int proc_fd, int tid, const struct segment_header *header,
			  const char *mapping)
{
	int pidfd = open_pidfd(tid);
	int fd = header->mailbox_fd > 0
			 ? (int)syscall(SYS_pidfd_getfd, pidfd, header->mailbox_fd, 0)
			 : -1;
	struct stat mailbox;

	close(pidfd);
	/* If the segment is still mapped, the process has not become a setuid program meanwhile. */
	if (fd >= 0 && (!is_datagram_socket(fd) || fstat(fd, &mailbox) < 0 ||
			mailbox.st_ino != header->mailbox_inode ||
			readlinkat(proc_fd, mapping, &(char){ 0 }, 1) < 0)) {
		close(fd);
		return -1;
	}
	return fd;
}

/* A filter may kill a thread that opens a socket. */
static bool may_call(int proc_fd)
{
	DIR *threads = fdopendir(openat(proc_fd, "task", O_RDONLY | O_CLOEXEC));
	bool may = threads;
	char path[300];

	for (const struct dirent *thread; may && (thread = readdir(threads));) {
		snprintf(path, sizeof(path), "task/%s/status", thread->d_name);
		may = *thread->d_name == '.' || !procfs_lists(proc_fd, path, "Seccomp:", 2);
	}
	if (threads)
		closedir(threads);
	return may;
}

/* Its value is read only now, so that each of two searches that overlap changes it. */
static void ring_doorbell(int segment_fd, bool invites)
{
	const off_t offset = offsetof(struct segment_header, doorbell);
	uint32_t doorbell = 0;

	(void)!pread(segment_fd, &doorbell, sizeof(doorbell), offset);
	doorbell = ((doorbell | DOORBELL_CALL) + 1) | (invites ? DOORBELL_CALL : 0);
	(void)!pwrite(segment_fd, &doorbell, sizeof(doorbell), offset);
}

int mailbox_reach(int proc_fd, int tid, int segment_fd, const char *mapping)
{
	struct segment_header header;

	if (pread(segment_fd, &header, sizeof(header), 0) != sizeof(header) ||
	    header.version != SEGMENT_VERSION)
		return -1;

	int mailbox = borrow_mailbox(proc_fd, tid, &header, mapping);
	int connection = mailbox < 0 ? -1 : mailbox_post_connection(mailbox);

	if (mailbox >= 0)
		close(mailbox);
	ring_doorbell(segment_fd, connection < 0 && may_call(proc_fd));
	return connection;
}
