/* A plug-in that brings the library into a program that knows nothing of it. */
#include <cyclestat.h>

void plugin_work(void);

void plugin_work(void)
{
	CYCLESTAT_SCOPE("plug-in");
}

__attribute__((constructor, destructor)) static void load_or_unload(void)
{
	CYCLESTAT_FUNCTION();
}
