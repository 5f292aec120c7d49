/* Keeping a correct program clean under the tools that check it, though this library is not built
 * for them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* For a function whose race is intended, when the library itself is built for ThreadSanitizer. */
#if __has_attribute(disable_sanitizer_instrumentation)
#define RACES_HARMLESSLY __attribute__((noinline, disable_sanitizer_instrumentation))
#else
#define RACES_HARMLESSLY __attribute__((no_sanitize("thread")))
#endif

/* For memory that threads share through atomics, which Helgrind and ThreadSanitizer cannot see. */
void checker_ignore_races(const volatile void *memory, size_t size);

/* Whether reading a dead part of the stack would be reported. */
bool checker_watches_stack(void);

/* Whether a function's variables may be elsewhere than on the stack. */
bool checker_moves_locals(void);
