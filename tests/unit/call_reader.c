/* The reader of slow calls, on segments that are written by hand. A tick is a nanosecond. */
#include "common/segment/call_reader.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>

#include "common/model/slow_ration.h"
#include "common/segment/call_items.h"
#include "tests/unit/made_up.h"

#define RECORD_SIZE 1024

static union {
	_Alignas(SEGMENT_ALIGNMENT) char bytes[512 << 10];
	struct segment_header header;
} segment;

static struct segment_thread *thread;
static uint32_t request, db;
static struct snapshot snapshot;
static struct call_tree tree;

static void *add_record(uint32_t *head, size_t size, size_t room)
{
	struct segment_record *record = (void *)&segment.bytes[segment.header.used];

	*record = (struct segment_record){ .next = *head, .size = (uint16_t)size };
	*head = segment.header.used;
	segment.header.used += (uint32_t)room;
	return record;
}

static uint32_t add_stat(const char *name)
{
	struct segment_stat *stat = add_record(&segment.header.stats, sizeof(*stat), 128);

	stat->name_length = (uint8_t)strlen(name);
	memcpy(stat + 1, name, stat->name_length);
	return segment.header.stats;
}

static void begin(void)
{
	memset(&segment, 0, sizeof(segment));
	segment.header = (struct segment_header){ .magic = SEGMENT_MAGIC,
						  .version = SEGMENT_VERSION,
						  .used = SEGMENT_HEADER_SIZE,
						  .timer_hz = GIGAHERTZ };
	request = add_stat("request");
	db = add_stat("db");
	thread = add_record(&segment.header.threads, sizeof(*thread), SEGMENT_ALIGNMENT);
}

static void add_item(struct segment_call *call, const void *item)
{
	uint16_t size = ((const struct segment_item *)item)->size;

	memcpy((char *)(call + 1) + call->length, item, size);
	call->length += size;
}

static struct segment_call *add_call(enum clock_id clock, uint64_t value, uint64_t elapsed,
				     uint64_t time_ns)
{
	struct segment_call *call = add_record(&thread->calls, sizeof(*call), RECORD_SIZE);

	call->time_ns = time_ns;
	call->word_size = sizeof(long);
	add_item(call, &(struct segment_scope){ .item = { sizeof(struct segment_scope), ITEM_SCOPE,
							  (uint8_t)clock, request },
						.last = UINT32_MAX,
						.start = 1000,
						.value = value,
						.elapsed = elapsed,
						.watched = true });
	return call;
}

static void add_brief(struct segment_call *call, enum clock_id clock, uint32_t number,
		      uint32_t last, uint64_t start, uint64_t value)
{
	add_item(call, &(struct segment_scope){
			       .item = { BRIEF_SCOPE_SIZE, ITEM_SCOPE, (uint8_t)clock, db },
			       .number = number,
			       .last = last,
			       .start = 1000 + start,
			       .value = value });
}

static void add_number(struct segment_call *call, uint32_t scope, uint64_t number)
{
	add_item(call, &(struct segment_tag){ { 16, ITEM_NUMBER, 0, scope }, .number = number });
}

/* Leaves the longest call in `tree`. */
static const struct slow_calls *read_calls(enum clock_id clock, uint64_t after_ns, int error)
{
	call_tree_clear(&tree);
	snapshot_clear(&snapshot);

	struct entry *entry = add_entry(&snapshot, "shop", 7);
	struct row *row = add_time(entry, "request", 1, 1);

	row->clock = clock;
	/* One from an earlier reading, which must not be taken for one of the segment's. */
	ck_assert(!slow_calls_add(&row->slow, random_slow_call(clock)));
	ck_assert_int_eq(segment_read_calls((struct segment_view){ &segment, sizeof(segment) },
					    &(struct clock_facts){ 0 }, after_ns,
					    SLOW_BYTES_OF_PROCESS, entry),
			 error);
	if (row->slow.count)
		ck_assert_int_eq(call_tree_unpack(&tree, row->slow.items[0]), 0);
	return &row->slow;
}

static void expect_scope(size_t index, uint32_t depth, uint64_t start_ns, uint64_t elapsed_ns)
{
	ck_assert_uint_lt(index, tree.scope_count);
	ck_assert_uint_eq(tree.scopes[index].depth, depth);
	ck_assert_uint_eq(tree.scopes[index].start_ns, start_ns);
	ck_assert_uint_eq(tree.scopes[index].elapsed_ns, elapsed_ns);
}

START_TEST(items_in_any_order_make_a_tree)
{
	begin();

	struct segment_call *call = add_call(CLK_CPUTICKS, 900, 5000, 1);

	call->entered = 10;
	add_number(call, 3, 33);
	add_number(call, 0, UINT64_MAX);
	add_brief(call, CLK_CPUTICKS, 9, 9, 4800, 50);
	add_item(call, &(struct segment_item){ .size = 8, .type = 99 });
	add_item(call, &(struct segment_scope){
			       { sizeof(struct segment_scope), ITEM_SCOPE, CLK_CPUTICKS, db },
			       .number = 1,
			       .last = 4,
			       .start = 1100,
			       .value = 400,
			       .elapsed = 4500,
			       .watched = true,
			       .syscall = SYS_getpid + 1,
			       .off_cpu = { 1, 4100, 100, 4000 } });
	add_brief(call, CLK_CPUTICKS, 2, 2, 150, 20);
	ck_assert_uint_eq(read_calls(CLK_CPUTICKS, 0, 0)->items[0]->pid, 7);
	expect_scope(1, 1, 100, 4500);
	expect_scope(2, 2, 150, 20);
	expect_scope(3, 1, 4800, 50);
	ck_assert_str_eq(tree.scopes[1].syscall, "getpid");
	ck_assert_uint_eq(call_scope_run_ns(&tree.scopes[1]), 400);
	ck_assert_uint_eq(tree.left_out, 7);
	ck_assert_str_eq(tree.tags[0].text, "18446744073709551615");
	/* Its own scope was left out. */
	ck_assert_uint_eq(tree.tags[1].scope, 1);
	call->word_size = 12 - sizeof(long);
	read_calls(CLK_CPUTICKS, 0, 0);
	ck_assert(!strncmp(tree.scopes[1].syscall, "system call ", 12));
}
END_TEST

