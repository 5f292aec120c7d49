#include "ctl/sibling.h"

#include <libgen.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/abi/names.h"

void find_sibling(const char *name, char path[PATH_MAX])
{
	static const char *const places[] = { ".", "../sbin", "../daemon" };
	char *self = realpath("/proc/self/exe", NULL);
	const char *home = self ? dirname(self) : NULL;
	bool found = false;

	for (size_t i = 0; home && !found && i < ARRAY_SIZE(places); i++)
		found = snprintf(path, PATH_MAX, "%s/%s/%s", home, places[i], name) < PATH_MAX &&
			access(path, X_OK) == 0;
	free(self);
	if (!found)
		snprintf(path, PATH_MAX, SBINDIR "/%s", name);
}
