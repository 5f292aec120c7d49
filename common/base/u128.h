/* Unsigned 128-bit arithmetic that wraps, since 32-bit CPUs have no __int128. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct u128 {
	uint64_t low, high;
};

static inline struct u128 u128_add(struct u128 a, struct u128 b)
{
	uint64_t low = a.low + b.low;

	return (struct u128){ low, a.high + b.high + (low < a.low) };
}

static inline struct u128 u128_sub(struct u128 a, struct u128 b)
{
	return (struct u128){ a.low - b.low, a.high - b.high - (a.low < b.low) };
}

static inline struct u128 u128_product(uint64_t a, uint64_t b)
{
	uint64_t a_low = (uint32_t)a, a_high = a >> 32, b_low = (uint32_t)b, b_high = b >> 32;
	uint64_t middle = a_high * b_low + (a_low * b_low >> 32);
	uint64_t other = a_low * b_high + (uint32_t)middle;

	return (struct u128){ a * b, a_high * b_high + (middle >> 32) + (other >> 32) };
}

static inline double u128_to_double(struct u128 value)
{
	return (double)value.high * 0x1p64 + (double)value.low;
}
