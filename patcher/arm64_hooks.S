/*
 * Between a trampoline and the C code. Every register is kept, because a caller that was built with
 * -fipa-ra relies on those that its callee does not use.
 *
 * A trampoline saves x16, x17 and x30 in 32 bytes of the stack. It calls a hook with the function's
 * id in w16, and a jump's target in x17.
 */
#include "patcher/arch.h"

#define TRAMPOLINE_FRAME 32
#define BTI_C hint 34

.macro function name
	.globl \name
	.hidden \name
	.type \name, %function
	.balign 16
\name:
	.cfi_startproc
.endm

.macro open_frame
	stp x29, x30, [sp, -16]!
	.cfi_adjust_cfa_offset 16
	.cfi_offset x29, -16
	.cfi_offset x30, -8
	mov x29, sp
	.cfi_def_cfa_register x29
.endm

.macro close_frame name
	mov sp, x29
	ldp x29, x30, [sp], 16
	.cfi_def_cfa sp, 0
	.cfi_restore x29
	.cfi_restore x30
	ret
	.cfi_endproc
	.size \name, . - \name
.endm

/* Applies stp or ldp to pairs of registers of one size, at rising offsets from the stack pointer. */
.macro pairs operation, size, first, second, rest:vararg
	\operation \first, \second, [sp, .Loffset]
	.set .Loffset, .Loffset + 2 * \size
	.ifnb \rest
	pairs \operation, \size, \rest
	.endif
.endm

#define FLAGS_AT 0
#define SAVED_SIZE (16 + 18 * 8 + 32 * 16)

.macro all_registers operation
	.set .Loffset, 16
	pairs \operation, 8, x0, x1, x2, x3, x4, x5, x6, x7, x8, x9, x10, x11, x12, x13, x14, x15, x18, x19
	pairs \operation, 16, q0, q1, q2, q3, q4, q5, q6, q7, q8, q9, q10, q11, q12, q13, q14, q15
	pairs \operation, 16, q16, q17, q18, q19, q20, q21, q22, q23, q24, q25, q26, q27, q28, q29, q30, q31
.endm

.macro hook name, handler
function \name
	BTI_C
	open_frame
	sub sp, sp, SAVED_SIZE
	all_registers stp
	mrs x0, nzcv
	str x0, [sp, FLAGS_AT]

	mov w0, w16
	add x1, x29, 16 + TRAMPOLINE_FRAME
	mov x2, x17
	bl \handler

	ldr x0, [sp, FLAGS_AT]
	msr nzcv, x0
	all_registers ldp
	close_frame \name
.endm

/* Leaves the address of a thread's variable in x9, and changes x10. */
.macro locate variable
	mrs x9, tpidr_el0
	adrp x10, :gottprel:\variable
	ldr x10, [x10, :gottprel_lo12:\variable]
	add x9, x9, x10
.endm

.macro count_import operation
	locate imports_entered
	ldr w10, [x9]
	\operation w10, w10, 1
	str w10, [x9]
.endm

	.text
hook enter_hook, on_enter
hook return_hook, on_return
hook jump_hook, on_jump

/* See imports.c. Stub N goes on to import_targets[N]. */
function import_stubs
	.set .Lindex, 0
	.rept IMPORTS_MAX
	BTI_C
	adrp x17, import_targets + 8 * .Lindex
	ldr x17, [x17, :lo12:import_targets + 8 * .Lindex]
	b guard_import
	.set .Lindex, .Lindex + 1
	.endr
	.cfi_endproc
	.size import_stubs, . - import_stubs

/* Calls x17. The hook has saved every register, so this need only count. */
function guard_import
	locate hooked_frame
	ldr x10, [x9]
	cbnz x10, 1f
	br x17
1:	open_frame
	count_import add
	.set .Loffset, 16 + 8 * STACK_ARGUMENTS
	.rept STACK_ARGUMENTS / 2
	.set .Loffset, .Loffset - 16
	ldp x9, x10, [x29, .Loffset]
	stp x9, x10, [sp, -16]!
	.endr
	blr x17
	count_import sub
	close_frame guard_import

	.section .note.GNU-stack, "", %progbits
