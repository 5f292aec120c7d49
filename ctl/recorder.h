/* Runs commands one after another, and collects what each and its descendants recorded. */
#pragma once

#include "common/codec/control.h"
#include "ctl/private_daemon.h"
#include "ctl/replay.h"

/* As env and timeout have it, so that it can be told from the command's own failure. */
#define EXIT_OWN_FAILURE 125

/* Set what comes before the daemon, and zero the rest. */
struct recorder {
	enum clock_id clock; /* to insist on */
	bool by_program;
	bool repeats; /* so each command gets the same input */
	FILE *log;    /* takes stderr, and then stdout and a terminal's input are null; or NULL */
	/* Called while it runs, or NULL. It must hold the command back until recorder_await(). */
	void (*attend)(pid_t command, void *context);
	void *context;

	struct private_daemon daemon;
	struct daemon_status before;
	struct replay input;
	pid_t pid;	 /* of the last run */
	int wait_status; /* of the last command */
};

/* These give 0, or print the cause and give the status to exit with. Close it either way. */
int recorder_open(struct recorder *recorder);

/* Waits for a private daemon to be ready. False, with the cause printed. */
bool recorder_await(struct recorder *recorder);

/* Appends the entries as those of run `number`, and marks the snapshot if the command failed. */
int recorder_run(struct recorder *recorder, char *const command[], uint32_t number,
		 struct snapshot *snapshot);

void recorder_close(struct recorder *recorder);

/* The argument of --clock. False, with the mistake printed, if it is no clock. */
bool clock_option(const char *text, enum clock_id *clock);
