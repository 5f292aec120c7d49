#pragma once

#include "daemon/collector/collector.h"

/*
 * Sets the service or container of a process that is not listed yet. One that is already gone
 * takes that of the latest process of the same user and name, or else of the next to come.
 */
void assign_service(struct collector *collector, struct record *process, bool has_ended);
