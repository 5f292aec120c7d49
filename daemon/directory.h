/* The runtime directory and the socket in it. Those that return int log why they fail. */
#pragma once

#include "daemon/settings.h"

/* Open descriptors, so that no later change of a path can redirect the daemon. */
struct directory {
	int top;
	int ipc;
	int exited;
	int state; /* private; its lock makes this the directory's only daemon */
};

/*
 * Makes what is missing, and gives it to *owner, unless that is NO_USER. A directory that holds
 * others' files is not given away: *owner then becomes NO_USER.
 */
int directory_open(struct directory *directory, const char *path, struct user_ids *owner);

/* Says what programs may assume without asking. */
void directory_publish_defaults(const struct directory *directory, struct daemon_defaults defaults);

/* Gives a listening socket, which appears under its name only once it can be connected to. */
int directory_listen(const struct directory *directory);
void directory_unlisten(const struct directory *directory);

/* The system needs /run too, so 5% of it (at most 128 MiB) times this factor stays free. */
enum reserve {
	RESERVE_FROM_JOURNAL = 1,
	RESERVE_FROM_FILES = 2,
};

bool directory_has_room(int fd, uint64_t bytes, enum reserve reserve);

/* Removes a private daemon's directory, which holds no files. */
void directory_remove(const struct directory *directory, const char *path);
