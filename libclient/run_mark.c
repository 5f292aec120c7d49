#include "libclient/run_mark.h"

#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/abi/run_mark.h"
#include "common/report/format.h"
#include "libclient/settings.h"

#define LINK_START "/memfd:" RUN_MARK_NAME
#define LINK_END " (deleted)"

/* Gives what follows LINK_START, or NULL if the descriptor is not a run's. */
static char *read_mark(uint32_t pid, uint32_t fd, char *link, size_t size)
{
	char path[sizeof("/proc//fd/") + UINT64_DIGITS];

	*put_digits(stpcpy(put_digits(stpcpy(path, "/proc/"), pid), "/fd/"), fd) = '\0';

	ssize_t length = readlink(path, link, size);

	if (length < (ssize_t)strlen(LINK_START LINK_END) ||
	    memcmp(link, LINK_START, strlen(LINK_START)) != 0)
		return NULL;
	link[(size_t)length - strlen(LINK_END)] = '\0';
	return link + strlen(LINK_START);
}

void run_mark_load(void)
{
	struct rlimit limit;
	uint32_t pid, fd;
	char link[256];

	/* A variable that is there, even empty, is the program's own choice. */
	if (getenv("CYCLESTAT_RUN") || getauxval(AT_SECURE) ||
	    getrlimit(RLIMIT_LOCKS, &limit) < 0 || !run_mark_split(limit.rlim_cur, &pid, &fd))
		return;

	char *rest = read_mark(pid, fd, link, sizeof(link));

	if (!rest)
		return;
	settings.run_tag = strtoull(rest, &rest, 16);

	unsigned long long clock = strtoull(rest, &rest, 16);

	if (settings.clock == CLK_NONE && clock < CLK_COUNT)
		settings.clock = (enum clock_id)clock;
	if (*rest == ' ' && !getenv("CYCLESTAT_DIR")) {
		*settings.directory = '\0';
		text_append(settings.directory, sizeof(settings.directory), rest + 1);
	}
}
