/* A client's memfd, and the collector's read-only mapping of it. */
#pragma once

#include "common/segment/reader.h"

/* With no file, fd is -1. */
struct segment_file {
	int fd;
	struct segment_view view;
};

#define NO_SEGMENT_FILE ((struct segment_file){ .fd = -1 })

/* Gives 0, -EMEDIUMTYPE unless it is a properly sealed memfd, or -EALREADY if it was counted. */
int segment_file_check(int fd);

/*
 * The first call maps the header. Later ones map what is in use, and with `ahead` as much again,
 * for a segment that grows while it is read.
 * Gives 0, -EBADMSG if it claims more than it has allocated, -EDQUOT past `limit`, or -ENOMEM.
 */
int segment_file_map(struct segment_file *file, uint64_t limit, bool ahead);

/* Maps the header, and reads it as segment_identify() does. An older version gives -ESTALE. */
int segment_file_identify(struct segment_file *file, struct segment_identity *identity);

/* Whether no process can write it any more. A pidfd tells neither of exec nor of an old exit. */
bool segment_file_has_ended(const struct segment_file *file);

/* So that a HELLO for it that is still on its way counts nothing twice. */
void segment_file_mark_counted(const struct segment_file *file);

void segment_file_close(struct segment_file *file);
