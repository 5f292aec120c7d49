#include "libclient/checkers.h"

#ifndef __has_feature
#define __has_feature(feature) 0 /* NOLINT */
#endif

#if __has_include(<valgrind/helgrind.h>)
#include <valgrind/helgrind.h>
#else
#define RUNNING_ON_VALGRIND false
#define VALGRIND_HG_DISABLE_CHECKING(memory, size) ((void)(memory), (void)(size))
#endif

/* A program has these if it was built with AddressSanitizer, and with ThreadSanitizer. */
void __asan_init(void) __attribute__((weak)); /* NOLINT */
void AnnotateBenignRaceSized(const char *file, int line, const volatile void *memory, size_t size,
			     const char *why) __attribute__((weak));

void checker_ignore_races(const volatile void *memory, size_t size)
{
	VALGRIND_HG_DISABLE_CHECKING(memory, size);
#if !defined(__SANITIZE_THREAD__) && !__has_feature(thread_sanitizer)
	if (AnnotateBenignRaceSized)
		AnnotateBenignRaceSized("", 0, memory, size, "libcyclestat");
#endif
}

bool checker_watches_stack(void)
{
	return RUNNING_ON_VALGRIND || __asan_init;
}

bool checker_moves_locals(void)
{
	return __asan_init;
}
