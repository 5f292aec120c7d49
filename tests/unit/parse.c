#include "common/base/parse.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/clock/timer.h"
#include "common/report/format.h"
#include "tests/harness.h"

#define ROUNDS 2000

static const char *in_random_case(char *text)
{
	for (char *at = text; *at; at++)
		*at = (char)(random_below(2) ? toupper(*at) : *at);
	return text;
}

START_TEST(a_whole_number_is_taken_just_within_its_bounds)
{
	static const char *const bad[] = { "", "-1", "+1", " 1", "1x", "99999999999999999999" };
	char text[32];

	for (int round = 0; round < ROUNDS; round++) {
		size_t least = (size_t)random_below(9), most = (size_t)random_below(9),
		       wanted = (size_t)random_below(9);
		size_t number = SIZE_MAX;
		bool is_within = least <= wanted && wanted <= most;

		snprintf(text, sizeof(text), "%zu", wanted);
		ck_assert_int_eq(parse_whole(text, least, most, &number), is_within);
		ck_assert_uint_eq(number, is_within ? wanted : SIZE_MAX);
	}
	for (size_t i = 0, number; i < ARRAY_SIZE(bad); i++)
		ck_assert_msg(!parse_whole(bad[i], 0, SIZE_MAX, &number), "took '%s'", bad[i]);
}
END_TEST

START_TEST(a_clock_is_known_by_its_whole_name_in_any_case)
{
	for (int round = 0; round < ROUNDS; round++) {
		enum clock_id wanted = (enum clock_id)random_below(CLK_COUNT), clock = CLK_COUNT;
		char text[32];
		int length = snprintf(text, sizeof(text), "%s", clock_names[wanted]);

		ck_assert_ptr_nonnull(strstr(CLOCK_CHOICES, text));
		ck_assert(parse_clock(in_random_case(text), &clock));
		text[length - 1] = '\0';
		ck_assert(!parse_clock(text, &clock));
		ck_assert_int_eq(clock, wanted);
	}
}
END_TEST

START_TEST(a_duration_is_exact_in_every_unit)
{
	static const char *const units[] = { "us", "ms", "s", "", "m", "min", "h", "d" };
	static const uint64_t unit_us[] = { 1,	      1000,	1000000,    1000000,
					    60000000, 60000000, 3600000000, 86400000000 };

	for (int round = 0; round < ROUNDS; round++) {
		size_t unit = (size_t)random_below(ARRAY_SIZE(units));
		uint64_t unit_ns = unit_us[unit] * 1000, ns = 0;
		uint64_t whole = random_magnitude() % (UINT32_MAX * NS_PER_SECOND / unit_ns);
		uint64_t eighths = whole <= UINT32_MAX ? random_below(8) : 0;
		char text[64];

		snprintf(text, sizeof(text), "%" PRIu64 ".%03" PRIu64 "%*s%s", whole, eighths * 125,
			 (int)random_below(3), "", units[unit]);
		ck_assert_msg(parse_duration(in_random_case(text), &ns), "refused '%s'", text);
		ck_assert_uint_eq(ns, whole * unit_ns + eighths * unit_ns / 8);
	}
}
END_TEST

START_TEST(what_is_no_duration_is_refused)
{
	static const char *const bad[] = { "", "s", "-1s", "nan", "inf", "1w", "1s2", "54000d" };
	uint64_t ns;

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		ck_assert_msg(!parse_duration(bad[i], &ns), "took '%s'", bad[i]);
}
END_TEST

START_TEST(nspid_is_found_after_any_number_of_groups)
{
	for (int round = 0; round < 100; round++) {
		int fd = memfd_create("status", MFD_CLOEXEC);
		uint32_t depth = 1 + (uint32_t)random_below(33), id = 0;
		char path[32];

		dprintf(fd, "Name:\tNSpid:\t7\nGroups:\t%*s\nNSpid:", (int)random_below(99999), "");
		for (uint32_t level = 0; level < depth; level++) {
			id = 1 + (uint32_t)random_below(1 << 22);
			dprintf(fd, "\t%" PRIu32, id);
		}
		dprintf(fd, "\nNSpgid:\t1\n");
		snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);

		struct nspid ids = nspid_read(AT_FDCWD, path);

		ck_assert_uint_eq(ids.depth, depth);
		ck_assert_uint_eq(ids.innermost, id);
		close(fd);
	}
	ck_assert_int_eq(nspid_read(AT_FDCWD, "/proc/self/status").innermost, getpid());
	ck_assert_uint_eq(nspid_read(AT_FDCWD, "/proc/0/status").depth, 0);
}
END_TEST

START_TEST(a_percentile_reads_back_as_it_is_written)
{
	static const char *const bad[] = {
		"", "p", ".5", "5.", "100.01", "p500", "999", "1.23456"
	};
	uint32_t rank;

	for (int round = 0; round < ROUNDS; round++) {
		uint32_t wanted = (uint32_t)random_below(PERCENTILE(100) + 1);
		struct formatted name = format_percentile(wanted);

		ck_assert(parse_percentile(name.text + random_below(2), &rank));
		ck_assert_uint_eq(rank, wanted);
	}
	ck_assert(parse_percentile("P999", &rank) && rank == PERCENTILE(99.9));
	ck_assert(parse_percentile("100%", &rank) && rank == PERCENTILE(100));
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		ck_assert_msg(!parse_percentile(bad[i], &rank), "%s", bad[i]);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("parse", a_whole_number_is_taken_just_within_its_bounds,
			a_clock_is_known_by_its_whole_name_in_any_case,
			a_duration_is_exact_in_every_unit, what_is_no_duration_is_refused,
			a_percentile_reads_back_as_it_is_written,
			nspid_is_found_after_any_number_of_groups);
}
