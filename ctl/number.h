#pragma once

#include <stdbool.h>
#include <stdlib.h>

/* Digits alone, for a number within the bounds. */
static inline bool parse_whole(const char *text, size_t least, size_t most, size_t *number)
{
	char *end;

	*number = strtoul(text, &end, 10);
	return *text >= '0' && *text <= '9' && !*end && *number >= least && *number <= most;
}
