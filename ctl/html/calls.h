/* Slow calls, each of which calls.js draws as a timeline. */
#pragma once

#include <stdio.h>

#include "common/report/ranking.h"

/* A figure for each stat that has slow calls, the longest first. False if out of memory. */
bool html_slow_calls(FILE *out, const struct ranking *ranking);
