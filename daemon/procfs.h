/* What /proc says of a process. Numbers are 0 where it is gone or hidden. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* An inode number, which the kernel uses again once the namespace has ended. */
uint64_t procfs_pid_namespace(pid_t pid);

/* Since the epoch, and up to a clock tick early. */
uint64_t procfs_start_ns(pid_t pid);

/* Whether it has begun to exit, or is a zombie. */
bool procfs_is_exiting(pid_t pid);

/* Of such a one, as from wait(). It is hidden from those who could not trace it. */
int procfs_exit_status(pid_t pid);

/* The start of its oldest ancestor in its PID namespace, which has existed at least since then. */
uint64_t procfs_namespace_since_ns(pid_t pid);

/* How far its time namespace puts CLOCK_MONOTONIC ahead of the kernel's, if that is known. */
bool procfs_monotonic_offset(pid_t pid, int64_t *offset_ns);

/* Gives its control group's path within `text`, or NULL. */
const char *procfs_cgroup(pid_t pid, char *text, size_t size);

/* Whether a `status` file, whose path is taken as by openat(), has that number after the label. */
bool procfs_lists(int directory_fd, const char *path, const char *label, unsigned long number);
