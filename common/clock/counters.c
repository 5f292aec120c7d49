#include "common/clock/counters.h"

#include <ctype.h>
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#if defined(__aarch64__) || defined(__arm__)
/* 32 bits wide, which any counter can serve and a 32-bit program can read. */
#define CONFIG1_USER_ACCESS 2
#else
#define CONFIG1_USER_ACCESS 0
#endif

#define TEXT_MAX 32
#define OPEN_ATTEMPTS 3

/* Before Linux 6.6, an ARM PMU can be chosen only with an event number of its own. */
static const char *const arm_event_files[PERF_COUNT_HW_MAX] = {
	[PERF_COUNT_HW_CPU_CYCLES] = "events/cpu_cycles",
	[PERF_COUNT_HW_INSTRUCTIONS] = "events/inst_retired",
	[PERF_COUNT_HW_CACHE_REFERENCES] = "events/l1d_cache",
	[PERF_COUNT_HW_CACHE_MISSES] = "events/l1d_cache_refill",
	[PERF_COUNT_HW_BRANCH_INSTRUCTIONS] = "events/br_retired",
	[PERF_COUNT_HW_BRANCH_MISSES] = "events/br_mis_pred",
	[PERF_COUNT_HW_BUS_CYCLES] = "events/bus_cycles",
	[PERF_COUNT_HW_STALLED_CYCLES_FRONTEND] = "events/stall_frontend",
	[PERF_COUNT_HW_STALLED_CYCLES_BACKEND] = "events/stall_backend",
};

static bool read_line(const char *pmu, const char *file, char text[TEXT_MAX])
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", pmu, file);

	FILE *in = fopen(path, "re");

	if (!in)
		return false;

	bool found = fgets(text, TEXT_MAX, in);

	fclose(in);
	return found;
}

/* Reads a file that holds "8" or "event=0x0011". Gives -1 if there is none. */
static long read_number(const char *pmu, const char *file)
{
	char text[TEXT_MAX];

	if (!file || !read_line(pmu, file, text))
		return -1;

	const char *equals = strchr(text, '=');

	return strtol(equals ? equals + 1 : text, NULL, 0);
}

/* Intel parts with no E-cores still list their PMU, which refuses every event. */
static bool has_cpus(const char *pmu)
{
	char text[TEXT_MAX];

	return read_line(pmu, "cpus", text) && isdigit((unsigned char)text[0]);
}

static bool add_pmu(struct counter_recipe *recipe, const char *pmu, uint32_t event)
{
	bool is_arm = read_number(pmu, arm_event_files[PERF_COUNT_HW_CPU_CYCLES]) >= 0;
	long type = read_number(pmu, "type");
	long number = is_arm ? read_number(pmu, arm_event_files[event]) : (long)event;

	if (type < 0 || number < 0 || recipe->count == PMUS_MAX)
		return false;
	recipe->pmus[recipe->count].type = is_arm ? (uint32_t)type : PERF_TYPE_HARDWARE;
	recipe->pmus[recipe->count].config =
		(uint64_t)number | (is_arm ? 0 : (uint64_t)type << PERF_PMU_TYPE_SHIFT);
	recipe->count++;
	return true;
}

struct counter_recipe counter_recipe_for(const char *directory, const struct event_type *event)
{
	struct counter_recipe recipe = { .count = 1,
					 .pmus = { { event->perf_type, event->perf_config } } };
	char pattern[PATH_MAX];
	glob_t found;

	/* Only a PMU that belongs to some of the cores has this file. */
	snprintf(pattern, sizeof(pattern), "%s/*/cpus", directory);
	if (event->perf_type != PERF_TYPE_HARDWARE || glob(pattern, 0, NULL, &found) != 0)
		return recipe;
	if (found.gl_pathc > 1) {
		bool complete = true;

		recipe.count = 0;
		for (size_t i = 0; i < found.gl_pathc; i++) {
			*strrchr(found.gl_pathv[i], '/') = '\0';
			if (has_cpus(found.gl_pathv[i]))
				complete &= add_pmu(&recipe, found.gl_pathv[i], event->perf_config);
		}
		if (!complete)
			recipe.count = 0;
	}
	globfree(&found);
	return recipe;
}

static int open_event(struct perf_event_attr *attr, pid_t tid, int cpu)
{
	attr->size = sizeof(*attr);
	attr->remove_on_exec = tid >= 0;

	long fd = syscall(SYS_perf_event_open, attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? -errno : (int)fd;
}

/* Apple's PMU insists on leaving out guests, and one that can leave out nothing refuses to. */
int counter_open_event(struct perf_event_attr *attr, pid_t tid, int cpu)
{
	attr->exclude_guest = true;

	int fd = open_event(attr, tid, cpu);

	attr->exclude_guest = false;
	return fd == -EINVAL ? open_event(attr, tid, cpu) : fd;
}

static void close_all(const int *fds, size_t count)
{
	while (count)
		close(fds[--count]);
}

static int open_parts(const struct counter_recipe *recipe, pid_t tid, bool user_only, int *fds)
{
	for (size_t i = 0; i < recipe->count; i++) {
		bool is_software = recipe->pmus[i].type == PERF_TYPE_SOFTWARE;
		struct perf_event_attr attr = {
			.type = recipe->pmus[i].type,
			.config = recipe->pmus[i].config,
			.config1 = is_software ? 0 : CONFIG1_USER_ACCESS,
			.read_format =
				PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
			.pinned = recipe->is_pinned,
			.exclude_kernel = user_only,
			.exclude_hv = user_only,
		};
		int fd = counter_open_event(&attr, tid, -1);

		if (fd < 0) {
			close_all(fds, i);
			return fd;
		}
		fds[i] = fd;
	}
	return recipe->count ? 0 : -ENOENT;
}

static bool thread_has_run(int fd)
{
	uint64_t count_and_times[3];

	return read(fd, count_and_times, sizeof(count_and_times)) > 0 && count_and_times[1];
}

/*
 * If the thread runs between the opening of one part and the next, their times differ, which costs
 * it a sample when it first changes core. An asker is soon asleep, waiting for the answer.
 */
int counter_open_all(const struct counter_recipe *recipe, pid_t tid, bool user_only, int *fds)
{
	for (int attempt = 1;; attempt++) {
		int error = open_parts(recipe, tid, user_only, fds);

		if (error || recipe->count == 1 || !tid || attempt == OPEN_ATTEMPTS ||
		    !thread_has_run(fds[0]))
			return error;
		close_all(fds, recipe->count);
	}
}

int switch_log_open(pid_t tid)
{
	/* The task clock counts kernel time regardless; excluding it needs less privilege. */
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_TASK_CLOCK,
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = true,
		.context_switch = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
		.exclude_kernel = true,
	};

	return open_event(&attr, tid, -1);
}

int warm_up_event_open(void)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.disabled = true,
		.exclude_kernel = true,
	};

	return open_event(&attr, 0, -1);
}

enum cause cause_of_errno(int error)
{
	switch (abs(error)) {
	case 0:
		return CAUSE_NONE;
	case ENOENT:
	case ENODEV:
	case ENOSYS:
	case EOPNOTSUPP:
	case EINVAL: /* x86's answer for a generic event that this model lacks */
		return CAUSE_NO_PMU;
	case EACCES:
	case EPERM:
		return CAUSE_NOT_PERMITTED;
	case EMFILE:
	case ENFILE:
	case ENOMEM:
	case ENOSPC:
		return CAUSE_LIMIT;
	default:
		return CAUSE_FAILED;
	}
}
