#include "ctl/attach/complain.h"

#include <errno.h>

#include "common/base/text.h"
#include "ctl/attach/memory.h"

__attribute__((format(printf, 1, 0))) static void print_line(const char *format, va_list arguments,
							     const char *speaker)
{
	char *raw;

	if (vasprintf(&raw, format, arguments) < 0)
		raw = NULL;

	char *safe = must(text_escape(must(raw)));

	fprintf(stderr, "%s%s%s\n", speaker, *speaker ? ": " : "", safe);
	free(safe);
	free(raw);
}

void complain(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	print_line(format, arguments, program_invocation_short_name);
	va_end(arguments);
}

void explain(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	print_line(format, arguments, "");
	va_end(arguments);
}
