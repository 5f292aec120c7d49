/*
 * What every Check program shares. The program defines test_suite(), and the harness runs it:
 *
 *	START_TEST(adds) { uint64_t n = random_below(100); ck_assert_uint_eq(n + n, 2 * n); }
 *	END_TEST
 *	Suite *test_suite(void) { return SUITE_OF("sums", adds); }
 */
#pragma once

#include <check.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

Suite *test_suite(void);

/* A suite of plain tests. Fixtures, loops and signals take Check's own calls. */
#define SUITE_OF(name, ...) suite_of(name, (const TTest *const[]){ __VA_ARGS__, NULL })
Suite *suite_of(const char *name, const TTest *const *tests);

/* Ends the running test as skipped. The reason starts "no hardware: " if that is the cause. */
#define skip_test(reason) ck_abort_msg(SKIP_MARK "%s", reason)
#define SKIP_MARK "# SKIP "

/* Each test draws the same sequence, which TEST_SEED in the environment changes. */
uint64_t random_u64(void);
uint64_t random_below(uint64_t bound);
/* Every bit length is as likely as any other, so that small values turn up too. */
uint64_t random_magnitude(void);

#ifdef __cplusplus
}
#endif
