/* Functions of an exact shape, for the patcher. Those named unfit_* must be left as they are. */
#include <cet.h>

#include "tests/programs/patched_macros.S"

	.text
/* It changes nothing, and goes by a tail call so that all three hooks run. */
begin keep_all
	nopl 0(%rax, %rax, 1)
	nopl 0(%rax, %rax, 1)
	jmp keep_rest
end keep_all

begin keep_rest
	nopl 0(%rax, %rax, 1)
	nopl 0(%rax, %rax, 1)
	ret
end keep_rest

/* Loads the registers from a struct registers, calls keep_all(), and stores them back. */
begin call_with_registers
	push %rbx
	.cfi_adjust_cfa_offset 8
	mov %rdi, %rbx
	mov $0xe6, %eax /* SSE, AVX and AVX-512 */
	xor %edx, %edx
	xrstor 256(%rbx)
	.set .Lat, 0
	.irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
	mov .Lat(%rbx), %\register
	.set .Lat, .Lat + 8
	.endr
	push 72(%rbx)
	popf
	call keep_all
	pushf
	pop 72(%rbx)
	.set .Lat, 0
	.irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
	mov %\register, .Lat(%rbx)
	.set .Lat, .Lat + 8
	.endr
	mov $0xe6, %eax
	xor %edx, %edx
	xsave 256(%rbx)
	pop %rbx
	.cfi_adjust_cfa_offset -8
	ret
end call_with_registers

/* A leaf whose argument waits in the red zone while it jumps through a register to itself. */
begin jump_within
	mov %rdi, -8(%rsp)
	mov %rdi, -128(%rsp)
	mov resume_pointer(%rip), %rax
	jmp *%rax
.Lresume:
	mov -8(%rsp), %rax
	add -128(%rsp), %rax
	ret
end jump_within

/* Its first instruction, which must move, has an immediate after a distance. */
begin compare_global
	cmpl $0x12345678, magic(%rip)
	sete %al
	movzbl %al, %eax
	ret
end compare_global

/* Only a short jump fits before its call. The padding after it is the relay. */
begin call_soon
	sub $8, %rsp
	.cfi_adjust_cfa_offset 8
	call compare_global
	add $8, %rsp
	.cfi_adjust_cfa_offset -8
	lea 0x1000(%rax), %eax
	ret
end call_soon

begin loop_to_entry
	sub $1, %rdi
	nop
	jg loop_to_entry
	mov $7, %eax
	ret
end loop_to_entry

begin spin
	mov %rdi, %rax
	nopl 0(%rax)
1:	dec %rax
	jnz 1b
	ret
end spin

begin jump_if_odd
	test $1, %dil
	jnz work
	xor %eax, %eax
	ret
end jump_if_odd

begin jump_by_pointer
	add $1, %rdi
	jmp *%rsi
end jump_by_pointer

begin jump_by_plt
	jmp labs@PLT
end jump_by_plt

/* They call each other for as long as the argument lasts, and all in one frame. */
begin ping
	sub $1, %rdi
	jg pong
	mov $1, %eax
	ret
end ping

begin pong
	sub $1, %rdi
	jg ping
	mov $2, %eax
	ret
end pong

/* No jump fits between the two places that the table leads to, not even a short one. */
begin unfit_cases
	lea .Lcases(%rip), %rdx
	movslq (%rdx, %rdi, 4), %rax
	add %rdx, %rax
	xor %ecx, %ecx
	jmp *%rax
.Lfirst:
	inc %ecx
.Lsecond:
	ret
.Lthird:
	mov $3, %eax
	ret
end unfit_cases

begin unfit_early_call
	push %rax
	.cfi_adjust_cfa_offset 8
	call work
	pop %rcx
	.cfi_adjust_cfa_offset -8
	ret
end unfit_early_call

begin unfit_data
	lea 1f(%rip), %rax
	movzbl 4(%rax), %eax
	ret
1:	.byte 0x90, 0x90, 0x90, 0x90, 0xc3, 0x90
end unfit_data

begin unfit_overlap
	test %edi, %edi
	nopl 0(%rax)
	jz 1f + 1
1:	mov $0xc3c3c3c3, %eax
	ret
end unfit_overlap

	.globl unfit_bare
	.type unfit_bare, @function
	.balign 16
unfit_bare:
	mov $1, %eax
	ret
	.size unfit_bare, . - unfit_bare

	.section .rodata
	.balign 4
.Lcases:
	.long .Lfirst - .Lcases, .Lsecond - .Lcases, .Lthird - .Lcases
magic:
	.long 0x12345678

	.data
	.balign 8
resume_pointer:
	.quad .Lresume

	.section .note.GNU-stack, "", @progbits
