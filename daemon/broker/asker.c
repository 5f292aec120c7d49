#include "daemon/broker/asker.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/parse.h"
#include "common/clock/timer.h"
#include "daemon/procfs.h"

#ifndef NS_GET_PID_FROM_PIDNS
#define NS_GET_PID_FROM_PIDNS _IOR(0xb7, 0x6, int) /* Linux 6.11 */
#endif

#define PATH_SIZE 64

/* A search of every thread is slow, so such searches get a tenth of the time, and 0.1 s at once. */
#define SEARCH_SHARE 10
#define SEARCH_CREDIT_NS NS_PER_SECOND

static bool thread_exists(pid_t pid, pid_t tid)
{
	return tgkill(pid, tid, 0) == 0 || errno == EPERM;
}

static struct nspid thread_ids(pid_t pid, pid_t tid)
{
	char path[PATH_SIZE];

	snprintf(path, sizeof(path), "/proc/%d/task/%d/status", pid, tid);
	return nspid_read(AT_FDCWD, path);
}

/*
 * A process's PID in its own namespace; 0 if that is the daemon's. Threads start in bursts, so the
 * last answer is cached, though too briefly for the PID to be reused.
 */
static uint32_t nested_pid_of(pid_t pid)
{
	static struct {
		pid_t pid;
		uint32_t nested_pid;
		uint64_t until_ns;
	} last;
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	if (last.pid != pid || now > last.until_ns) {
		struct nspid ids = thread_ids(pid, pid);

		last.pid = pid;
		last.nested_pid = ids.depth > 1 ? ids.innermost : 0;
		last.until_ns = now + NS_PER_SECOND / 10;
	}
	return last.nested_pid;
}

/* The directory lists threads from the oldest, after "." and "..". Gives 0 past the end. */
static pid_t nth_thread(DIR *threads, size_t n)
{
	struct dirent64 entry;
	const size_t room_for_one = 32;

	if (lseek(dirfd(threads), (off_t)n + 2, SEEK_SET) < 0 ||
	    getdents64(dirfd(threads), &entry, room_for_one) <= 0)
		return 0;
	return (pid_t)strtol(entry.d_name, NULL, 10);
}

/* Thread ids rise from the PID in order of creation. The newest is the likeliest to ask. */
static pid_t bisect_threads(DIR *threads, pid_t pid, uint32_t own_pid, uint32_t own_tid)
{
	struct stat directory;

	if (fstat(dirfd(threads), &directory) < 0 || directory.st_nlink <= 2)
		return 0;

	size_t low = 0, high = directory.st_nlink - 2;

	for (size_t n = high - 1; low < high; n = low + (high - low) / 2) {
		pid_t tid = nth_thread(threads, n);
		uint32_t found = tid ? thread_ids(pid, tid).innermost : 0;

		if (found == own_tid)
			return tid;
		if (found && found - own_pid < own_tid - own_pid)
			low = n + 1;
		else
			high = n;
	}
	return 0;
}

/* For when numbers have wrapped around, or threads ended under the bisection. */
static pid_t search_threads(DIR *threads, pid_t pid, uint32_t own_tid)
{
	static uint64_t paid_until_ns;
	uint64_t start = clock_ns(CLOCK_MONOTONIC);
	uint64_t owed_until = MAX(paid_until_ns, start);

	rewinddir(threads);
	for (struct dirent *entry; (entry = readdir(threads));) {
		pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);

		paid_until_ns = owed_until + (clock_ns(CLOCK_MONOTONIC) - start) * SEARCH_SHARE;
		if (paid_until_ns > start + SEARCH_CREDIT_NS)
			break;
		if (tid && thread_ids(pid, tid).innermost == own_tid)
			return tid;
	}
	return 0;
}

/* Gives -1 if the kernel cannot say, or the daemon may not ask. */
static pid_t ask_kernel(pid_t pid, uint32_t own_tid)
{
	char path[PATH_SIZE];

	snprintf(path, sizeof(path), "/proc/%d/ns/pid", pid);

	int namespace = open(path, O_RDONLY | O_CLOEXEC);

	if (namespace < 0)
		return -1;

	pid_t tid = ioctl(namespace, NS_GET_PID_FROM_PIDNS, (unsigned long)own_tid);

	if (tid < 0 && errno == ESRCH)
		tid = 0;
	close(namespace);
	return tid;
}

static pid_t look_through_threads(pid_t pid, uint32_t own_pid, uint32_t own_tid)
{
	static uint32_t last_difference; /* threads that start together tend to share it */
	pid_t guess = (pid_t)(own_tid + last_difference);
	char path[PATH_SIZE];

	if (thread_ids(pid, guess).innermost == own_tid)
		return guess;
	snprintf(path, sizeof(path), "/proc/%d/task", pid);

	DIR *threads = opendir(path);

	if (!threads)
		return 0;

	pid_t tid = bisect_threads(threads, pid, own_pid, own_tid);

	if (!tid)
		tid = search_threads(threads, pid, own_tid);
	closedir(threads);
	last_difference = (uint32_t)tid - own_tid;
	return tid;
}

static pid_t translate(pid_t pid, uint32_t own_pid, uint32_t own_tid)
{
	pid_t tid = own_tid == own_pid ? pid : ask_kernel(pid, own_tid);

	return tid >= 0 ? tid : look_through_threads(pid, own_pid, own_tid);
}

bool asker_find_thread(struct asker *asker, uint32_t own_tid)
{
	pid_t pid = asker->peer.pid;

	/* A peer in a namespace that the daemon cannot see into has the PID 0. */
	if (pid <= 0 || !own_tid || own_tid > INT_MAX)
		return false;

	uint32_t own_pid = nested_pid_of(pid);

	asker->tid = own_pid ? translate(pid, own_pid, own_tid) : (pid_t)own_tid;
	return thread_exists(pid, asker->tid);
}

bool asker_sent(const struct asker *asker, const struct ucred *sender)
{
	return sender->pid == asker->peer.pid && sender->uid == asker->peer.uid &&
	       sender->gid == asker->peer.gid;
}

/*
 * A message carries its sender's real ids, which a setuid program keeps. The thread's directory
 * has the effective ones, and exists only while the thread is in that process.
 */
bool asker_is_unchanged(const struct asker *asker)
{
	const struct ucred *peer = &asker->peer;
	char path[PATH_SIZE];
	struct stat thread;

	snprintf(path, sizeof(path), "/proc/%d/task/%d", peer->pid, asker->tid);
	return stat(path, &thread) == 0 && thread.st_uid == peer->uid && thread.st_gid == peer->gid;
}

bool asker_may_be_followed(const struct asker *asker)
{
	char path[PATH_SIZE];
	struct stat process;

	snprintf(path, sizeof(path), "/proc/%d", asker->peer.pid);
	return !asker->peer.uid || (stat(path, &process) == 0 && process.st_uid == asker->peer.uid);
}

bool asker_is_in_group(const struct asker *asker, gid_t group)
{
	char path[PATH_SIZE];

	snprintf(path, sizeof(path), "/proc/%d/status", asker->peer.pid);
	return asker->peer.gid == group || procfs_lists(AT_FDCWD, path, "Groups:", group);
}
