/* Spans, scopes, laps and phases. Each figure is held between stamps that the test takes. */
#include <setjmp.h>

#include "tests/unit/library.h"

#define LONG 200000

/* `inside` was spent within the stat's regions, and `outside` of the time since `start` was not. */
#define assert_total(name, start, inside, outside)                      \
	do {                                                            \
		uint64_t most = cyclestat_now() - (start) - (outside);  \
		uint64_t total = figures_of(cyclestat_get(name)).total; \
                                                                        \
		ck_assert_uint_ge(total, inside);                       \
		ck_assert_uint_le(total, most);                         \
	} while (0)

START_TEST(spans_may_overlap_move_and_be_abandoned)
{
	uint64_t start = cyclestat_now();
	struct cyclestat_span first = cyclestat_begin(cyclestat_get("first"));
	uint64_t before = spin(LONG);
	struct cyclestat_span second = cyclestat_begin(cyclestat_get("second"));
	uint64_t both = spin(LONG);
	struct cyclestat_span moved = second;

	cyclestat_begin(cyclestat_get("abandoned"));
	second = (struct cyclestat_span){ 0 };
	cyclestat_end(&first);

	uint64_t after = spin(LONG);

	cyclestat_end(&moved);
	assert_total("first", start, before + both, after);
	assert_total("second", start, both + after, before);
	assert_counts(cyclestat_get("abandoned"), 0, 0);
}
END_TEST

START_TEST(a_paused_span_adds_up_and_counts_once)
{
	uint64_t start = cyclestat_now(), running = 0, paused = 0;
	struct cyclestat_span span = cyclestat_begin(cyclestat_get("paused"));

	for (int i = 0; i < 5; i++) {
		if (i)
			cyclestat_resume(&span);
		running += spin(LONG);
		cyclestat_pause(&span);
		paused += spin(LONG);
	}
	cyclestat_end(&span);
	assert_total("paused", start, running, paused);
	assert_counts(cyclestat_get("paused"), 1, 0);
}
END_TEST

static void *end_span(void *span)
{
	cyclestat_end(span);
	return NULL;
}

START_TEST(an_elapsed_span_may_change_thread)
{
	struct cyclestat *stat = cyclestat_get_elapsed("request");
	uint64_t start = cyclestat_now();
	struct cyclestat_span span = cyclestat_begin(stat);
	uint64_t inside = spin(LONG);

	in_threads(1, end_span, &span);
	ck_assert_uint_le(figures_of(stat).total, cyclestat_now() - start);
	ck_assert_uint_ge(figures_of(stat).total, inside);
	assert_counts(stat, 1, 0);
}
END_TEST

static void *begin_span(void *span)
{
	*(struct cyclestat_span *)span = cyclestat_begin(cyclestat_get("handed on"));
	return NULL;
}

START_TEST(a_thread_does_not_inherit_the_spans_of_an_ended_one)
{
	struct cyclestat_span span;

	in_threads(1, begin_span, &span);
	in_threads(1, end_span, &span);
	assert_counts(cyclestat_get("handed on"), 0, 1);
}
END_TEST

static int returns_early(int count)
{
	CYCLESTAT_FUNCTION();
	for (int i = 0;; i++) {
		CYCLESTAT_SCOPE("round");
		CYCLESTAT_SCOPE_ELAPSED("round");
		if (i == count)
			return i;
	}
}

START_TEST(scopes_end_at_a_return)
{
	ck_assert_int_eq(returns_early(4), 4);
	assert_counts(cyclestat_get("returns_early"), 1, 0);
	assert_counts(cyclestat_get("round"), 5, 0);
	assert_counts(cyclestat_get_elapsed("round"), 5, 0);
}
END_TEST

static void descend(int depth, jmp_buf *escape)
{
	CYCLESTAT_FUNCTION();
	if (depth > 1)
		descend(depth - 1, escape);
	else if (escape)
		longjmp(*escape, 1);
}

START_TEST(deep_recursion_loses_no_sample)
{
	descend(5000, NULL);
	assert_counts(cyclestat_get("descend"), 5000, 0);
}
END_TEST

