// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* An object of its own, since libbpf refuses one that so much as mentions a kernel's types. */
#define WITHOUT_BTF
#include "bpf/sched.bpf.c" /* NOLINT: it is the same program */
