/* What a user would write first. */
#include <cyclestat.h>

int main(void)
{
	for (int i = 0; i < 1234; i++) {
		CYCLESTAT_SCOPE("installed");
	}
	return 0;
}
