/* Messages that quote symbols and paths, which the probed program chose, so they are escaped. */
#pragma once

#include <errno.h>

#include "common/base/text.h"
#include "ctl/attach/memory.h"

/* Like warnx(). */
#define complain(...) print_escaped(program_invocation_short_name, formatted(__VA_ARGS__))

/* A further line, without the program's name. */
#define explain(...) print_escaped("", formatted(__VA_ARGS__))

/* Frees the text. */
static inline void print_escaped(const char *program, char *text)
{
	char *safe = must(text_escape(text));

	fprintf(stderr, "%s%s%s\n", program, *program ? ": " : "", safe);
	free(safe);
	free(text);
}
