/* Programs whose samples can be counted exactly. */
#include <locale.h>
#include <signal.h>

#include "tests/programs/scenario.h"

static void regions(void)
{
	time_regions("region", number_argument());
}

static void *record_many(void *stat)
{
	for (uint64_t i = (uint64_t)number_argument(); i; i--)
		cyclestat_record(stat, i % 1000);
	return NULL;
}

static void four_threads(void)
{
	in_threads(4, record_many, cyclestat_get("shared"));
}

static void killed(void)
{
	regions();
	cyclestat_count(cyclestat_get_counter("counter"), 5);
	raise(SIGKILL);
}

static void *record_until_stopped(void *stat)
{
	while (access("stop", F_OK) != 0)
		for (uint64_t i = 0; i < 100000; i++)
			cyclestat_record(stat, i % 100);
	return NULL;
}

/* Values below 128 have a bin each, so the bins give the sum too. */
static void busy(void)
{
	in_threads(2, record_until_stopped, cyclestat_get("busy"));
}

/* 100 samples, then 150 more once the file "go" exists. */
static void two_bursts(void)
{
	for (uint64_t i = 0; i < 250; i++) {
		while (i == 100 && access("go", F_OK) != 0)
			usleep(1000);
		cyclestat_record(cyclestat_get("bursts"), 50000 + 10 * (i % 10));
	}
	pause();
}

/* It records in a trickle once the file "go" exists. */
static void before_the_daemon(void)
{
	struct cyclestat *stat = cyclestat_get("early");
	long pages = 0, total = number_argument();

	for (long i = 0; i < total; i++) {
		cyclestat_record(stat, (uint64_t)i & 0xffff);
		if (i == 0x10000 || i == 0x20000)
			pages = resident_pages();
	}
	REQUIRE(total <= 0x20000 || resident_pages() - pages < 8);
	announce("ready");
	await("go");
	while (access("stop", F_OK) != 0) {
		time_regions("late", 1);
		usleep(10000);
	}
}

static void *end_span(void *span)
{
	cyclestat_end(span);
	return NULL;
}

static void across_threads(void)
{
	struct cyclestat_span plain = cyclestat_begin(cyclestat_get("plain"));
	struct cyclestat_span elapsed = cyclestat_begin(cyclestat_get_elapsed("elapsed"));

	usleep(20000);
	in_threads(1, end_span, &plain);
	in_threads(1, end_span, &elapsed);
}

static void misuse(void)
{
	struct cyclestat_span span = cyclestat_begin(cyclestat_get("ended twice")), inner;

	cyclestat_end(&span);
	cyclestat_end(&span);
	time_regions("ended twice", 1000);

	span = cyclestat_begin(cyclestat_get("resumed while running"));
	cyclestat_resume(&span);

	cyclestat_enter(&span, cyclestat_get("outer"));
	cyclestat_enter(&inner, cyclestat_get("left late"));
	cyclestat_leave(&span);
	cyclestat_leave(&inner);

	time_regions(NULL, 1);
	cyclestat_record(cyclestat_get_linear("no width", 10, 0), 1);
	cyclestat_record(cyclestat_get_linear("no bins", 0, 10), 1);
	cyclestat_record(cyclestat_get_linear("too many bins", UINT32_MAX, 1), 1);
	cyclestat_record(cyclestat_get_linear("too wide", 10, UINT64_MAX), 1);

	span = cyclestat_begin(cyclestat_get_values("values timed", "bytes"));
	cyclestat_end(&span);
	cyclestat_record(cyclestat_get_counter("counter recorded"), 1);
	cyclestat_count(cyclestat_get("time counted"), 1);
	cyclestat_allocated(cyclestat_get_counter("counter allocated"), 1);
	cyclestat_count(cyclestat_get_pool("pool counted"), 1);
}

static void many_stats(void)
{
	char name[32];

	for (long i = 0; i < number_argument(); i++) {
		snprintf(name, sizeof(name), "stat %ld", i);
		time_regions(name, 1);
	}
}

/* Each stat needs bins in every octave. */
static void wide_stats(void)
{
	char name[32];

	for (long i = 0; i < number_argument(); i++) {
		snprintf(name, sizeof(name), "stat %ld", i);
		for (int shift = 0; shift < 100; shift++)
			cyclestat_record(cyclestat_get(name), UINT64_C(1) << shift % 50);
	}
}

static void trials(void)
{
	for (int trial = 0; trial < 3; trial++) {
		REQUIRE(cyclestat_restart(cyclestat_get("kernel")) == 0);
		for (int run = 0; run < 10; run++)
			cyclestat_record(cyclestat_get("kernel"), run || trial ? 100 : 10000);
		REQUIRE(figures_of(cyclestat_get("kernel")).count == 10);
	}
}

static void odd_names(void)
{
	char long_name[1000] = "";

	for (size_t i = 0; i + 3 < sizeof(long_name); i += 2)
		memcpy(long_name + i, "\xc3\xa9", 3);
	setlocale(LC_ALL, "");
	time_regions(long_name, 1);
	time_regions("", 1);
	time_regions("%s%n \"quoted\" \\", 1);
	time_regions("\033[2J\n\xff\xfe", 1);
	cyclestat_record(cyclestat_get_values("long unit", long_name), UINT64_MAX);
	REQUIRE(cyclestat_print(stdout) == 0);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(regions), SCENARIO(four_threads),	SCENARIO(killed),
		SCENARIO(busy),	   SCENARIO(before_the_daemon), SCENARIO(across_threads),
		SCENARIO(misuse),  SCENARIO(many_stats),	SCENARIO(wide_stats),
		SCENARIO(trials),  SCENARIO(odd_names),		SCENARIO(two_bursts),
	};

	return play(argc, argv, scenarios, ARRAY_SIZE(scenarios));
}
