/* The programs that came with this one: in an install that may have moved, or in a build tree. */
#pragma once

#include <limits.h>

/* Fills in the path, which is in SBINDIR if the program is nowhere nearer. */
void find_sibling(const char *name, char path[PATH_MAX]);
