/* What patching knows that the library does not: what was left out, and what it all cost. */
#pragma once

#include "common/model/model.h"
#include "ctl/attach/patch/server.h"

/* Marks rows and adds notes. `cpu_ns` is the time of all the command's processes. */
void patch_annotate(const struct server *server, uint64_t cpu_ns, struct snapshot *snapshot);

/* A line for each function, on standard output. */
void patch_list(const struct planner *planner);

/* Says why each function that was named is not patched. */
void patch_print_refusals(const struct planner *planner);