static void descend_and_escape(void)
{
	jmp_buf escape;

	if (!setjmp(escape))
		descend(10, &escape);
}

START_TEST(scopes_left_by_longjmp_record_nothing_and_spoil_nothing)
{
	{
		CYCLESTAT_SCOPE("outer");
		for (int i = 0; i < 10000; i++)
			descend_and_escape();
		descend(3, NULL);
	}
	assert_counts(cyclestat_get("outer"), 1, 0);
	assert_counts(cyclestat_get("descend"), 3, 0);
}
END_TEST

START_TEST(a_lap_is_charged_to_the_stat_that_ran)
{
	struct cyclestat *light = cyclestat_get("light"), *heavy = cyclestat_get("heavy");
	uint64_t start = cyclestat_now(), in_light = 0, in_heavy = 0;

	for (int i = 0; i < 20; i++) {
		ck_assert_ptr_eq(cyclestat_lap(light), i ? heavy : NULL);
		in_light += spin(LONG / 100);
		cyclestat_lap(heavy);
		in_heavy += spin(LONG);
	}
	ck_assert_ptr_eq(cyclestat_lap(NULL), heavy);

	uint64_t stopped = spin(LONG);

	ck_assert_ptr_null(cyclestat_lap(NULL));
	assert_total("light", start, in_light, in_heavy + stopped);
	assert_total("heavy", start, in_heavy, in_light + stopped);
	assert_counts(light, 20, 0);
	assert_counts(heavy, 20, 0);
}
END_TEST

START_TEST(the_background_takes_what_no_region_has)
{
	uint64_t start = cyclestat_now(), in_regions = 0, between = 0;

	ck_assert_ptr_null(cyclestat_background(cyclestat_get("phase")));
	between += spin(LONG);
	{
		CYCLESTAT_SCOPE("outer");
		CYCLESTAT_SCOPE("inner");
		in_regions += spin(LONG);
	}
	between += spin(LONG);

	struct cyclestat_span span = cyclestat_begin(cyclestat_get("span"));

	in_regions += spin(LONG);
	cyclestat_end(&span);
	cyclestat_lap(cyclestat_get("lap"));
	in_regions += spin(LONG);
	cyclestat_lap(NULL);
	ck_assert_ptr_eq(cyclestat_background(NULL), cyclestat_get("phase"));
	assert_total("phase", start, between, in_regions);
	assert_counts(cyclestat_get("phase"), 1, 0);
}
END_TEST

START_TEST(a_span_inside_a_scope_comes_off_the_background_once)
{
	uint64_t start = cyclestat_now(), inside;

	cyclestat_background(cyclestat_get("phase"));

	uint64_t between = spin(10 * LONG);

	{
		CYCLESTAT_SCOPE("scope");
		struct cyclestat_span span = cyclestat_begin(cyclestat_get("span"));

		inside = spin(10 * LONG);
		cyclestat_end(&span);
	}
	cyclestat_background(NULL);
	assert_total("phase", start, between, inside);
}
END_TEST

static void *start_phase(void *stat)
{
	cyclestat_background(stat);
	spin(LONG);
	return NULL;
}

START_TEST(a_phase_ends_with_its_thread)
{
	in_threads(3, start_phase, cyclestat_get("worker"));
	assert_counts(cyclestat_get("worker"), 3, 0);
	ck_assert_uint_ge(figures_of(cyclestat_get("worker")).min, LONG);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF(
		"library regions", spans_may_overlap_move_and_be_abandoned,
		a_paused_span_adds_up_and_counts_once, an_elapsed_span_may_change_thread,
		a_thread_does_not_inherit_the_spans_of_an_ended_one, scopes_end_at_a_return,
		deep_recursion_loses_no_sample,
		scopes_left_by_longjmp_record_nothing_and_spoil_nothing,
		a_lap_is_charged_to_the_stat_that_ran, the_background_takes_what_no_region_has,
		a_span_inside_a_scope_comes_off_the_background_once, a_phase_ends_with_its_thread);
}
