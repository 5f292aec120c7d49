#include "daemon/fd_store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "daemon/log.h"

static const char *const link_names[] = { "link-broker", "link-collector" };

bool fd_store_exists(void)
{
	return getenv("NOTIFY_SOCKET");
}

static void store(const char *name, int fd)
{
	char message[64];

	snprintf(message, sizeof(message), "FDSTORE=1\nFDPOLL=0\nFDNAME=%s", name);
	sd_pid_notify_with_fds(0, false, message, &fd, 1);
}

void fd_store_add(uint64_t serial, int fd)
{
	char name[16];

	snprintf(name, sizeof(name), "%x", (unsigned)serial & SERIAL_MASK);
	store(name, fd);
}

void fd_store_remove(uint64_t serial)
{
	sd_notifyf(false, "FDSTOREREMOVE=1\nFDNAME=%x", (unsigned)serial & SERIAL_MASK);
}

static void sort_out(struct inheritance *inheritance, const char *name, int fd)
{
	char *end = NULL;
	uint32_t serial = (uint32_t)strtoul(name, &end, 16);

	if (sd_is_socket(fd, AF_UNIX, SOCK_SEQPACKET, 1) > 0 && inheritance->listener < 0)
		inheritance->listener = fd;
	else if (!strcmp(name, link_names[0]))
		inheritance->link[0] = fd;
	else if (!strcmp(name, link_names[1]))
		inheritance->link[1] = fd;
	else if (!*end)
		inheritance->segments[inheritance->segment_count++] =
			(struct stored_segment){ serial, fd };
	else
		close(fd);
}

static int make_link(int link[2])
{
	for (size_t i = 0; i < 2; i++) {
		if (link[i] >= 0) {
			sd_notifyf(false, "FDSTOREREMOVE=1\nFDNAME=%s", link_names[i]);
			close(link[i]);
		}
	}
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, link) < 0)
		return log_error(-errno, "cannot make a socket pair");
	for (size_t i = 0; i < 2; i++)
		store(link_names[i], link[i]);
	return 0;
}

int fd_store_inherit(struct inheritance *inheritance)
{
	char **names = NULL;
	int count = sd_listen_fds_with_names(true, &names);

	*inheritance = (struct inheritance){ .listener = -1, .link = { -1, -1 } };
	if (count < 0)
		return log_error(count, "cannot take the descriptors that systemd passed");
	inheritance->segments = calloc((size_t)count + 1, sizeof(*inheritance->segments));
	for (int i = 0; i < count; i++) {
		if (inheritance->segments)
			sort_out(inheritance, names[i], SD_LISTEN_FDS_START + i);
		free(names[i]);
	}
	free((void *)names);
	if (!inheritance->segments)
		return log_error(-ENOMEM, "cannot start");
	if ((inheritance->link[0] < 0 || inheritance->link[1] < 0) &&
	    make_link(inheritance->link) < 0)
		return -EIO;

	const int sockets[] = { inheritance->listener, inheritance->link[0], inheritance->link[1] };

	for (size_t i = inheritance->listener < 0; i < 3; i++)
		if (fcntl(sockets[i], F_SETFL, O_NONBLOCK) < 0)
			return log_error(-errno, "cannot set up a socket");
	return 0;
}
