#include <elf.h>
#include <string.h>

#include "patcher/arch.h"

#define BRANCH 0x14000000U
#define BRANCH_OFFSET 0x03ffffffU
#define ADRP_OFFSET 0x60ffffe0U

const uintptr_t jump_reach = (1 << 27) - 4;
const uint32_t call_relocation = R_AARCH64_JUMP_SLOT, address_relocation = R_AARCH64_GLOB_DAT;

void arch_start(void)
{
}

void arch_encode_jump(const struct patch_site *site, uintptr_t distance,
		      uint8_t bytes[PATCH_SITE_SIZE_MAX])
{
	uint32_t word = arch_fix_up(BRANCH, distance);

	(void)site;
	memcpy(bytes, &word, sizeof(word));
}

/* It is a branch or an adrp. */
uint32_t arch_fix_up(uint32_t word, uintptr_t distance)
{
	if ((word & ~BRANCH_OFFSET) == BRANCH)
		return BRANCH | ((word + (uint32_t)(distance / 4)) & BRANCH_OFFSET);

	uint32_t pages = (word >> 5 << 2 | (word >> 29 & 3)) + (uint32_t)(distance >> 12);

	return (word & ~ADRP_OFFSET) | (pages & 3) << 29 | (pages >> 2 & 0x7ffff) << 5;
}
