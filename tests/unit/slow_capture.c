/* Which calls the library keeps as slow, and what it keeps of them. Time is simulated. */
#include <string.h>

#include "common/abi/calls.h"
#include "libclient/arena.h"
#include "libclient/settings.h"
#include "libclient/thread.h"
#include "tests/unit/library.h"
#include "tests/unit/own_timer.h"
#include "tests/unit/stepping.h"

#define CHILDREN 5
#define CALLS_MAX (WORST_CALLS + RECENT_CALLS)

__thread uint64_t own_ticks = 1;

static struct cyclestat *request, *children[CHILDREN];

static void set_up(void)
{
	static const char *const names[CHILDREN] = { "a", "b", "c", "d", "e" };

	request = cyclestat_get("request");
	cyclestat_get_table(children, "", names, CHILDREN);
	settings.timer_is_usable = true; /* ours is, on any machine */
}

static void spend_us(uint64_t us)
{
	own_ticks += us * ticks_per_us();
}

static void call_for(struct cyclestat *stat, uint64_t us)
{
	struct cyclestat_span scope;

	cyclestat_enter(&scope, stat);
	spend_us(us);
	cyclestat_leave(&scope);
}

/* They take from `us` to half as much again. */
static void usual_requests(int count, uint64_t us)
{
	while (count--)
		call_for(request, us + random_below(us / 2));
}

static const struct segment_scope *own_scope(const struct segment_call *call)
{
	return (const void *)(call + 1);
}

/* The first if `item` is NULL, and NULL after the last. */
static const struct segment_item *next_item(const struct segment_call *call,
					    const struct segment_item *item)
{
	const char *items = (const char *)(call + 1);
	const char *next = item ? (const char *)item + item->size : items;

	return next < items + call->length ? (const void *)next : NULL;
}

/* Gives how many calls of that stat are kept, and the last to end. */
static size_t kept_calls(const struct cyclestat *stat, const struct segment_call **latest)
{
	const struct segment_call *call;
	size_t count = 0;

	for (uint32_t offset = current_thread->record->calls; offset; offset = call->record.next) {
		call = arena_at(offset);
		if (!call->length || own_scope(call)->item.subject != stat_record(stat))
			continue;
		if (!count++ || own_scope(call)->start > own_scope(*latest)->start)
			*latest = call;
	}
	return count;
}

static size_t kept_count(const struct cyclestat *stat)
{
	const struct segment_call *latest;

	return kept_calls(stat, &latest);
}

/* The request that began then must be the last one kept. */
static const struct segment_call *kept_request(uint64_t start)
{
	const struct segment_call *latest = NULL;

	ck_assert_uint_gt(kept_calls(request, &latest), 0);
	ck_assert_uint_eq(own_scope(latest)->start, start);
	ck_assert_uint_eq(own_scope(latest)->value, own_ticks - start);
	return latest;
}

static void expect_kept(uint64_t us)
{
	uint64_t start = own_ticks;

	call_for(request, us);
	kept_request(start);
}

START_TEST(steady_calls_are_not_slow_and_an_outlier_is)
{
	static const uint64_t usual_us[] = { 2, 20, 5000 };

	set_up();
	usual_requests(20000, usual_us[_i]);
	ck_assert_uint_eq(kept_count(request), 0);
	for (int i = 0; i < 20; i++) {
		expect_kept(10 * usual_us[_i]);
		usual_requests(1000, usual_us[_i]);
	}
	ck_assert_uint_eq(kept_count(request), 20);
}
END_TEST

START_TEST(a_change_of_regime_is_kept_a_few_times)
{
	set_up();
	usual_requests(5000, 20);
	usual_requests(5000, 20000);
	ck_assert_uint_gt(kept_count(request), 0);
	ck_assert_uint_le(kept_count(request), 8);
}
END_TEST

