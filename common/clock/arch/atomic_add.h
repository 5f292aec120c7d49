#pragma once

#include <stdint.h>

/* With no add-to-memory instruction, only an atomic addition is safe from signal handlers. */
static inline void local_add(uint64_t *cell, uint64_t amount)
{
	__atomic_fetch_add(cell, amount, __ATOMIC_RELAXED);
}
