/* How long a call may be open before that is unusual, by the figures of its own stat. */
#pragma once

#include "common/model/model.h"

/* Anything shorter is soon over, and is then among the slow calls. */
#define OVERDUE_NS_MIN UINT64_C(500000000)

/*
 * Sets usual_ns and limit_ns of the entry's open scopes. Its figures must be those of all its
 * life, with the rows in order. 0 or -ENOMEM.
 */
int entry_judge_open(struct entry *entry);
