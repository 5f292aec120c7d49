/* Gives each of several commands the same standard input, which is this process's own. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

/* Zeroed, it leaves the input alone. Functions that return int give 0 or a negative errno. */
struct replay {
	enum {
		REPLAY_NONE,
		REPLAY_FILE,   /* which is rewound */
		REPLAY_STREAM, /* which is kept as it is read, and fed through a pipe */
	} way;
	off_t start; /* in a file */
	FILE *copy;  /* of a stream */
	loff_t copied;
	int pipe[2];
};

/* A terminal is left alone. */
int replay_open(struct replay *replay);
void replay_close(struct replay *replay);

/* Before each command. Gives the descriptor that is to be its input, or a negative errno. */
int replay_rewind(struct replay *replay);

/* Once it has started, or failed to. For a stream, this lasts until that or the command ends. */
int replay_feed(struct replay *replay, pid_t pid);
