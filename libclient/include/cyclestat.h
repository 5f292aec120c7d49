/* SPDX-License-Identifier: MIT */
/*
 * Cycle histograms for regions of code: see cyclestat(3). There is no init call.
 *
 *   -DCYCLESTAT_DISABLE  compiles everything out, the link dependency included
 *   -DCYCLESTAT_ORDERED  fences each stamp, for regions of a few dozen cycles
 */
#ifndef CYCLESTAT_H
#define CYCLESTAT_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * A named histogram, counter or pool. It lasts as long as the process, and any thread may use it.
 */
struct cyclestat;

/* One region being timed. It holds no resource, and may be moved or abandoned. */
struct cyclestat_span {
	struct cyclestat *stat;
	uint64_t opaque[24];
};

/* Percentiles are within 1%, or to a bin in a linear stat. All are 0 while count is. */
struct cyclestat_figures {
	const char *clock; /* NULL if the stat is not a time */
	uint64_t hz;	   /* 0 for cycles */
	uint64_t count, dropped;
	uint64_t total; /* or a counter's value; UINT64_MAX if it overflowed */
	uint64_t last, min, max;
	uint64_t p50, p90, p99, p999;
	double mean, deviation;
	double trimmed_mean, trimmed_deviation; /* without high outliers */
	uint64_t discarded;			/* those outliers */
	uint64_t work;
	int64_t net_bytes; /* of a pool */
	uint64_t peak_bytes;
	double deviation_error, trimmed_error; /* 0 if exact; else the most they can be off */
	uint64_t reserved[6];
};

/* Unlike a static function, one of these may be called from a C99 inline function. */
#define CYCLESTAT_INLINE extern __inline__ __attribute__((gnu_inline, always_inline))

#if defined(__cplusplus) && __cplusplus >= 201103L
#define CYCLESTAT_NULL nullptr
#else
#define CYCLESTAT_NULL NULL
#endif

#ifdef __cplusplus
#define CYCLESTAT_CAST(type, value) reinterpret_cast<type>(value)
#define CYCLESTAT_AS_U64(value) static_cast<uint64_t>(value)
#else
#define CYCLESTAT_CAST(type, value) ((type)(value))
#define CYCLESTAT_AS_U64(value) ((uint64_t)(value))
#endif

#ifdef CYCLESTAT_DISABLE
#include "cyclestat/disabled.h"
#else

/* A call through the GOT is one jump less than through the PLT, and never needs resolving. */
#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ >= 6
#define CYCLESTAT_API __attribute__((visibility("default"), nothrow, noplt))
#else
#define CYCLESTAT_API __attribute__((visibility("default"), nothrow))
#endif

/* These copy their strings, give the same stat for the same arguments, and never give NULL. */
CYCLESTAT_API struct cyclestat *cyclestat_get(const char *name);
CYCLESTAT_API struct cyclestat *cyclestat_get_linear(const char *name, uint32_t nbins,
						     uint64_t divisor);
CYCLESTAT_API struct cyclestat *cyclestat_get_elapsed(const char *name);
CYCLESTAT_API struct cyclestat *cyclestat_get_work(const char *name, const char *unit);
CYCLESTAT_API struct cyclestat *cyclestat_get_values(const char *name, const char *unit);
CYCLESTAT_API struct cyclestat *cyclestat_get_counter(const char *name);
CYCLESTAT_API struct cyclestat *cyclestat_get_pool(const char *name);

/* stats[i] = cyclestat_get(prefix followed by names[i]). */
CYCLESTAT_API void cyclestat_get_table(struct cyclestat **stats, const char *prefix,
				       const char *const *names, size_t count);

/* Spans stand alone: they may overlap, and one that is never ended records nothing. */
CYCLESTAT_API struct cyclestat_span cyclestat_begin(struct cyclestat *stat);
CYCLESTAT_API void cyclestat_pause(struct cyclestat_span *span);
CYCLESTAT_API void cyclestat_resume(struct cyclestat_span *span);
CYCLESTAT_API void cyclestat_end(struct cyclestat_span *span);
CYCLESTAT_API void cyclestat_end_work(struct cyclestat_span *span, uint64_t units);

/* Scopes nest, and so have self time. CYCLESTAT_SCOPE() makes both calls for you. */
CYCLESTAT_API void cyclestat_enter(struct cyclestat_span *scope, struct cyclestat *stat);
CYCLESTAT_API void cyclestat_leave(struct cyclestat_span *scope);

/* Label the innermost open scope. They are kept only if it, or one around it, turns out slow. */
CYCLESTAT_API void cyclestat_tag(const char *text); /* copies up to 63 bytes */
CYCLESTAT_API void cyclestat_tag_number(uint64_t number);

/* Closes a span or a scope with no sample, and counts it as dropped. */
CYCLESTAT_API void cyclestat_abandon(struct cyclestat_span *span);

/* Each ends the thread's last lap or phase and starts the next; NULL stops. They give the last. */
CYCLESTAT_API struct cyclestat *cyclestat_lap(struct cyclestat *next);
CYCLESTAT_API struct cyclestat *cyclestat_background(struct cyclestat *next);

/* This thread's clock, which never goes back. */
CYCLESTAT_API uint64_t cyclestat_now(void);

CYCLESTAT_API void cyclestat_record(struct cyclestat *stat, uint64_t value);
CYCLESTAT_API void cyclestat_count(struct cyclestat *counter, uint64_t amount);
CYCLESTAT_API void cyclestat_allocated(struct cyclestat *pool, uint64_t bytes);
CYCLESTAT_API void cyclestat_freed(struct cyclestat *pool, uint64_t bytes);

/*
 * These allocate, so they are not for signal handlers. They give 0 or a negative errno.
 * cyclestat_read() covers every thread's samples since the last cyclestat_restart().
 */
CYCLESTAT_API int cyclestat_read(struct cyclestat *stat, struct cyclestat_figures *figures);
CYCLESTAT_API int cyclestat_restart(struct cyclestat *stat);
CYCLESTAT_API int cyclestat_print(FILE *out);

#include "cyclestat/inline.h"
#include "cyclestat/scope.h"

#endif /* CYCLESTAT_DISABLE */

#ifdef __cplusplus
}
#endif

#endif
