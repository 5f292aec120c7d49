/* SPDX-License-Identifier: MIT */
/* The scope macros. Include <cyclestat.h>, not this. */
#ifndef CYCLESTAT_SCOPE_H
#define CYCLESTAT_SCOPE_H

/* Or gcc warns, with no option to stop it, of a scope's site in a C99 inline function. */
#ifndef __clang__
#pragma GCC system_header
#endif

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

/* cyclestat_enter() for a site's stat. */
CYCLESTAT_API void cyclestat_enter_site(struct cyclestat_span *scope, struct cyclestat_site *site);

/* All that a macro's scope keeps on the stack. The thread has the rest. */
struct cyclestat_block {
	uint64_t id;
	struct cyclestat *stat;
	uint32_t owner;
};

CYCLESTAT_API void cyclestat_block_open(struct cyclestat_block *block, struct cyclestat_site *site,
					const void *frame, const void *return_address);
CYCLESTAT_API void cyclestat_block_close(const struct cyclestat_block *block);

CYCLESTAT_INLINE struct cyclestat_block *cyclestat_scope_open(struct cyclestat_block *block,
							      struct cyclestat_site *site,
							      const void *frame,
							      const void *return_address)
{
	if (__atomic_load_n(&site->off, __ATOMIC_RELAXED))
		return CYCLESTAT_NULL;
	cyclestat_fence();
	cyclestat_block_open(block, site, frame, return_address);
	cyclestat_fence();
	return block;
}

CYCLESTAT_INLINE void cyclestat_scope_close(struct cyclestat_block *const *block)
{
	cyclestat_fence();
	if (*block)
		cyclestat_block_close(*block);
}

/*
 * C++ and clang refuse a jump past the scope's variable. gcc refuses one in C only past a type
 * whose size is not constant.
 */
/* clang-format off */
#if defined(__cplusplus) || defined(__clang__)
#define CYCLESTAT_NO_JUMP_PAST(number)
#else
#define CYCLESTAT_NO_JUMP_PAST(number) \
	_Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wvla\"") \
	typedef char cyclestat_jump_past_scope_##number[((void)0, 1)] __attribute__((unused)); \
	_Pragma("GCC diagnostic pop")
#endif

/* A C99 inline function may have a site in each file: they all find the same stat. */
#ifdef __clang__
#define CYCLESTAT_STATIC_SITE(name, type) \
	_Pragma("clang diagnostic push") \
	_Pragma("clang diagnostic ignored \"-Wstatic-local-in-inline\"") \
	static struct cyclestat_site cyclestat_here = { name, type, 0, CYCLESTAT_NULL }; \
	_Pragma("clang diagnostic pop")
#else
#define CYCLESTAT_STATIC_SITE(name, type) \
	static struct cyclestat_site cyclestat_here = { name, type, 0, CYCLESTAT_NULL };
#endif

/* The site's name has no number: every file must give an inline function's statics the same. */
#define CYCLESTAT_SCOPE_AT(number, name, type) CYCLESTAT_SCOPE_NUMBERED(number, name, type)
#define CYCLESTAT_SCOPE_NUMBERED(number, name, type) \
	CYCLESTAT_NO_JUMP_PAST(number) \
	struct cyclestat_block cyclestat_block_##number; \
	struct cyclestat_block *const cyclestat_scope_##number \
		__attribute__((cleanup(cyclestat_scope_close), unused)) = __extension__({ \
			CYCLESTAT_STATIC_SITE(name, type) \
			cyclestat_scope_open(&cyclestat_block_##number, &cyclestat_here, \
					     __builtin_dwarf_cfa(), __builtin_return_address(0)); \
		})
/* clang-format on */

#endif