START_TEST(a_lasting_incident_has_slow_calls_all_through)
{
	const struct segment_call *latest = NULL;

	set_up();
	usual_requests(5000, 20);
	for (int slice = 0; slice < 10; slice++) {
		uint64_t start = own_ticks;

		while (own_ticks - start < 10000000 * ticks_per_us()) {
			usual_requests(40, 20);
			call_for(request, 30000);
		}
		ck_assert_uint_gt(kept_calls(request, &latest), 0);
		ck_assert_uint_ge(own_scope(latest)->start, start);
	}
	ck_assert_uint_lt(kept_count(request), RECENT_CALLS);
}
END_TEST

START_TEST(a_slow_warm_up_hides_nothing_for_long)
{
	set_up();
	usual_requests(20, 100000);
	usual_requests(1000, 20);
	expect_kept(1000);
}
END_TEST

START_TEST(the_worst_stay_while_recent_ones_come_and_go)
{
	const struct segment_call *call;
	uint64_t longest = 0;

	set_up();
	usual_requests(1000, 20);
	call_for(request, 900000);
	for (int i = 0; i < 3 * CALLS_MAX; i++) {
		usual_requests(600, 20);
		spend_us(10000000);
		expect_kept(1000 - (uint64_t)i);
	}
	ck_assert_uint_eq(kept_count(request), 3 + RECENT_CALLS);
	for (uint32_t offset = current_thread->record->calls; offset; offset = call->record.next) {
		call = arena_at(offset);
		longest = max_u64(longest, own_scope(call)->value);
	}
	ck_assert_uint_eq(longest, 900000 * ticks_per_us());
}
END_TEST

struct totals {
	uint64_t count, sum;
};

/* Some calls recurse, some have calls inside, and some are paused. Gives the scopes entered. */
static uint64_t call_a_child(struct totals totals[CHILDREN])
{
	size_t child = (size_t)random_below(CHILDREN - 1);
	uint64_t start = own_ticks, shape = random_below(8);
	struct cyclestat_span scope;

	cyclestat_enter(&scope, children[child]);
	own_ticks += random_below(100);
	if (shape < 2)
		call_for(children[shape ? child : CHILDREN - 1], random_below(150));
	if (shape == 2) {
		cyclestat_pause(&scope);
		own_ticks += 7;
		start += 7;
		cyclestat_resume(&scope);
		own_ticks += 3;
	}
	if (shape == 3)
		cyclestat_pause(&scope);
	cyclestat_leave(&scope);
	totals[child].count += shape == 1 ? 2 : 1;
	totals[child].sum += own_ticks - start;
	return shape < 3 ? 2 : 1;
}

static void take_off(struct totals totals[CHILDREN], const struct segment_child *kept)
{
	for (size_t i = 0; i < CHILDREN; i++) {
		if (stat_record(children[i]) == kept->item.subject) {
			totals[i].count -= kept->count;
			totals[i].sum -= kept->sum;
		}
	}
}

static void expect_whole_or_exact(const struct segment_call *call, struct totals totals[CHILDREN])
{
	uint64_t scopes = 0, end = own_scope(call)->start + own_scope(call)->value;

	for (const struct segment_item *item = NULL; (item = next_item(call, item));) {
		const struct segment_scope *scope = (const void *)item;

		if (item->type == ITEM_CHILD)
			take_off(totals, (const void *)item);
		else if (scope->start < own_scope(call)->start || scope->start + scope->value > end)
			ck_abort_msg("scope %u is not inside the call", scope->number);
		else
			scopes++;
	}
	ck_assert(call->entered >= RECENT_LONG_SCOPES || scopes == call->entered + 1);
	for (size_t i = 0; i < CHILDREN && scopes <= call->entered; i++)
		ck_assert(!totals[i].count && !totals[i].sum);
}

START_TEST(a_call_has_all_its_scopes_or_exact_totals_of_its_children)
{
	set_up();
	for (int round = 0; round < 200; round++) {
		struct totals totals[CHILDREN] = { 0 };
		struct cyclestat_span scope;
		uint64_t entered = 0;

		usual_requests(600, 20);
		spend_us(60000000);

		uint64_t start = own_ticks;

		cyclestat_enter(&scope, request);
		for (uint64_t calls = random_below(UINT64_C(4) << random_below(10)); calls--;)
			entered += call_a_child(totals);
		spend_us(50000);
		cyclestat_leave(&scope);
		ck_assert_uint_eq(kept_request(start)->entered, entered);
		expect_whole_or_exact(kept_request(start), totals);
	}
	ck_assert_uint_le(current_thread->kept_calls.bytes, 300 << 10);
}
END_TEST

