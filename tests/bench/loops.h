/* The loops that the region benchmark times. loops.c is in the program, and in a plug-in too. */
#pragma once

#include <stdint.h>

#include "common/clock/timer.h"

#ifdef __cplusplus
extern "C" {
#endif

#define MANY_STATS 1000
#define SCRIPT_LENGTH 65536

/* Inputs that the compiler cannot foresee, and the peers' shared state. */
struct bench_inputs {
	uint64_t values[SCRIPT_LENGTH];
	uint16_t choices[SCRIPT_LENGTH]; /* below MANY_STATS */
	uint32_t table[8192];
	struct cyclestat *stats[MANY_STATS];
	struct hdr_histogram *histograms[MANY_STATS];
	struct hdr_histogram *own_histograms[2]; /* the main thread's, and the other's */
	struct cyclestat *counter;
	void (*count_by_call)(void); /* the plug-in's */
};

extern struct bench_inputs inputs;

typedef void loop(long times);

#define KEEP(value) __asm__ volatile("" : : "r"(value))

/* About as long as a region's own cost, and busy with loads. */
static inline uint32_t some_work(uint32_t seed)
{
	uint32_t sum = 0;

	for (uint32_t i = 0; i < 32; i++)
		sum += inputs.table[(seed + i * 2654435761U) >> 19];
	KEEP(sum);
	return sum;
}

#define LOOP(name, ...)                            \
	void name(long times)                      \
	{                                          \
		for (long i = 0; i < times; i++) { \
			__VA_ARGS__;               \
		}                                  \
	}

#define BETWEEN_STAMPS(...)            \
	uint64_t start = timer_read(); \
	__VA_ARGS__;                   \
	uint64_t value = timer_read() - start

loop stamp, stamps, scope, span, now_and_record, lap, record, count, plain_count, called_count;
loop work, stamps_work, scope_work, span_work, many_spans;
loop hdr, hdr_atomic, hdr_work, hdr_atomic_work, hdr_record_atomic, many_hdr;
loop cxx_scope, cxx_hdr, prometheus_cpp;

void count_by_call(void);

#ifdef __cplusplus
}
#endif
