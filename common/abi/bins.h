/* Which bin a value falls in. The BPF programs include this too, so it needs no libc. */
#pragma once

#ifdef __bpf__
#include <linux/types.h>
typedef __u32 uint32_t;
typedef __u64 uint64_t;
#else
#include <stdint.h>
#endif

/* 64 bins an octave: a bin's midpoint is within 0.8% of every value in it. */
#define LOG_BITS 6
#define LOG_BIN_COUNT ((64 - LOG_BITS + 1) << LOG_BITS)
#define LINEAR_BINS_MAX 65536

/* Log-linear if nbins is 0; otherwise nbins bins of width divisor, then one for overflow. */
struct layout {
	uint32_t nbins;
	uint64_t divisor;
};

/* value must not be 0. */
static inline uint32_t highest_bit(uint64_t value)
{
#ifdef __bpf__
	/* BPF has no such instruction, and branches would multiply the verifier's work. */
	uint32_t bit = 0;

#pragma unroll
	for (uint32_t step = 32; step; step /= 2) {
		uint64_t negated = -(value >> step);

		__asm__("" : "+r"(negated)); /* or clang turns the sign test back into a branch */
		uint32_t shift = (uint32_t)(negated >> 63) * step;

		value >>= shift;
		bit += shift;
	}
	return bit;
#elif defined(__x86_64__) && !defined(__LZCNT__)
	/*
	 * bsr is slow on AMD. This encoding is lzcnt where there is one, and bsr elsewhere. The two
	 * differ by an exclusive or with 63, which is just what they give for 1.
	 */
	uint64_t found, correction;

	__asm__("lzcnt %0, %0" : "=r"(found) : "0"(value) : "cc");
	__asm__("lzcnt %0, %0" : "=r"(correction) : "0"((uint64_t)1) : "cc");
	return (uint32_t)(found ^ correction);
#else
	return 63 ^ (uint32_t)__builtin_clzll(value);
#endif
}

static inline uint32_t log_bin(uint64_t value)
{
	uint32_t shift = highest_bit(value | 1U << LOG_BITS) - LOG_BITS;

	return (shift << LOG_BITS) + (uint32_t)(value >> shift);
}

static inline uint32_t layout_bin(struct layout layout, uint64_t value)
{
	if (!layout.nbins)
		return log_bin(value);

	uint64_t bin = value / layout.divisor;

	return bin < layout.nbins ? (uint32_t)bin : layout.nbins;
}

static inline uint32_t layout_bin_count(struct layout layout)
{
	return layout.nbins ? layout.nbins + 1 : LOG_BIN_COUNT;
}

/* The least value in a bin. */
static inline uint64_t layout_bin_low(struct layout layout, uint32_t bin)
{
	if (layout.nbins)
		return bin * layout.divisor;

	uint32_t octave = bin >> LOG_BITS;
	uint32_t shift = octave ? octave - 1 : 0;

	return (uint64_t)(bin - (shift << LOG_BITS)) << shift;
}

/* The greatest value in a bin. */
static inline uint64_t layout_bin_high(struct layout layout, uint32_t bin)
{
	if (bin + 1 == layout_bin_count(layout))
		return ~(uint64_t)0;
	return layout_bin_low(layout, bin + 1) - 1;
}

/* The functions above take only layouts that pass this. */
static inline int layout_is_valid(struct layout layout)
{
	if (!layout.nbins)
		return !layout.divisor;
	return layout.nbins <= LINEAR_BINS_MAX && layout.divisor &&
	       layout.divisor <= ~(uint64_t)0 / layout.nbins;
}
