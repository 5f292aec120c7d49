/* The shortest program that uses the library. */
#include <cyclestat.h>

int main(void)
{
	CYCLESTAT_SCOPE("main");
	return 0;
}
