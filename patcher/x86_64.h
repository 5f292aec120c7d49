/* What x86_64_hooks.S shares with the C code, and with the trampolines that the tool writes. */
#pragma once

#define RED_ZONE 128
/* For xsave: the upper halves of ymm and zmm, the mask registers, and zmm16 to zmm31. */
#define WIDE_STATE 0xe4
