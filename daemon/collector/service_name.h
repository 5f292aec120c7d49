#pragma once

/*
 * Names the container and the service that a control group's path speaks of, as
 * "CONTAINER/SERVICE" or either alone. Gives NULL for neither, or else a string to free.
 */
char *service_name(const char *cgroup);
