#include "ctl/attach/family.h"

#include <fts.h>
#include <glob.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "ctl/attach/memory.h"

static bool has_ended(int pidfd)
{
	return poll(&(struct pollfd){ .fd = pidfd, .events = POLLIN }, 1, 0) > 0;
}

void family_add(struct family *family, pid_t pid, pid_t task)
{
	for (size_t i = 0; i < family->count; i++)
		if (family->members[i].pid == pid)
			return;
	family->was_full |= family->count == FAMILY_MAX;
	/* This tool may be a descendant itself, as of a shell. */
	if (family->count == FAMILY_MAX || pid == getpid())
		return;

	int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);

	if (pidfd < 0)
		return;
	if (has_ended(pidfd)) {
		close(pidfd);
		return;
	}
	family->members = family->members ?: must(calloc(FAMILY_MAX, sizeof(*family->members)));
	family->members[family->count++] = (struct member){ pid, task, pidfd, false };
	family->ever_count++;
}

static void add_listed(struct family *family, const char *path)
{
	FILE *list = fopen(path, "re");
	pid_t pid;

	/* NOLINTNEXTLINE(cert-err34-c): the kernel wrote these numbers */
	while (list && fscanf(list, "%d", &pid) == 1)
		family_add(family, pid, pid);
	if (list)
		fclose(list);
}

/* Each thread lists the children that it forked. */
static void add_children(struct family *family, pid_t parent)
{
	char *pattern = formatted("/proc/%d/task/*/children", parent);
	glob_t lists = { 0 };

	glob(pattern, GLOB_NOSORT, NULL, &lists);
	for (size_t i = 0; i < lists.gl_pathc; i++)
		add_listed(family, lists.gl_pathv[i]);
	globfree(&lists);
	free(pattern);
}

static void add_cgroup(struct family *family)
{
	FTS *walk = must(fts_open((char *[]){ (char *)family->cgroup, NULL },
				  FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL));

	for (const FTSENT *file; (file = fts_read(walk));)
		if (!strcmp(file->fts_name, "cgroup.procs"))
			add_listed(family, file->fts_path);
	fts_close(walk);
}

void family_refresh(struct family *family)
{
	size_t kept = 0;

	for (size_t i = 0; i < family->count; i++) {
		if (has_ended(family->members[i].pidfd))
			close(family->members[i].pidfd);
		else
			family->members[kept++] = family->members[i];
	}
	family->count = kept;
	if (family->cgroup)
		add_cgroup(family);
	for (size_t i = 0; i < family->count; i++)
		add_children(family, family->members[i].pid);
}

pid_t family_lowest(const struct family *family)
{
	pid_t lowest = 0;

	for (size_t i = 0; i < family->count; i++)
		if (!lowest || family->members[i].pid < lowest)
			lowest = family->members[i].pid;
	return lowest;
}

bool family_has_task(const struct family *family, pid_t task)
{
	for (size_t i = 0; i < family->count; i++)
		if (family->members[i].task == task)
			return true;
	return false;
}

void family_clear(struct family *family)
{
	for (size_t i = 0; i < family->count; i++)
		close(family->members[i].pidfd);
	free(family->members);
	*family = (struct family){ 0 };
}
