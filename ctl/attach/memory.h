/* Until the figures are read there is nothing to lose, so running out of memory ends the tool. */
#pragma once

#include <err.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static inline void *must(void *allocated)
{
	if (!allocated)
		errx(EXIT_FAILURE, "out of memory");
	return allocated;
}

/* The capacity is the count rounded up to a power of two. */
static inline void *room_for_another(void *array, size_t count, size_t size)
{
	return count & (count - 1) ? array : must(reallocarray(array, count ? 2 * count : 1, size));
}

/* Appends to an array that began as NULL. This may move the other elements. */
#define APPEND(array, count, ...)                                           \
	do {                                                                \
		(array) = room_for_another(array, count, sizeof(*(array))); \
		(array)[(count)++] = __VA_ARGS__;                           \
	} while (0)

/* Over such an array, which must not move meanwhile. Even adding 0 to NULL is undefined. */
#define FOR_EACH(item, array, count)                                              \
	for (__typeof__(*(array)) *(item) = (array),                              \
				  *item##_end = (item) ? (item) + (count) : NULL; \
	     (item) != item##_end; (item)++)

__attribute__((format(printf, 1, 2))) static inline char *formatted(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		text = NULL;
	va_end(arguments);
	return must(text);
}
