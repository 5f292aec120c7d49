/* Functions written in assembly, for probes that must meet exactly known instructions. */
#pragma once

/* The kernel cannot probe Thumb, so a Thumb build switches to ARM mode and back. */
#if defined(__thumb__)
#define IN_PROBEABLE_MODE(code) ".arm\n" code ".thumb\n"
#else
#define IN_PROBEABLE_MODE(code) code
#endif

#define ASM_FUNCTION(name, code)                                                               \
	__asm__(".pushsection .text\n.balign 16\n" IN_PROBEABLE_MODE(                          \
		".globl " name "\n.type " name ", %function\n" name ":\n" code "\n.size " name \
		", . - " name "\n") ".popsection")
