/* What the broker's Check programs share. */
#pragma once

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/broker/client.h"
#include "tests/harness.h"

#define EVENTUALLY(condition)                                                        \
	for (int waited_ms = 0; !(condition); waited_ms++) {                         \
		ck_assert_msg(waited_ms < 20000, "never came true: %s", #condition); \
		usleep(1000);                                                        \
	}

static inline void require_root(void)
{
	if (geteuid())
		skip_test("needs root");
}

static inline void assert_child_succeeded(pid_t child)
{
	int status = -1;

	ck_assert_int_eq(waitpid(child, &status, 0), child);
	ck_assert_int_eq(status, 0);
}

static inline size_t count_descriptors(pid_t pid)
{
	char path[32];
	size_t count = 0;

	snprintf(path, sizeof(path), "/proc/%d/fd", pid);

	DIR *directory = opendir(path);

	ck_assert_ptr_nonnull(directory);
	while (readdir(directory))
		count++;
	closedir(directory);
	return count;
}

/* The sum of the values on the lines of a file that start with `label`. */
static inline uint64_t sum_field(const char *path, const char *label)
{
	FILE *in = fopen(path, "re");
	uint64_t sum = 0;

	for (char line[256]; in && fgets(line, sizeof(line), in);)
		if (!strncmp(line, label, strlen(label)))
			sum += strtoull(line + strlen(label), NULL, 10);
	if (in)
		fclose(in);
	return sum;
}
