/* SPDX-License-Identifier: MIT */
/* The scope macros. Include <cyclestat.h>, not this. */
#ifndef CYCLESTAT_SCOPE_H
#define CYCLESTAT_SCOPE_H

/* Each is a declaration, and times the rest of its block. The name must be a literal. */
#define CYCLESTAT_SCOPE(name) CYCLESTAT_SCOPE_AT(__COUNTER__, "" name, CYCLESTAT_SITE_PLAIN)
#define CYCLESTAT_SCOPE_ELAPSED(name) \
	CYCLESTAT_SCOPE_AT(__COUNTER__, "" name, CYCLESTAT_SITE_ELAPSED)

#ifdef __cplusplus
#define CYCLESTAT_FUNCTION() \
	CYCLESTAT_SCOPE_AT(__COUNTER__, __PRETTY_FUNCTION__, CYCLESTAT_SITE_SIGNATURE)
#else
#define CYCLESTAT_FUNCTION() CYCLESTAT_SCOPE_AT(__COUNTER__, __func__, CYCLESTAT_SITE_PLAIN)
#endif

/* The rest is what those expand to. */

enum cyclestat_site_type {
	CYCLESTAT_SITE_PLAIN,
	CYCLESTAT_SITE_ELAPSED,
	CYCLESTAT_SITE_SIGNATURE /* a C++ signature, to be cut down to the qualified name */
};

/* The library fills in `stat` or `off` at first use, and keeps no pointer to the site. */
struct cyclestat_site {
	const char *name;
	int type;
	int off;
	struct cyclestat *stat;
};

CYCLESTAT_API void cyclestat_enter_site(struct cyclestat_span *scope, struct cyclestat_site *site);

CYCLESTAT_INLINE struct cyclestat_span *cyclestat_scope_open(struct cyclestat_span *scope,
							     struct cyclestat_site *site)
{
	if (__atomic_load_n(&site->off, __ATOMIC_RELAXED))
		return NULL;
	cyclestat_fence();
	cyclestat_enter_site(scope, site);
	cyclestat_fence();
	return scope;
}

CYCLESTAT_INLINE void cyclestat_scope_close(struct cyclestat_span *const *scope)
{
	if (*scope)
		cyclestat_leave(*scope);
}

#define CYCLESTAT_SCOPE_AT(number, name, type) CYCLESTAT_SCOPE_NUMBERED(number, name, type)
#define CYCLESTAT_SCOPE_NUMBERED(number, name, type)                                    \
	static struct cyclestat_site cyclestat_site_##number = { name, type, 0, NULL }; \
	struct cyclestat_span cyclestat_span_##number;                                  \
	struct cyclestat_span *const cyclestat_scope_##number                           \
		__attribute__((cleanup(cyclestat_scope_close), unused)) =               \
			cyclestat_scope_open(&cyclestat_span_##number, &cyclestat_site_##number)

#endif
