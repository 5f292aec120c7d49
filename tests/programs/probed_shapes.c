/* Functions of an exact shape. Those named refused_* are never called. */
#include "ctl/attach/assembly.h"
#include "tests/programs/probed.h"

#define FUNCTION(name, code) ASM_FUNCTION(#name, code)

#define IDLE_EXIT ".globl idle_exit\n.type idle_exit, %function\n.size idle_exit, 1\nidle_exit:"

#if defined(__x86_64__)
#define SPIN "mov %rdi, %rax; 1: dec %rax; jnz 1b; ret"
FUNCTION(idle, "push %rbx; xor %eax, %eax; pop %rbx;" IDLE_EXIT "ret");
FUNCTION(empty, "endbr64; mov %rdi, %rax; ret");
FUNCTION(count_down, "1: dec %rdi; jg 1b; xor %eax, %eax; ret");
FUNCTION(skip_data, "jmp 2f; 1: .byte 0xc3, 0xc3, 0xb8; 2: movzbl 1b(%rip), %eax;"
		    "add %rdi, %rax; rep ret");
FUNCTION(tail_directly, "inc %rdi; jmp work");
FUNCTION(tail_if_odd, "test $1, %dil; jnz work; xor %eax, %eax; ret");
FUNCTION(tail_by_pointer, "mov %rdi, %rax; test %rdi, %rdi; jz 1f; jmp *%rsi; 1: ret");
FUNCTION(tail_by_plt, "jmp usleep@PLT");
FUNCTION(tail_to_tick, "jmp tick");
FUNCTION(refused_endless, "push %rax; call abort@PLT");
FUNCTION(refused_table, ".cfi_startproc; lea 1f(%rip), %rax; add (%rax), %rax; jmp *%rax;"
			"1: .byte 0xc3, 0, 0, 0; ret; .cfi_endproc");
FUNCTION(refused_overlap, "test %edi, %edi; jz 1f + 1; 1: mov $0xc3c3c3c3, %eax; ret");
FUNCTION(refused_garbage, "test %edi, %edi; jz 1f; .byte 0x06; 1: ret");
FUNCTION(refused_prefix, "push %rax; pop %rax; .byte 0x2e; ret");
FUNCTION(vector_first,
	 "vpcmpeqb %ymm0, %ymm1, %ymm2; kmovd %k0, %eax; push %rax; rdpkru; pop %rax; ret");

#elif defined(__aarch64__)
#define SPIN "mov x1, x0; 1: subs x0, x0, 1; b.ne 1b; ret"
FUNCTION(idle, "stp x29, x30, [sp, -16]!; ldp x29, x30, [sp], 16;" IDLE_EXIT "ret");
FUNCTION(empty, "hint 34; ret");
FUNCTION(count_down, "1: subs x0, x0, 1; b.gt 1b; ret");
FUNCTION(skip_data, "b 2f; 1: .word 0xd65f03c0; 2: ldr w1, 1b; add x0, x0, x1; ret");
FUNCTION(tail_directly, "add x0, x0, 1; b work");
FUNCTION(tail_if_odd, "tbnz x0, 0, work; ret");
FUNCTION(tail_by_pointer, "cbz x0, 1f; mov x16, x1; br x16; 1: ret");
FUNCTION(tail_by_plt, "b usleep");
FUNCTION(tail_to_tick, "b tick");
FUNCTION(refused_endless, "stp x29, x30, [sp, -16]!; bl abort");
FUNCTION(refused_table, "adr x0, 1f; ldr w1, [x0]; br x1; 1: .word 0xd65f03c0; ret");
FUNCTION(refused_exclusive, "1: ldxr x1, [x0]; stxr w2, x1, [x0]; cbnz w2, 1b; ret");

#elif defined(__arm__)
#define SPIN "push {r4, lr}; 1: subs r0, r0, #1; bne 1b; pop {r4, pc}"
FUNCTION(idle, "push {r4, lr};" IDLE_EXIT "pop {r4, pc}");
FUNCTION(empty, "bx lr");
FUNCTION(count_down, "1: subs r0, r0, #1; bgt 1b; bx lr");
FUNCTION(skip_data, "b 2f; 1: .word 0xe12fff1e; 2: ldr r1, 1b; eor r0, r0, r1; bx lr");
FUNCTION(tail_directly, "add r0, r0, #1; b work");
FUNCTION(tail_if_odd, "tst r0, #1; bne work; bx lr");
FUNCTION(tail_by_pointer, "cmp r0, #0; bxeq lr; bx r1");
FUNCTION(tail_by_plt, "b usleep");
FUNCTION(tail_to_tick, "b tick");
FUNCTION(refused_endless, "push {r4, lr}; bl abort");
FUNCTION(refused_table, "ldr pc, [pc, r0, lsl #2]; bx lr; .word 0xe12fff1e");
FUNCTION(refused_exclusive, "1: ldrex r1, [r0]; strex r2, r1, [r0]; cmp r2, #0; bne 1b; bx lr");
#else
/* attach does not support this machine, and its tests are skipped: these need only link. */
#define SPIN ""
FUNCTION(idle, "");
FUNCTION(empty, "");
FUNCTION(count_down, "");
FUNCTION(skip_data, "");
FUNCTION(tail_directly, "");
FUNCTION(tail_to_tick, "");
FUNCTION(tail_if_odd, "");
FUNCTION(tail_by_pointer, "");
FUNCTION(tail_by_plt, "");
#endif

FUNCTION(spin_short, SPIN);
FUNCTION(spin_long, SPIN);
