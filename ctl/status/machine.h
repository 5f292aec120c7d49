/* What about this machine bears on its clocks. */
#pragma once

#include <stdbool.h>

/* Whether the kernel is in the lockdown that limits BPF. */
bool kernel_is_locked_down(void);

/* For a bug report. It names neither the host nor a user. */
void print_machine(void);
