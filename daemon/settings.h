/* The daemon's settings: the defaults, then the INI file, then the flags. */
#pragma once

#include <limits.h>
#include <stdint.h>

#include "daemon/broker.h"

#define NO_USER ((uid_t)-1)
#define NO_GROUP ((gid_t)-1)

/* As many as the fd store can name within the kernel's limit on one environment variable. */
#define PROCESSES_MAX 16384

struct user_ids {
	uid_t uid;
	gid_t gid;
};

struct settings {
	char directory[PATH_MAX];
	struct user_ids user; /* to become, if started as root */
	gid_t group;	      /* sees every process */
	struct broker_settings broker;
	bool is_private; /* it serves one `cyclestatctl run`, and leaves nothing behind */

	uint64_t user_processes;
	uint64_t user_segment_bytes;
	uint64_t user_programs;
	uint64_t user_total_bytes;
	uint64_t file_bytes;
	uint64_t exited_count;
	uint64_t exited_bytes;
	uint64_t exited_seconds;
	uint64_t history_slice_ns;
	uint64_t history_seconds; /* 0 for no history */
	uint64_t user_history_bytes;
	uint64_t history_bytes;
};

/* Exits after --help and --version, and with status 2 and the cause after a bad setting. */
void settings_load(struct settings *settings, int argc, char **argv);
