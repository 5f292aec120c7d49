#include "ctl/replay.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CHUNK_SIZE 65536

int replay_open(struct replay *replay)
{
	*replay = (struct replay){ .start = lseek(STDIN_FILENO, 0, SEEK_CUR) };
	if (replay->start >= 0) {
		replay->way = REPLAY_FILE;
	} else if (errno == ESPIPE && !isatty(STDIN_FILENO)) {
		replay->way = REPLAY_STREAM;
		replay->copy = tmpfile();
		if (!replay->copy || fcntl(fileno(replay->copy), F_SETFD, FD_CLOEXEC) < 0)
			return -errno;
	}
	return 0;
}

void replay_close(struct replay *replay)
{
	if (replay->copy)
		fclose(replay->copy);
	*replay = (struct replay){ 0 };
}

int replay_rewind(struct replay *replay)
{
	if (replay->way == REPLAY_STREAM)
		return pipe2(replay->pipe, O_CLOEXEC) < 0 ? -errno : replay->pipe[0];
	if (replay->way == REPLAY_FILE && lseek(STDIN_FILENO, replay->start, SEEK_SET) < 0)
		return -errno;
	return STDIN_FILENO;
}

/* False if the command ended first. */
static bool await(int fd, short events, int pidfd)
{
	struct pollfd watched[] = { { .fd = fd, .events = events },
				    { .fd = pidfd, .events = POLLIN } };

	while (poll(watched, 2, -1) < 0 && errno == EINTR)
		continue;
	return !watched[1].revents;
}

/*
 * The stream may be meant for someone else, as in a `while read` loop. So its start is only lent,
 * until the command has emptied a pipe of one page. Gives how much that was, or -1 if it never did.
 */
static off_t lend_start(int out, int pidfd)
{
	int usual_size = fcntl(out, F_GETPIPE_SZ);

	if (!await(STDIN_FILENO, POLLIN, pidfd))
		return -1;
	fcntl(out, F_SETPIPE_SZ, PIPE_BUF);

	ssize_t lent = tee(STDIN_FILENO, out, PIPE_BUF, SPLICE_F_NONBLOCK);

	if (lent > 0 && !await(out, POLLOUT, pidfd))
		return -1;
	fcntl(out, F_SETPIPE_SZ, usual_size);
	return lent > 0 ? lent : 0; /* a socket cannot lend */
}

/* Gives how much it added to the copy, or -1. */
static ssize_t copy_more(struct replay *replay)
{
	char chunk[CHUNK_SIZE];
	ssize_t size = read(STDIN_FILENO, chunk, sizeof(chunk));

	if (size <= 0)
		return size;
	if (!fwrite(chunk, (size_t)size, 1, replay->copy) || fflush(replay->copy))
		return -1;
	replay->copied += size;
	return size;
}

/* It reads no further than the command does, since the stream may never end. */
static int feed(struct replay *replay, int pidfd)
{
	int out = replay->pipe[1];
	loff_t sent = replay->copied ? 0 : lend_start(out, pidfd);

	for (ssize_t size = sent >= 0; size;) {
		if (sent < replay->copied)
			size = await(out, POLLOUT, pidfd)
				       ? splice(fileno(replay->copy), &sent, out, NULL, CHUNK_SIZE,
						SPLICE_F_NONBLOCK)
				       : 0;
		else
			size = await(STDIN_FILENO, POLLIN, pidfd) ? copy_more(replay) : 0;
		if (size < 0 && errno != EAGAIN)
			return -errno;
	}
	return 0;
}

int replay_feed(struct replay *replay, pid_t pid)
{
	int error = 0;

	if (replay->way != REPLAY_STREAM)
		return 0;
	if (pid > 0) {
		int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);

		error = pidfd < 0 ? -errno : feed(replay, pidfd);
		if (pidfd >= 0)
			close(pidfd);
	}
	/* Holding the other end until now has kept SIGPIPE away. */
	close(replay->pipe[0]);
	close(replay->pipe[1]);
	return error;
}
