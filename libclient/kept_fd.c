#include "libclient/kept_fd.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* Counters may take one in this many of the descriptors that the program is allowed. */
#define COUNTER_SHARE 8

static struct kept_fds own_kept_fds;
struct kept_fds *kept_fds = &own_kept_fds;

/* All perf events share one inode, so only their own id tells them apart. */
static bool identify(int fd, bool is_perf_event, struct fd_identity *identity)
{
	struct stat status;

	*identity = (struct fd_identity){ 0 };
	if (is_perf_event)
		return ioctl(fd, PERF_EVENT_IOC_ID, &identity->number) == 0;
	if (fstat(fd, &status) < 0)
		return false;
	*identity = (struct fd_identity){ status.st_dev, status.st_ino };
	return true;
}

static struct kept_fd *free_place(bool is_perf_event)
{
	struct rlimit limit = { 0 };
	size_t place = 0;

	while (place < kept_fds->used && kept_fds->all[place].fd)
		place++;
	if (is_perf_event) {
		getrlimit(RLIMIT_NOFILE, &limit);
		/* The last places are for the segment and the sockets. */
		if (place >= limit.rlim_cur / COUNTER_SHARE || place >= KEPT_FDS_MAX - 5)
			return NULL;
	}
	if (place == KEPT_FDS_MAX)
		return NULL;
	if (place == kept_fds->used)
		kept_fds->used++;
	return &kept_fds->all[place];
}

/* A program that closed its standard output still writes to that number. */
static int move_past_standard_streams(int fd)
{
	if (fd > STDERR_FILENO)
		return fd;

	int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

	close(fd);
	return moved;
}

struct kept_fd *kept_fd_new(int fd, bool is_perf_event)
{
	struct kept_fd *kept = free_place(is_perf_event);

	fd = move_past_standard_streams(fd);
	if (fd < 0)
		return NULL;
	if (!kept || !identify(fd, is_perf_event, &kept->identity)) {
		close(fd);
		return NULL;
	}
	kept->is_perf_event = is_perf_event;
	kept->fd = fd;
	return kept;
}

int kept_fd_get(const struct kept_fd *kept)
{
	struct fd_identity now;

	if (!kept || !kept->fd || !identify(kept->fd, kept->is_perf_event, &now))
		return -1;
	if (now.device != kept->identity.device || now.number != kept->identity.number)
		return -1;
	return kept->fd;
}

void kept_fd_close(struct kept_fd *kept)
{
	int fd = kept_fd_get(kept);

	if (fd >= 0)
		close(fd);
	if (kept)
		kept->fd = 0;
}

void kept_fd_close_all_but(const struct kept_fd *one, const struct kept_fd *other)
{
	for (struct kept_fd *kept = kept_fds->all; kept < kept_fds->all + kept_fds->used; kept++)
		if (kept != one && kept != other)
			kept_fd_close(kept);
}

void kept_fd_describe(const struct kept_fd *kept, int32_t *fd, uint64_t *inode)
{
	*fd = kept ? kept->fd : 0;
	*inode = kept ? kept->identity.number : 0;
}
