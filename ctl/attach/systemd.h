/* Asking systemd about a unit. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct systemd_unit {
	char *cgroup;	/* its directory */
	pid_t main_pid; /* 0 if it has none, as a scope or a slice */
};

/* False, with the cause printed, unless it is running. Free the directory either way. */
bool systemd_find_unit(const char *name, struct systemd_unit *unit);
