/* What x86_64.S shares with the C code, and with the trampolines that the tool writes. */
#pragma once

#define RED_ZONE 128
#define IMPORTS_MAX 256
#define IMPORT_STUB_SIZE 16
/* For xsave: the upper halves of ymm and zmm, the mask registers, and zmm16 to zmm31. */
#define WIDE_STATE 0xe4
