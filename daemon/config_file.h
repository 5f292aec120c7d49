/* Reads the daemon's INI file, as people and their editors really write it. */
#pragma once

#include <stdbool.h>

/* The name comes in lower case, with '-' for '_'. Gives NULL, or what is wrong. */
typedef const char *config_handler(void *context, const char *name, const char *value);

/* Logs each fault with its line, and gives whether there was none. */
bool config_file_read(const char *path, bool optional, config_handler *handler, void *context);
