#pragma once

#include "common/model/model.h"

/* Removes the rows and paths that hold nothing, as most do after a subtraction. 0 or -ENOMEM. */
int entry_prune(struct entry *entry);

/* Whether a pruned entry has no figures at all. */
bool entry_is_idle(const struct entry *entry);
