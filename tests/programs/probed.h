#pragma once

#if defined(__clang__)
#define WHOLE noinline
#else
#define WHOLE noipa
#endif

/* A function that is really called, in code that the kernel can probe. */
#if defined(__arm__)
#define PROBED __attribute__((WHOLE, target("arm")))
#else
#define PROBED __attribute__((WHOLE))
#endif

/* In probed_shapes.c, in assembly, so that no compiler can change their shape. */
long spin_short(long rounds), spin_long(long rounds); /* two instructions a round */
long idle(long value); /* a usual prologue and epilogue, with the return labelled idle_exit */
long empty(long value);
long count_down(long rounds); /* loops back to its first instruction */
long skip_data(long value);   /* adds a constant in its midst, which reads as a return */
long tail_directly(long round);
long tail_to_tick(long round);
long tail_if_odd(long round);
long tail_by_pointer(long round, long (*next)(long)); /* returns at once if round is 0 */
long tail_by_plt(long microseconds);
