/* Which events are opened on machines with several kinds of core, from a simulated sysfs. */
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock/counters.h"
#include "tests/harness.h"

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	(void)status, (void)kind, (void)place;
	return remove(path);
}

/* Each of `files` is "PATH TEXT". */
static struct counter_recipe recipe_on(const char *const *files, const char *event)
{
	char directory[] = "/tmp/cyclestat-pmus.XXXXXX";

	ck_assert_ptr_nonnull(mkdtemp(directory));
	for (; *files; files++) {
		char path[128];

		snprintf(path, sizeof(path), "%s/%.*s", directory, (int)strcspn(*files, " "),
			 *files);
		for (char *slash = path + sizeof(directory); (slash = strchr(slash, '/'));
		     slash++) {
			*slash = '\0';
			mkdir(path, 0700);
			*slash = '/';
		}

		FILE *file = fopen(path, "w");

		ck_assert_ptr_nonnull(file);
		fprintf(file, "%s\n", strchr(*files, ' ') + 1);
		fclose(file);
	}

	struct counter_recipe recipe =
		counter_recipe_for(directory, &event_types[event_find(event)]);

	nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
	return recipe;
}

static const char *const hybrid_intel[] = {
	"cpu_atom/type 10",
	"cpu_atom/cpus 16-23",
	"cpu_core/type 4",
	"cpu_core/cpus 0-15",
	"uncore_imc/type 12",
	"uncore_imc/cpumask 0",
	NULL,
};

static const char *const big_little[] = {
	"armv8_cortex_a53/type 8",
	"armv8_cortex_a53/cpus 0-3",
	"armv8_cortex_a53/events/cpu_cycles event=0x0011",
	"armv8_cortex_a72/type 9",
	"armv8_cortex_a72/cpus 4-5",
	"armv8_cortex_a72/events/cpu_cycles event=0x0011",
	"armv8_cortex_a72/events/stall_backend event=0x0024",
	NULL,
};

START_TEST(one_kind_of_core_takes_the_generic_event)
{
	struct counter_recipe recipe = recipe_on(big_little + 3, "instructions");

	ck_assert_uint_eq(recipe.count, 1);
	ck_assert_uint_eq(recipe.pmus[0].type, PERF_TYPE_HARDWARE);
	ck_assert_uint_eq(recipe.pmus[0].config, PERF_COUNT_HW_INSTRUCTIONS);
}
END_TEST

START_TEST(hybrid_intel_names_each_pmu_in_the_config)
{
	struct counter_recipe recipe = recipe_on(hybrid_intel, "instructions");

	ck_assert_uint_eq(recipe.count, 2);
	ck_assert_uint_eq(recipe.pmus[0].type, PERF_TYPE_HARDWARE);
	ck_assert_uint_eq(recipe.pmus[0].config, 0xa00000001);
	ck_assert_uint_eq(recipe.pmus[1].config, 0x400000001);
	ck_assert_uint_eq(recipe_on(hybrid_intel, "page-faults").count, 1);
}
END_TEST

START_TEST(a_kind_of_core_that_is_absent_is_left_out)
{
	static const char *const no_e_cores[] = { "cpu_atom/type 10", "cpu_atom/cpus ",
						  "cpu_core/type 4", "cpu_core/cpus 0-11", NULL };
	struct counter_recipe recipe = recipe_on(no_e_cores, "cycles");

	ck_assert_uint_eq(recipe.count, 1);
	ck_assert_uint_eq(recipe.pmus[0].config, 0x400000000);
}
END_TEST

START_TEST(big_little_takes_each_pmus_own_type_and_number)
{
	struct counter_recipe recipe = recipe_on(big_little, "cycles");

	ck_assert_uint_eq(recipe.count, 2);
	for (size_t i = 0; i < recipe.count; i++) {
		ck_assert_uint_eq(recipe.pmus[i].type, 8 + i);
		ck_assert_uint_eq(recipe.pmus[i].config, 0x11);
	}
}
END_TEST

START_TEST(an_event_that_some_cores_lack_is_not_offered)
{
	ck_assert_uint_eq(recipe_on(big_little, "stalled-cycles-backend").count, 0);
	ck_assert_uint_eq(recipe_on(big_little, "ref-cycles").count, 0);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("recipes", one_kind_of_core_takes_the_generic_event,
			hybrid_intel_names_each_pmu_in_the_config,
			a_kind_of_core_that_is_absent_is_left_out,
			big_little_takes_each_pmus_own_type_and_number,
			an_event_that_some_cores_lack_is_not_offered);
}
