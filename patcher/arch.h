/* What the patcher needs to know about the machine. Each has a .c and a .S file. */
#pragma once

#define IMPORTS_MAX 256
#define IMPORT_STUB_SIZE 16
/* How many words of a call's arguments the guard passes on, beyond those in registers. */
#define STACK_ARGUMENTS 8

#ifndef __ASSEMBLER__
#include "patcher/protocol.h"

/* How far a jump goes. */
extern const uintptr_t jump_reach;

/* The relocations that fill in the GOT. */
extern const uint32_t call_relocation, address_relocation;

void arch_start(void);

/* Fills the site's bytes with a jump that goes so far from their start. */
void arch_encode_jump(const struct patch_site *site, uintptr_t distance,
		      uint8_t bytes[PATCH_SITE_SIZE_MAX]);

/* Gives a fixup's word, for a file that is so much further from the trampolines. */
uint32_t arch_fix_up(uint32_t word, uintptr_t distance);
#endif
