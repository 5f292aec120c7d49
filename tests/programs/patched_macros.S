/* For the assembler: the two ends of a function that has an unwind table. */
.macro begin name
	.globl \name
	.type \name, %function
	.balign 16
\name:
	.cfi_startproc
.endm

.macro end name
	.cfi_endproc
	.size \name, . - \name
.endm