START_TEST(a_long_scope_and_the_first_tags_outlast_a_burst_of_brief_ones)
{
	const struct segment_tag *tags[2] = { NULL };
	const struct segment_scope *culprit = NULL;
	struct cyclestat_span scope;
	char long_text[100] = "";
	size_t tag_count = 0;

	set_up();
	cyclestat_tag("outside every scope");
	usual_requests(100, 20);

	uint64_t start = own_ticks;

	cyclestat_enter(&scope, request);
	cyclestat_tag(memset(long_text, 'x', sizeof(long_text) - 1));
	cyclestat_tag(NULL);
	cyclestat_tag_number(UINT64_MAX);
	call_for(children[0], 5000);
	for (uint64_t i = 0; i < 3000; i++) {
		CYCLESTAT_SCOPE("brief");
		cyclestat_tag_number(i);
	}
	cyclestat_leave(&scope);
	for (const struct segment_item *item = NULL;
	     (item = next_item(kept_request(start), item));) {
		if (item->type == ITEM_SCOPE && item->subject == stat_record(children[0]))
			culprit = (const void *)item;
		if (item->type >= ITEM_TEXT && !item->subject && tag_count++ < 2)
			tags[tag_count - 1] = (const void *)item;
	}
	ck_assert(culprit && culprit->number == 1 && culprit->value == 5000 * ticks_per_us());
	ck_assert(tag_count == 2 && strlen(tags[0]->text) == 63 && tags[1]->number == UINT64_MAX);
}
END_TEST

/* How many number tags of the request that began then are in that range. */
static size_t count_tags(uint64_t start, uint64_t low, uint64_t high)
{
	size_t count = 0;

	for (const struct segment_item *item = NULL;
	     (item = next_item(kept_request(start), item));) {
		const struct segment_tag *tag = (const void *)item;

		count += item->type == ITEM_NUMBER && tag->number >= low && tag->number <= high;
	}
	return count;
}

/* The request's own tags are 1 and 2. Between them come a batch's, and those of its items. */
START_TEST(the_first_tag_outlasts_any_number_of_later_ones)
{
	set_up();
	for (int count = 0; count < 2 * TAGS_KEPT; count++) {
		struct cyclestat_span scope, batch;

		usual_requests(600, 20);
		spend_us(60000000);

		uint64_t start = own_ticks;

		cyclestat_enter(&scope, request);
		cyclestat_tag_number(1);
		cyclestat_enter(&batch, children[0]);
		for (int i = 0; i < count; i++)
			cyclestat_tag("of the batch");
		for (int i = 0; i < count; i++) {
			CYCLESTAT_SCOPE("item");
			cyclestat_tag("of an item");
		}
		cyclestat_leave(&batch);
		cyclestat_tag_number(2);
		spend_us(50000);
		cyclestat_leave(&scope);
		ck_assert_uint_eq(count_tags(start, 1, 2), 2);
	}
}
END_TEST

static void *tag_after_billions_of_scopes(void *unused)
{
	call_for(request, 20);
	current_thread->scopes.last_id += UINT64_C(10) << 32;

	CYCLESTAT_SCOPE("last");
	cyclestat_tag_number(1);
	return unused;
}

static void *make_an_untagged_slow_call(void *unused)
{
	usual_requests(100, 20);
	ck_assert(current_thread->is_heir);

	uint64_t start = own_ticks;

	call_for(request, 5000);
	ck_assert_uint_eq(count_tags(start, 1, 1), 0);
	return unused;
}

START_TEST(a_thread_gets_no_tag_from_the_one_whose_place_it_takes)
{
	set_up();
	in_threads(1, tag_after_billions_of_scopes, NULL);
	in_threads(1, make_an_untagged_slow_call, NULL);
}
END_TEST

#ifdef CAN_STEP
#define STEPS_MAX 300

static uint64_t interrupted_id, handlers_id;

