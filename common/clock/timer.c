#include "common/clock/timer.h"

#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#if defined(__x86_64__)
/* The kernel takes a TSC that it finds unstable off this list. With no list, assume the best. */
bool timer_is_usable(void)
{
	char list[128] = " ";
	int fd = open("/sys/devices/system/clocksource/clocksource0/available_clocksource",
		      O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return true;

	ssize_t length = read(fd, list + 1, sizeof(list) - 2);

	close(fd);
	return length <= 0 || strstr(list, " tsc");
}
#elif defined(__arm__) && __ARM_ARCH >= 7
/* The event stream comes from the generic timer, which a Cortex-A8 or A9 lacks. */
bool timer_is_usable(void)
{
	const unsigned long hwcap_evtstrm = 1UL << 21;

	return getauxval(AT_HWCAP) & hwcap_evtstrm;
}
#elif defined(__aarch64__)
bool timer_is_usable(void)
{
	return true;
}
#else
bool timer_is_usable(void)
{
	return false;
}
#endif

/* An interrupt between the two clocks would skew the pair, so keep the tightest of a few. */
struct timer_pair timer_pair_on(clockid_t clock)
{
	struct timer_pair best = { 0 };
	uint64_t best_width = UINT64_MAX;
	uint64_t before = timer_read();

	for (int attempt = 0; attempt < 2; attempt++) {
		uint64_t ns = clock_ns(clock);
		uint64_t after = timer_read();

		if (after - before <= best_width) {
			best_width = after - before;
			best = (struct timer_pair){ .ticks = before + best_width / 2, .ns = ns };
		}
		before = after;
	}
	return best;
}

uint64_t timer_hz_since(struct timer_pair earlier)
{
	if (timer_stated_hz())
		return timer_stated_hz();

	struct timer_pair now = timer_pair_now();

	if (now.ns <= earlier.ns || now.ticks <= earlier.ticks)
		return 0;
	return (uint64_t)((double)(now.ticks - earlier.ticks) * 1e9 /
			  (double)(now.ns - earlier.ns));
}
