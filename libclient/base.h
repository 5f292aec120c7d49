/* What every part of the library uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/base/saturate.h"
#include "common/clock/perf_page.h"
#include "common/segment/reader.h"

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define OUT_OF_LINE __attribute__((noinline))
/* For the slow path in a file that is built for speed. */
#define SELDOM __attribute__((noinline, cold))

/* Known to be in this library, so that it is reached without the GOT. */
#define INTERNAL extern __attribute__((visibility("hidden")))

/* glibc's other models may call malloc at first use. musl's never do, and it refuses this one. */
#ifdef __GLIBC__
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#else
#define THREAD_LOCAL __thread
#endif

/* Adds to a cell of the segment that nothing else is writing, and publishes it. */
#ifdef __x86_64__
#define INCREASE(cell, amount) (compiler_barrier(), local_add(&(cell), amount))
#else
#define INCREASE(cell, amount) PUBLISH(cell, LOAD(cell) + (amount))
#endif

#define SMALLEST_PAGE 4096U

/* Where an enum drop_reason is wanted and there is none. */
#define NOT_DROPPED DROP_COUNT
