#include "daemon/collector/exit_status.h"

#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "daemon/procfs.h"

/* The first struct pidfd_info, of Linux 6.13. Since 6.15 it has the status of a reaped process. */
struct pidfd_facts {
	uint64_t mask;
	uint32_t unused[13];
	int32_t exit_code;
};

#define GET_FACTS _IOWR(0xff, 11, struct pidfd_facts)
#define FACT_EXIT 8

static enum exit_news ask_pidfd(int pidfd, int *status)
{
	struct pidfd_facts facts = { .mask = FACT_EXIT };

	/* ESRCH may come in the midst of the reaping. */
	if (ioctl(pidfd, GET_FACTS, &facts) < 0)
		return errno == ESRCH ? EXIT_PENDING : EXIT_UNKNOWN;
	*status = facts.exit_code;
	return facts.mask & FACT_EXIT ? EXIT_KNOWN : EXIT_PENDING;
}

/* Until then, no other process can have its PID. */
static bool is_reaped(int pidfd)
{
	return syscall(SYS_pidfd_send_signal, pidfd, 0, NULL, 0) < 0 && errno == ESRCH;
}

enum exit_news exit_status_ask(int pidfd, pid_t pid, int *status)
{
	enum exit_news news = ask_pidfd(pidfd, status);

	if (news == EXIT_KNOWN)
		return news;

	bool is_exiting = procfs_is_exiting(pid);
	int shown = is_exiting ? procfs_exit_status(pid) : 0;

	if (is_reaped(pidfd))
		return ask_pidfd(pidfd, status);
	if (shown) {
		*status = shown;
		return EXIT_KNOWN;
	}
	if (is_exiting || poll(&(struct pollfd){ .fd = pidfd, .events = POLLIN }, 1, 0))
		return news;
	return EXIT_NOT_DYING;
}
