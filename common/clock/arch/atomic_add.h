#pragma once

#include <stdint.h>

/* With no add-to-memory instruction, only an atomic addition is safe from signal handlers. */
static inline void local_add(uint64_t *cell, uint64_t amount)
{
	__atomic_fetch_add(cell, amount, __ATOMIC_RELAXED);
}

static inline uint64_t local_increment(uint64_t *cell)
{
	return __atomic_add_fetch(cell, 1, __ATOMIC_RELAXED);
}
