/* SPDX-License-Identifier: MIT */
/* With CYCLESTAT_DISABLE, every call is nothing. Include <cyclestat.h>, not this. */
#ifndef CYCLESTAT_DISABLED_H
#define CYCLESTAT_DISABLED_H

/* Still declarations, which still take only literals. */
#define CYCLESTAT_SCOPE(name) CYCLESTAT_NOTHING_AT(__COUNTER__, name)
#define CYCLESTAT_SCOPE_ELAPSED(name) CYCLESTAT_NOTHING_AT(__COUNTER__, name)
#define CYCLESTAT_FUNCTION() CYCLESTAT_NOTHING_AT(__COUNTER__, "")
#define CYCLESTAT_NOTHING_AT(number, name) CYCLESTAT_NOTHING_NUMBERED(number, name)
#define CYCLESTAT_NOTHING_NUMBERED(number, name)           \
	enum {                                             \
		cyclestat_scope_##number = sizeof("" name) \
	}

/* They are static, so that their addresses can be taken with no library. */
#define CYCLESTAT_STUB static inline __attribute__((always_inline, unused))
#define CYCLESTAT_NO_STAT \
	CYCLESTAT_CAST(struct cyclestat *, sizeof(uint64_t)) /* NOLINT: never followed */

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

#ifdef __cplusplus
#define CYCLESTAT_ZEROES
#else
#define CYCLESTAT_ZEROES 0
#endif

/* clang-format off */
/* NOLINTBEGIN(misc-unused-parameters) */
CYCLESTAT_STUB struct cyclestat *cyclestat_get(const char *name) { return CYCLESTAT_NO_STAT; }
CYCLESTAT_STUB struct cyclestat *cyclestat_get_linear(const char *name, uint32_t nbins,
						      uint64_t divisor) { return CYCLESTAT_NO_STAT; }
CYCLESTAT_STUB struct cyclestat *cyclestat_get_elapsed(const char *name) { return CYCLESTAT_NO_STAT; }
CYCLESTAT_STUB struct cyclestat *cyclestat_get_work(const char *name,
						    const char *unit) { return CYCLESTAT_NO_STAT; }
CYCLESTAT_STUB struct cyclestat *cyclestat_get_values(const char *name,
						      const char *unit) { return CYCLESTAT_NO_STAT; }
CYCLESTAT_STUB struct cyclestat *cyclestat_get_counter(const char *name) { return CYCLESTAT_NO_STAT; }
CYCLESTAT_STUB struct cyclestat *cyclestat_get_pool(const char *name) { return CYCLESTAT_NO_STAT; }
CYCLESTAT_STUB void cyclestat_pause(struct cyclestat_span *span) {}
CYCLESTAT_STUB void cyclestat_resume(struct cyclestat_span *span) {}
CYCLESTAT_STUB void cyclestat_end(struct cyclestat_span *span) {}
CYCLESTAT_STUB void cyclestat_end_work(struct cyclestat_span *span, uint64_t units) {}
CYCLESTAT_STUB void cyclestat_enter(struct cyclestat_span *scope, struct cyclestat *stat) {}
CYCLESTAT_STUB void cyclestat_leave(struct cyclestat_span *scope) {}
CYCLESTAT_STUB void cyclestat_tag(const char *text) {}
CYCLESTAT_STUB void cyclestat_tag_number(uint64_t number) {}
CYCLESTAT_STUB void cyclestat_abandon(struct cyclestat_span *span) {}
CYCLESTAT_STUB struct cyclestat *cyclestat_lap(struct cyclestat *next) { return CYCLESTAT_NULL; }
CYCLESTAT_STUB struct cyclestat *cyclestat_background(struct cyclestat *next) { return CYCLESTAT_NULL; }
CYCLESTAT_STUB uint64_t cyclestat_now(void) { return 0; }
CYCLESTAT_STUB void cyclestat_record(struct cyclestat *stat, uint64_t value) {}
CYCLESTAT_STUB void cyclestat_count(struct cyclestat *counter, uint64_t amount) {}
CYCLESTAT_STUB void cyclestat_allocated(struct cyclestat *pool, uint64_t bytes) {}
CYCLESTAT_STUB void cyclestat_freed(struct cyclestat *pool, uint64_t bytes) {}
CYCLESTAT_STUB int cyclestat_restart(struct cyclestat *stat) { return 0; }
CYCLESTAT_STUB int cyclestat_print(FILE *out) { return 0; }
/* clang-format on */

CYCLESTAT_STUB void cyclestat_get_table(struct cyclestat **stats, const char *prefix,
					const char *const *names, size_t count)
{
	while (count)
		stats[--count] = CYCLESTAT_NO_STAT;
}

CYCLESTAT_STUB struct cyclestat_span cyclestat_begin(struct cyclestat *stat)
{
	struct cyclestat_span span = { CYCLESTAT_ZEROES };

	return span;
}

CYCLESTAT_STUB int cyclestat_read(struct cyclestat *stat, struct cyclestat_figures *figures)
{
	const struct cyclestat_figures none = { CYCLESTAT_ZEROES };

	*figures = none;
	return 0;
}
/* NOLINTEND(misc-unused-parameters) */

#pragma GCC diagnostic pop

#endif
