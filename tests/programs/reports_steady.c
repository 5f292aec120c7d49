/* Records a burst of 100,000 samples of 7, and then steadily until it is killed. */
#include <cyclestat.h>
#include <unistd.h>

int main(void)
{
	struct cyclestat *size = cyclestat_get_values("size", "bytes");

	for (int i = 0; i < 100000; i++)
		cyclestat_record(size, 7);
	for (;;) {
		CYCLESTAT_SCOPE_ELAPSED("nap");

		cyclestat_record(size, 42);
		cyclestat_count(cyclestat_get_counter("\033[2J解析"), 1);
		usleep(2000);
	}
}
