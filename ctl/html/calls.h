/* Slow calls, each of which calls.js draws as a timeline. */
#pragma once

#include <stdio.h>

#include "common/model/model.h"

/* A figure for each stat that has slow calls. False if out of memory. */
bool html_slow_calls(FILE *out, const struct entry *entry);
