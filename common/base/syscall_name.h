#pragma once

#include <stdint.h>

/* Such as "futex", for a program of this one's word size; NULL if the build knew no such call. */
const char *syscall_name(uint32_t number);
