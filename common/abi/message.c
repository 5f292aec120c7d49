#include "common/abi/message.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

union control_buffer {
	struct cmsghdr aligned;
	char bytes[CMSG_SPACE(GRANT_FDS_MAX * sizeof(int)) + CMSG_SPACE(sizeof(struct ucred))];
};

const char *runtime_dir(void)
{
	const char *directory = secure_getenv("CYCLESTAT_DIR");

	return directory && *directory ? directory : RUNTIME_DIR_DEFAULT;
}

int message_connect(const char *directory)
{
	static const char suffix[] = "/" SOCKET_PATH;
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	size_t length = strlen(directory);

	if (length + sizeof(suffix) > sizeof(address.sun_path))
		return -ENAMETOOLONG;
	memcpy(mempcpy(address.sun_path, directory, length), suffix, sizeof(suffix));

	/* A tenth of the cost of finding out from a socket. */
	if (stat(address.sun_path, &(struct stat){ 0 }) < 0 && errno == ENOENT)
		return -ENOENT;

	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0)
		return -errno;
	if (connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0) {
		int error = errno;

		close(fd);
		return -error;
	}
	return fd;
}

int message_send_to(int socket_fd, const void *address, socklen_t address_size, const void *message,
		    size_t size, const int *fds, size_t fd_count)
{
	union control_buffer control = { .bytes = { 0 } };
	struct iovec data = { .iov_base = (void *)message, .iov_len = size };
	struct msghdr header = { .msg_name = (void *)address,
				 .msg_namelen = address_size,
				 .msg_iov = &data,
				 .msg_iovlen = 1 };

	if (fd_count > GRANT_FDS_MAX)
		return -E2BIG;
	if (fd_count) {
		header.msg_control = &control;
		header.msg_controllen = (socklen_t)CMSG_SPACE(fd_count * sizeof(int));
		control.aligned.cmsg_level = SOL_SOCKET;
		control.aligned.cmsg_type = SCM_RIGHTS;
		control.aligned.cmsg_len = (socklen_t)CMSG_LEN(fd_count * sizeof(int));
		memcpy(control.bytes + CMSG_LEN(0), fds, fd_count * sizeof(int));
	}
	return sendmsg(socket_fd, &header, MSG_NOSIGNAL | (address ? MSG_DONTWAIT : 0)) < 0 ? -errno
											    : 0;
}

int message_send(int socket_fd, const void *message, size_t size, const int *fds, size_t fd_count)
{
	return message_send_to(socket_fd, NULL, 0, message, size, fds, fd_count);
}

static void take_fds(struct attachments *attachments, const struct cmsghdr *part)
{
	size_t count = (part->cmsg_len - CMSG_LEN(0)) / sizeof(int);

	for (size_t i = 0; i < count; i++) {
		int fd;

		memcpy(&fd, CMSG_DATA(part) + i * sizeof(int), sizeof(int));
		if (attachments->fd_count < GRANT_FDS_MAX) {
			attachments->fds[attachments->fd_count++] = fd;
		} else {
			attachments->fds_lost = true;
			close(fd);
		}
	}
}

ssize_t message_receive_with(int socket_fd, void *message, size_t size,
			     struct attachments *attachments, int flags)
{
	union control_buffer control;
	struct iovec data = { .iov_base = message, .iov_len = size };
	struct msghdr header = {
		.msg_iov = &data,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = attachments ? sizeof(control) : 0,
	};
	ssize_t received = recvmsg(socket_fd, &header, MSG_CMSG_CLOEXEC | flags);

	if (!attachments)
		return received < 0 ? -errno : received;

	*attachments = (struct attachments){ .fds_lost = header.msg_flags & MSG_CTRUNC };
	if (received < 0)
		return -errno;
	for (struct cmsghdr *part = CMSG_FIRSTHDR(&header); part;
	     part = CMSG_NXTHDR(&header, part)) {
		if (part->cmsg_level == SOL_SOCKET && part->cmsg_type == SCM_RIGHTS)
			take_fds(attachments, part);
		else if (part->cmsg_level == SOL_SOCKET && part->cmsg_type == SCM_CREDENTIALS)
			memcpy(&attachments->sender, CMSG_DATA(part), sizeof(struct ucred));
	}
	if (!received)
		attachments_close(attachments);
	return received;
}

ssize_t message_receive(int socket_fd, void *message, size_t size, struct attachments *attachments)
{
	return message_receive_with(socket_fd, message, size, attachments, 0);
}

struct message_grant grant_refusal(enum cause cause)
{
	struct message_grant grant = {
		.header = MESSAGE_HEADER(MESSAGE_GRANT),
		.clock = CLK_TICKS,
		.cycles.cause = (uint8_t)cause,
	};

	for (size_t i = 0; i < EVENTS_MAX; i++)
		grant.events[i].cause = (uint8_t)cause;
	return grant;
}

bool message_is(const struct message_header *header, enum message_type type)
{
	/*
	 * A HELLO of any version reaches the collector, which reports the old ones.
	 */
	return header->magic == PROTOCOL_MAGIC && header->type == type &&
	       (header->version == PROTOCOL_VERSION || type == MESSAGE_HELLO);
}

void attachments_close(struct attachments *attachments)
{
	while (attachments->fd_count)
		close(attachments->fds[--attachments->fd_count]);
}
