/* What BPF adds to the context switches and the new threads of a process that it follows. */
#pragma once

#include "common/abi/protocol.h"

/* Fills in switch_ns and thread_ns, in about a tenth of a second; or leaves them. */
void bpf_cost_measure(const char *directory, struct clock_info *cputicks);
