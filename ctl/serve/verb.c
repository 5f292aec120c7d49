/* `serve` is a separate program: loading its HTTP libraries would double every verb's start-up. */
#include <err.h>
#include <stdlib.h>
#include <unistd.h>

#include "ctl/sibling.h"
#include "ctl/verbs.h"

int verb_serve(int argc, char **argv)
{
	char path[PATH_MAX];

	(void)argc;
	find_sibling("cyclestat-serve", path);
	execv(path, argv);
	warn("cannot run %s", path);
	return EXIT_FAILURE;
}
