/* The main() of every Check program: runs its suite and prints TAP. See harness.h. */
#include "tests/harness.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint64_t random_state = 1;

/* SplitMix64. */
uint64_t random_u64(void)
{
	random_state += 0x9e3779b97f4a7c15;

	uint64_t mixed = random_state;

	mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9;
	mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
	return mixed ^ (mixed >> 31);
}

uint64_t random_below(uint64_t bound)
{
	return random_u64() % bound;
}

uint64_t random_magnitude(void)
{
	uint64_t shift = random_below(64);

	return random_u64() >> shift;
}

Suite *suite_of(const char *name, const TTest *const *tests)
{
	Suite *suite = suite_create(name);
	TCase *tcase = tcase_create(name);

	for (; *tests; tests++)
		tcase_add_test(tcase, *tests);
	suite_add_tcase(suite, tcase);
	return suite;
}

/* Check knows no skips, so skip_test() fails with a mark. Returns the count of true failures. */
static int print_results(FILE *tap, TestResult **results)
{
	char *line = NULL;
	size_t size = 0;
	int failures = 0;

	while (getline(&line, &size, tap) > 0) {
		if (strncmp(line, "not ok ", strlen("not ok ")) != 0) {
			fputs(line, stdout);
			continue;
		}

		TestResult *result = *results++;

		if (strstr(line, SKIP_MARK)) {
			fputs(line + strlen("not "), stdout);
		} else {
			printf("%s# at %s:%d\n", line, tr_lfile(result), tr_lno(result));
			failures++;
		}
	}
	free(line);
	return failures;
}

int main(void)
{
	const char *seed = getenv("TEST_SEED");
	FILE *tap = tmpfile();
	char tap_path[32];

	if (!tap)
		err(EXIT_FAILURE, "cannot create a temporary file");
	snprintf(tap_path, sizeof(tap_path), "/proc/self/fd/%d", fileno(tap));
	if (seed)
		random_state = strtoull(seed, NULL, 0);
	printf("# TEST_SEED=%" PRIu64 "\n", random_state);
	fflush(stdout);

	/* Check's own 4 seconds are too few for a busy machine or an emulator. */
	setenv("CK_DEFAULT_TIMEOUT", "120", 0);

	SRunner *runner = srunner_create(test_suite());

	srunner_set_tap(runner, tap_path);
	srunner_run_all(runner, CK_SILENT);

	TestResult **failed = srunner_failures(runner);
	int failures = print_results(tap, failed);

	free(failed);
	srunner_free(runner);
	fclose(tap);
	return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
