/* SPDX-License-Identifier: MIT */
/* All that is inline: the off check, the caller's frame, and fences. Include <cyclestat.h>. */
#ifndef CYCLESTAT_INLINE_H
#define CYCLESTAT_INLINE_H

/* With CYCLESTAT=off, and only then, a stat's address has this bit set. */
#define CYCLESTAT_OFF_BIT 4
#define CYCLESTAT_IS_OFF(stat) (CYCLESTAT_CAST(uintptr_t, stat) & CYCLESTAT_OFF_BIT)

CYCLESTAT_INLINE void cyclestat_fence(void)
{
#ifndef CYCLESTAT_ORDERED
#elif defined(__x86_64__)
	__asm__ __volatile__("lfence" ::: "memory");
#elif defined(__aarch64__) || (defined(__arm__) && __ARM_ARCH >= 7)
	__asm__ __volatile__("isb" ::: "memory");
#else
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
#endif
}

CYCLESTAT_INLINE struct cyclestat_span cyclestat_begin_inline(struct cyclestat *stat)
{
	if (CYCLESTAT_IS_OFF(stat)) {
		struct cyclestat_span off;

		off.stat = stat;
		return off;
	}
#ifdef CYCLESTAT_ORDERED
	{
		struct cyclestat_span span = (cyclestat_fence(), cyclestat_begin(stat));

		cyclestat_fence();
		return span;
	}
#else
	return cyclestat_begin(stat);
#endif
}

CYCLESTAT_INLINE void cyclestat_end_inline(struct cyclestat_span *span)
{
	cyclestat_fence();
	if (!span || !CYCLESTAT_IS_OFF(span->stat))
		cyclestat_end(span);
}

/* The caller's frame and return address show later whether a longjmp has left it. */
CYCLESTAT_API void cyclestat_enter_from(struct cyclestat_span *scope, struct cyclestat *stat,
					const void *frame, const void *return_address);

CYCLESTAT_INLINE void cyclestat_enter_inline(struct cyclestat_span *scope, struct cyclestat *stat)
{
	cyclestat_fence();
	cyclestat_enter_from(scope, stat, __builtin_dwarf_cfa(), __builtin_return_address(0));
	cyclestat_fence();
}

#define cyclestat_enter(scope, stat) cyclestat_enter_inline(scope, stat)
#define cyclestat_begin(stat) cyclestat_begin_inline(stat)
#define cyclestat_end(span) cyclestat_end_inline(span)

#ifdef CYCLESTAT_ORDERED
#define CYCLESTAT_FENCED(call) (cyclestat_fence(), call, cyclestat_fence())
#define CYCLESTAT_FENCED_VALUE(type, call)                         \
	__extension__({                                            \
		type cyclestat_result = (cyclestat_fence(), call); \
		cyclestat_fence();                                 \
		cyclestat_result;                                  \
	})

#define cyclestat_pause(span) CYCLESTAT_FENCED(cyclestat_pause(span))
#define cyclestat_resume(span) CYCLESTAT_FENCED(cyclestat_resume(span))
#define cyclestat_end_work(span, units) CYCLESTAT_FENCED(cyclestat_end_work(span, units))
#define cyclestat_leave(scope) CYCLESTAT_FENCED(cyclestat_leave(scope))
#define cyclestat_lap(next) CYCLESTAT_FENCED_VALUE(struct cyclestat *, cyclestat_lap(next))
#define cyclestat_now() CYCLESTAT_FENCED_VALUE(uint64_t, cyclestat_now())
#endif

#endif
