/* Snapshots in files, as cyclestat-snapshot(5) describes them. report_json() writes the text. */
#pragma once

#include <stddef.h>

#include "common/report/report.h"

/* Why a snapshot could not be loaded, as a phrase to follow the file's name. */
struct snapshot_error {
	char text[256];
};

/* These give 0 or a negative errno. Loading fills an empty snapshot, or leaves it empty. */
int snapshot_parse(const char *text, size_t size, struct snapshot *snapshot,
		   struct snapshot_error *error);

/* "-" is standard input. */
int snapshot_load(const char *path, struct snapshot *snapshot, struct snapshot_error *error);

/* A regular file is replaced whole or not at all. */
int report_save(const char *path, report_writer *writer, const struct snapshot *snapshot,
		const struct report_options *options);

/* Whether saving there can be expected to work. It changes nothing. */
int report_check_path(const char *path);
