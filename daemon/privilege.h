/* Giving up what each half does not use. Those that return int log why they fail. */
#pragma once

#include "daemon/settings.h"

/* Whether this process is root, and able to take another identity. */
bool privilege_can_change_user(void);

/* Becomes the user, unless that is NO_USER, and keeps only what the broker needs, for good. */
int privilege_keep_for_broker(struct user_ids user, bool use_bpf);

int privilege_drop_all(void);
