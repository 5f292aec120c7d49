#include "patcher/x86_64.h"

#include <cpuid.h>
#include <elf.h>
#include <string.h>

#include "patcher/arch.h"

const uintptr_t jump_reach = INT32_MAX;
const uint32_t call_relocation = R_X86_64_JUMP_SLOT, address_relocation = R_X86_64_GLOB_DAT;

uint64_t wide_state_size; /* for the assembly; 0 on a CPU that has none */

static uint64_t measure_wide_state(void)
{
	unsigned a, b, features, d, enabled, end = 0;

	__cpuid(1, a, b, features, d);
	if (!(features & bit_OSXSAVE))
		return 0;
	__asm__("xgetbv" : "=a"(enabled), "=d"(d) : "c"(0));
	/* In a guest each cpuid traps, and the last component ends last. */
	if (enabled & WIDE_STATE) {
		unsigned size, offset;

		__cpuid_count(0xd, 31 - __builtin_clz(enabled & WIDE_STATE), size, offset, a, d);
		end = offset + size;
	}
	return end;
}

void arch_start(void)
{
	wide_state_size = measure_wide_state();
}

void arch_encode_jump(const struct patch_site *site, uintptr_t distance,
		      uint8_t bytes[PATCH_SITE_SIZE_MAX])
{
	const uint8_t jump = 0xe9, short_jump = 0xeb, trap = 0xcc;
	uint32_t from_end = (uint32_t)distance - PATCH_JUMP_SIZE;

	memset(bytes, trap, PATCH_SITE_SIZE_MAX);
	if (site->size < PATCH_JUMP_SIZE) {
		bytes[0] = short_jump;
		bytes[1] = (uint8_t)site->relay_distance;
	} else {
		bytes[0] = jump;
		memcpy(bytes + 1, &from_end, sizeof(from_end));
	}
}

uint32_t arch_fix_up(uint32_t word, uintptr_t distance)
{
	return word + (uint32_t)distance;
}
