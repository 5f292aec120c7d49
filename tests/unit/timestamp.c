#include "ctl/timestamp.h"

#include <stdlib.h>

#include "common/clock/timer.h"
#include "common/report/format.h"
#include "tests/harness.h"

/* Monday 2025-03-31 12:00:00 CEST. The day before had 23 hours. */
#define NOON INT64_C(1743415200)
#define HOUR INT64_C(3600)

static bool parse(const char *text, uint64_t *ns)
{
	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", true);
	tzset();
	return parse_timestamp(text, NOON * NS_PER_SECOND, ns);
}

START_TEST(takes_what_journalctl_does)
{
	static const struct {
		const char *text;
		int64_t seconds_after_noon;
	} cases[] = {
		{ "now", 0 },
		{ " NOW\r\n", 0 },
		{ "-5min", -300 },
		{ "-90", -90 },
		{ "-1h 30m", -5400 },
		{ "-1.5h", -5400 },
		{ "-1M", -2629800 },
		{ "+2days3s", 48 * HOUR + 3 },
		{ "1 hour ago", -HOUR },
		{ "3000ms left", 3 },
		{ "today", -12 * HOUR },
		{ "Yesterday", -35 * HOUR },
		{ "yesterday 23:00", -13 * HOUR },
		{ "tomorrow", 12 * HOUR },
		{ "today UTC", -10 * HOUR },
		{ "03:00", -9 * HOUR },
		{ "12:00:07", 7 },
		{ "12:00 UTC", 2 * HOUR },
		{ "2025-03-31", -12 * HOUR },
		{ "25-03-31 12:01", 60 },
		{ "Mon 2025-03-31 12:00:00 CEST", 0 },
		{ "2025-03-31T10:00:00Z", 0 },
		{ "2025-03-31T12:00+01:00", HOUR },
		{ "@1743415201", 1 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		uint64_t ns = 0;

		ck_assert_msg(parse(cases[i].text, &ns) &&
				      ns == (uint64_t)(NOON + cases[i].seconds_after_noon) *
						      NS_PER_SECOND,
			      "%s", cases[i].text);
	}
}
END_TEST

START_TEST(refuses_the_rest)
{
	static const char *const texts[] = {
		"",
		"-",
		"@",
		"5min",
		"-5 parsecs",
		"--5s",
		"-5min ago",
		"25:00",
		"12:00 XYZ",
		"2025-02-30",
		"Tue 2025-03-31",
		"2025-03-31 12",
		"2025-03-31T",
		"todayish",
		" ago",
		"-1..5s",
		"12:00+01 UTC",
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		uint64_t ns = 7;

		ck_assert_msg(!parse(texts[i], &ns) && ns == 7, "%s", texts[i]);
	}
}
END_TEST

/* Also in the hour that comes twice each autumn. */
START_TEST(reads_back_the_times_that_reports_print)
{
	uint64_t ns = 0;

	ck_assert(parse("2025-10-26 02:00 CEST", &ns));

	const uint64_t autumn_ns = ns;

	for (int i = 0; i < 2000; i++) {
		uint64_t time_ns =
			autumn_ns + random_below((i % 2 ? 2 : 9000) * HOUR * 1000) * NS_PER_MS;

		ck_assert(parse(format_time_of_day(time_ns).text, &ns));
		ck_assert_uint_eq(ns, time_ns);
	}
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("timestamp", takes_what_journalctl_does, refuses_the_rest,
			reads_back_the_times_that_reports_print);
}
