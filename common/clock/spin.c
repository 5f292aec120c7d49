#include "common/clock/spin.h"

void spin(size_t rounds)
{
	for (size_t i = 0; i < rounds; i++)
		__asm__ volatile("" : "+r"(i));
}
