/*
 * Between a trampoline and the C code. Every register is kept, because a caller that was built with
 * -fipa-ra relies on those that its callee does not use.
 *
 * A trampoline steps over the red zone, pushes a jump's target if there is one, pushes the
 * function's id, and calls one of the hooks.
 */
#include <cet.h>

#include "patcher/arch.h"
#include "patcher/x86_64.h"

#define XSAVE_HEADER 512

.macro function name
	.globl \name
	.hidden \name
	.type \name, @function
	.balign 32
\name:
	.cfi_startproc
	_CET_ENDBR
.endm

.macro open_frame
	push %rbp
	.cfi_adjust_cfa_offset 8
	.cfi_offset %rbp, -16
	mov %rsp, %rbp
	.cfi_def_cfa_register %rbp
.endm

.macro close_frame name
	pop %rbp
	.cfi_def_cfa %rsp, 8
	ret
	.cfi_endproc
	.size \name, . - \name
.endm

/* Both change rax and rdx. The state is at the stack pointer, 64-byte aligned. */
.macro save_wide_state
	sub wide_state_size(%rip), %rsp
	and $-64, %rsp
	xor %edx, %edx
	.irp word, 0, 1, 2, 3, 4, 5, 6, 7
	mov %rdx, XSAVE_HEADER + 8 * \word(%rsp)
	.endr
	mov $WIDE_STATE, %eax
	xsave (%rsp)
.endm

.macro restore_wide_state
	xor %edx, %edx
	mov $WIDE_STATE, %eax
	xrstor (%rsp)
.endm

.macro hook name, handler, pushed
function \name
	open_frame
	push %rax
	seto %al /* popf is slow */
	lahf
	.irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
	push %\register
	.endr
#ifdef __AVX__
	save_wide_state /* in such a build, our own code changes it */
#endif
	sub $16 * 16, %rsp
	and $-16, %rsp
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	movaps %xmm\n, 16 * \n(%rsp)
	.endr

	mov 16(%rbp), %edi
	lea 16 + \pushed + RED_ZONE(%rbp), %rsi
	.if \pushed > 8
	mov 24(%rbp), %rdx
	.endif
	call \handler

	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	movaps 16 * \n(%rsp), %xmm\n
	.endr
#ifdef __AVX__
	add $16 * 16, %rsp
	restore_wide_state
#endif
	lea -10 * 8(%rbp), %rsp
	.irp register, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax
	pop %\register
	.endr
	add $0x7f, %al
	sahf
	pop %rax
	close_frame \name
.endm

	.text
hook enter_hook, on_enter, 8
hook return_hook, on_return, 8
hook jump_hook, on_jump, 16

/* See imports.c. Stub N goes on to import_targets[N]. */
function import_stubs
	.set .Lindex, 0
	.rept IMPORTS_MAX
	.if .Lindex
	_CET_ENDBR
	.endif
	mov import_targets + 8 * .Lindex(%rip), %r11
	jmp guard_import
	.balign IMPORT_STUB_SIZE
	.set .Lindex, .Lindex + 1
	.endr
	.cfi_endproc
	.size import_stubs, . - import_stubs

/* Calls r11. Outside a hook, it is the program that called the library, and nothing needs saving. */
function guard_import
	mov hooked_frame@gottpoff(%rip), %r10
	cmpq $0, %fs:(%r10)
	jne 1f
	jmp *%r11
1:	open_frame
	push %rax
	push %rdx
	mov imports_entered@gottpoff(%rip), %r10
	incl %fs:(%r10)
	cmpq $0, wide_state_size(%rip)
	je 2f
	save_wide_state
2:	.set .Lword, STACK_ARGUMENTS
	.rept STACK_ARGUMENTS
	pushq 8 + 8 * .Lword(%rbp)
	.set .Lword, .Lword - 1
	.endr
	mov -8(%rbp), %rax
	mov -16(%rbp), %rdx

	call *%r11

	mov %rax, -8(%rbp)
	mov %rdx, -16(%rbp)
	add $8 * STACK_ARGUMENTS, %rsp
	cmpq $0, wide_state_size(%rip)
	je 3f
	restore_wide_state
3:	mov imports_entered@gottpoff(%rip), %r10
	decl %fs:(%r10)
	lea -16(%rbp), %rsp
	pop %rdx
	pop %rax
	close_frame guard_import

	.section .note.GNU-stack, "", @progbits