static void enter_interrupted(void)
{
	CYCLESTAT_SCOPE("interrupted");
	interrupted_id = current_thread->scopes.top->id;
}

static void enter_in_handler(void)
{
	CYCLESTAT_SCOPE("handler");
	handlers_id = current_thread->scopes.top->id;
}

/* Tags find their scopes by id. */
START_TEST(a_signal_handlers_scope_never_has_the_id_of_another)
{
	set_up();
	enter_interrupted();
	enter_in_handler();
	for (int steps = 1;
	     steps < STEPS_MAX && interrupt_after(steps, enter_interrupted, enter_in_handler);
	     steps++)
		ck_assert_uint_ne(interrupted_id, handlers_id);
	ck_assert_uint_gt(figures_of(cyclestat_get("handler")).count, 50);
}
END_TEST

static void call_a_child_in_handler(void)
{
	call_for(children[1], 0);
}

static void make_room(void)
{
	recent_make_room(current_thread);
}

START_TEST(childrens_totals_stay_exact_when_a_signal_handler_enters_a_scope)
{
	set_up();
	for (int steps = 1; steps < 4 * STEPS_MAX; steps += 149) {
		struct totals totals[CHILDREN] = { { .count = 3 * RECENT_STRIDE }, { .count = 1 } };
		struct cyclestat_span scope;

		usual_requests(600, 20);
		while (!recent_is_due(current_thread->scopes.last_id + 1))
			usual_requests(1, 20);
		spend_us(60000000);

		uint64_t start = own_ticks;

		cyclestat_enter(&scope, request);
		for (uint64_t i = 0; i < totals[0].count; i++) {
			if (i == RECENT_STRIDE)
				ck_assert(
					interrupt_after(steps, make_room, call_a_child_in_handler));
			call_for(children[0], 0);
		}
		spend_us(50000);
		cyclestat_leave(&scope);
		expect_whole_or_exact(kept_request(start), totals);
	}
}
END_TEST

/* As thread_check_in() does, when the daemon has answered. */
static void spend_time_in_the_library(void)
{
	struct stamp before = clocks_stamp(&current_thread->clocks, TIMEBASE_THREAD);

	spend_us(10);
	clocks_discount(&current_thread->clocks, &before);
}

START_TEST(a_clock_never_goes_back_when_a_signal_handler_checks_in)
{
	set_up();
	enter_interrupted();
	current_thread->clocks.clock = CLK_CPUTICKS;
	for (int steps = 1; steps < STEPS_MAX &&
			    interrupt_after(steps, enter_interrupted, spend_time_in_the_library);
	     steps += 2)
		continue;

	struct cyclestat_figures figures = figures_of(cyclestat_get("interrupted"));

	ck_assert_uint_gt(figures.count, 25);
	ck_assert_uint_eq(figures.dropped, 0);
	ck_assert_uint_eq(figures.max, 0);
}
END_TEST
#endif

Suite *test_suite(void)
{
	Suite *suite = SUITE_OF("slow capture", a_change_of_regime_is_kept_a_few_times,
				a_lasting_incident_has_slow_calls_all_through,
				a_slow_warm_up_hides_nothing_for_long,
				the_worst_stay_while_recent_ones_come_and_go,
				a_call_has_all_its_scopes_or_exact_totals_of_its_children,
				a_long_scope_and_the_first_tags_outlast_a_burst_of_brief_ones,
				the_first_tag_outlasts_any_number_of_later_ones,
				a_thread_gets_no_tag_from_the_one_whose_place_it_takes);
	TCase *lengths = tcase_create("lengths");

	tcase_add_loop_test(lengths, steady_calls_are_not_slow_and_an_outlier_is, 0, 3);
	suite_add_tcase(suite, lengths);
#ifdef CAN_STEP
	TCase *signals = tcase_create("signals");

	tcase_add_test(signals, a_signal_handlers_scope_never_has_the_id_of_another);
	tcase_add_test(signals, childrens_totals_stay_exact_when_a_signal_handler_enters_a_scope);
	tcase_add_test(signals, a_clock_never_goes_back_when_a_signal_handler_checks_in);
	suite_add_tcase(suite, signals);
#endif
	return suite;
}
