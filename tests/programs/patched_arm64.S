/* Functions of an exact shape, for the patcher: see patched_x86_64.S for what each is for. */
#include "tests/programs/patched_macros.S"

.macro open_frame
	stp x29, x30, [sp, -32]!
	.cfi_adjust_cfa_offset 32
	str x19, [sp, 16]
.endm

.macro close_frame
	ldr x19, [sp, 16]
	ldp x29, x30, [sp], 32
	.cfi_adjust_cfa_offset -32
.endm

/* Applies ldr or str to all of a struct registers at x19, but the flags. */
.macro all_registers operation
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18
	\operation x\n, [x19, 8 * \n]
	.endr
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
	\operation q\n, [x19, 256 + 16 * \n]
	.endr
.endm

	.text
begin keep_all
	b keep_rest
end keep_all

begin keep_rest
	hint 34
	ret
end keep_rest

begin call_with_registers
	open_frame
	.irp n, 8, 9, 10, 11, 12, 13, 14, 15
	str d\n, [sp, -16]!
	.cfi_adjust_cfa_offset 16
	.endr
	mov x19, x0
	ldr x0, [x19, 8 * 19]
	msr nzcv, x0
	all_registers ldr
	bl keep_all
	all_registers str
	mrs x0, nzcv
	str x0, [x19, 8 * 19]
	.irp n, 15, 14, 13, 12, 11, 10, 9, 8
	ldr d\n, [sp], 16
	.cfi_adjust_cfa_offset -16
	.endr
	close_frame
	ret
end call_with_registers

/* Its first instruction, which must move, is relative to the code. */
begin jump_within
	adrp x1, resume_pointer
	ldr x16, [x1, :lo12:resume_pointer]
	br x16
.Lresume:
	add x0, x0, x0
	ret
end jump_within

begin call_soon
	hint 25 /* paciasp */
	open_frame
	mov x0, 1
	bl branch_at_once
	close_frame
	hint 29 /* autiasp */
	ret
end call_soon

begin branch_at_once
	cbz x0, 1f
	add x0, x0, 5
1:	ret
end branch_at_once

begin loop_to_entry
	subs x0, x0, 1
	b.gt loop_to_entry
	mov x0, 7
	ret
end loop_to_entry

begin spin
	mov x1, x0
1:	subs x0, x0, 1
	b.ne 1b
	ret
end spin

begin jump_if_odd
	tbnz x0, 0, work
	mov x0, 0
	ret
end jump_if_odd

begin jump_by_pointer
	add x0, x0, 1
	mov x17, x1
	br x17
end jump_by_pointer

begin jump_by_plt
	b labs
end jump_by_plt

begin ping
	subs x0, x0, 1
	b.gt pong
	mov x0, 1
	ret
end ping

begin pong
	subs x0, x0, 1
	b.gt ping
	mov x0, 2
	ret
end pong

begin unfit_data
	ldr w0, 1f
	ret
1:	.word 0xd65f03c0
end unfit_data

	.data
	.balign 8
resume_pointer:
	.quad .Lresume

	.section .note.GNU-stack, "", %progbits
