/* Adding up a full batch of samples, and their squares. */
#pragma once

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "libclient/base.h"

/* The sum wraps, and the squares are right only if the true sum fits in 32 bits. */
struct batch_sums {
	uint64_t sum, squares;
};

#ifdef __SSE2__
/* The last pair is left out: a wide load would stall behind the store of the newest sample. */
#define PAIRED_SAMPLES (BATCH_SIZE - 2)

ALWAYS_INLINE uint64_t add_lanes(__m128i lanes)
{
	return (uint64_t)lanes[0] + (uint64_t)lanes[1];
}

ALWAYS_INLINE struct batch_sums sum_pairs(const uint64_t batch[BATCH_SIZE])
{
	__m128i sum = _mm_setzero_si128(), squares = sum;

#pragma GCC unroll 8
	for (int i = 0; i < PAIRED_SAMPLES; i += 2) {
		__m128i pair = _mm_loadu_si128((const void *)&batch[i]);

		sum = _mm_add_epi64(sum, pair);
		squares = _mm_add_epi64(squares, _mm_mul_epu32(pair, pair));
	}
	return (struct batch_sums){ add_lanes(sum), add_lanes(squares) };
}
#else
#define PAIRED_SAMPLES 0
#define sum_pairs(batch) ((struct batch_sums){ 0 })
#endif

ALWAYS_INLINE struct batch_sums sum_batch(const uint64_t batch[BATCH_SIZE])
{
	struct batch_sums sums = sum_pairs(batch);

#pragma GCC unroll 16
	for (int i = PAIRED_SAMPLES; i < BATCH_SIZE; i++) {
		uint64_t value = LOAD(batch[i]);

		sums.sum += value;
		sums.squares += (uint64_t)(uint32_t)value * (uint32_t)value;
	}
	return sums;
}
