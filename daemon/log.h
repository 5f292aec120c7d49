/* The daemon logs to stderr, which systemd sends to the journal. */
#pragma once

#include <stdio.h>
#include <string.h>

#define log_line(format, ...) fprintf(stderr, "cyclestatd: " format "\n", ##__VA_ARGS__)

/* Logs the text and the meaning of a negative errno, which it also yields. */
#define log_error(error, format, ...)                                       \
	({                                                                  \
		int logged_ = (error);                                      \
		log_line(format ": %s", ##__VA_ARGS__, strerror(-logged_)); \
		logged_;                                                    \
	})