START_TEST(a_paused_scope_is_two_siblings_and_one_call)
{
	begin();

	struct segment_call *call = add_call(CLK_CPUTICKS, 1000, 1000, 1);

	call->entered = 3;
	add_brief(call, CLK_CPUTICKS, 1, 3, 500, 200);
	add_brief(call, CLK_CPUTICKS, 1, 2, 100, 100);
	add_brief(call, CLK_CPUTICKS, 2, 2, 110, 10);
	add_brief(call, CLK_CPUTICKS, 3, 3, 510, 30);
	read_calls(CLK_CPUTICKS, 0, 0);
	expect_scope(1, 1, 100, 100);
	expect_scope(2, 2, 110, 10);
	expect_scope(3, 1, 500, 200);
	expect_scope(4, 2, 510, 30);
	ck_assert(!tree.scopes[1].resumed && tree.scopes[3].resumed && !tree.left_out);
}
END_TEST

/* All three starts are one stale reading of the timer. */
START_TEST(on_cycles_scopes_are_estimated_and_kept_in_order)
{
	begin();

	struct segment_call *call = add_call(CLK_CYCLES, 4000, 2000, 1);

	add_brief(call, CLK_CYCLES, 1, 2, 0, 1000);
	add_brief(call, CLK_CYCLES, 2, 2, 0, 400);
	add_brief(call, CLK_CYCLES, 3, 3, 0, 2000);
	read_calls(CLK_CYCLES, 0, 0);
	expect_scope(1, 1, 0, 500);
	expect_scope(2, 2, 0, 200);
	expect_scope(3, 1, 500, 1000);
	ck_assert(tree.scopes[3].estimated);
}
END_TEST

START_TEST(a_bad_call_is_left_out_and_a_bad_list_is_refused)
{
	begin();
	add_call(CLK_CPUTICKS, 1, 1, 10);
	add_call(CLK_CPUTICKS, 1, 2, 5);
	add_call(CLK_CPUTICKS, 1, 3, 10)->sequence = 1;
	add_call(CLK_CPUTICKS, 1, 4, 10)->length += 8;
	add_call(CLK_CPUTICKS, 1, 5, 10)->length = 0;
	add_brief(add_call(CLK_CPUTICKS, 1, 6, 10), CLK_CPUTICKS, 0, 0, 0, 1);

	struct segment_call *last = add_call(CLK_TICKS, 1, 7, 10);

	ck_assert_uint_eq(read_calls(CLK_CPUTICKS, 5, 0)->count, 1);
	expect_scope(0, 0, 0, 1);
	last->record.next = thread->calls;
	ck_assert_uint_eq(read_calls(CLK_CPUTICKS, 0, -EBADMSG)->count, 0);
}
END_TEST

static atomic_bool may_end;

/* Every call that it writes has one number throughout. */
static void *rewrite(void *record)
{
	struct segment_call *call = record;
	struct segment_scope *own = (void *)(call + 1);
	struct segment_tag *tag = (void *)(own + 1);

	for (uint64_t number = 2; !may_end; number++) {
		STORE(call->sequence, call->sequence + 1);
		PUBLISH(call->time_ns, number);
		PUBLISH(own->value, number);
		PUBLISH(tag->number, number);
		PUBLISH(call->sequence, call->sequence + 1);
		for (uint64_t pause = number % 4096; pause && !may_end; pause--)
			continue;
	}
	return NULL;
}

START_TEST(a_call_that_is_being_rewritten_is_never_torn)
{
	pthread_t writer;

	begin();

	struct segment_call *call = add_call(CLK_CPUTICKS, 1, 1, 1);

	add_number(call, 0, 1);
	ck_assert(!pthread_create(&writer, NULL, rewrite, call));
	for (int seen = 0; seen < 3000;) {
		const struct slow_calls *calls = read_calls(CLK_CPUTICKS, 0, 0);

		if (!calls->count)
			continue;
		ck_assert_uint_eq(calls->items[0]->time_ns, tree.scopes->value);
		ck_assert_str_eq(tree.tags->text, format_integer(tree.scopes->value).text);
		seen++;
	}
	may_end = true;
	pthread_join(writer, NULL);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("call reader", items_in_any_order_make_a_tree,
			a_paused_scope_is_two_siblings_and_one_call,
			on_cycles_scopes_are_estimated_and_kept_in_order,
			a_bad_call_is_left_out_and_a_bad_list_is_refused,
			a_call_that_is_being_rewritten_is_never_torn);
}
