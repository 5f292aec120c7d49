/*
 * How a descendant of `cyclestatctl run` that has lost its environment finds the run.
 *
 * Limits pass to every descendant, and Linux has ignored RLIMIT_LOCKS since 2.4.25, so its soft
 * limit names a descriptor of `run`. That is a memfd whose name is "cyclestat-run TAG CLOCK DIR",
 * with the tag and the clock's number in hexadecimal. Reading the link opens nothing.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define RUN_MARK_NAME "cyclestat-run "

/* It fits a 32-bit kernel's limits. */
#define RUN_MARK_MAGIC 0xcU
#define RUN_MARK_FD_BITS 6
#define RUN_MARK_PID_BITS 22

static inline uint32_t run_mark_make(uint32_t pid, uint32_t fd)
{
	return (RUN_MARK_MAGIC << RUN_MARK_PID_BITS | pid) << RUN_MARK_FD_BITS | fd;
}

static inline bool run_mark_split(uint64_t limit, uint32_t *pid, uint32_t *fd)
{
	*fd = (uint32_t)limit % (1U << RUN_MARK_FD_BITS);
	*pid = ((uint32_t)limit >> RUN_MARK_FD_BITS) % (1U << RUN_MARK_PID_BITS);
	return limit == run_mark_make(*pid, *fd);
}
