/* Getting the patcher into a command. */
#pragma once

/* Why that cannot be done, or NULL. */
const char *preload_obstacle(const char *command);

/* These set the environment for it, and put it back. */
void preload_begin(void);
void preload_end(void);
