/* Random programs against a plain reference. Time is simulated, so every figure must be equal. */
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/report/ranking.h"
#include "libclient/arena.h"
#include "libclient/kept_fd.h"
#include "libclient/readout.h"
#include "libclient/settings.h"
#include "tests/unit/library.h"
#include "tests/unit/own_timer.h"
#include "tests/unit/region_reference.h"

#define THREADS 3
#define DEPTH_MAX 9
#define APART __attribute__((noinline))

enum stat_number {
	SCOPES = 6,
	SPAN = SCOPES,
	LAP,
	OTHER_LAP,
	PHASE,
	OUTER,
	STATS
};

static const char *const names[STATS] = { "0",	  "1",	 "2",	      "3",     "4",    "5",
					  "span", "lap", "other lap", "phase", "outer" };

/* One thread's. */
struct run {
	struct reference reference;
	unsigned short seed[3];
	char name[16];
	jmp_buf *catcher;
	long steps_left; /* then it stops for good, wherever it is; negative for no end */
	bool has_stopped;
	bool has_spans, has_laps;

	/* A scope that runs in stretches, under whatever is open at the time. */
	struct {
		struct cyclestat_span scope;
		enum {
			ENDED,
			RUNNING,
			PAUSED
		} state;
		int stat;
		uint32_t path;
		uint64_t ticks;
	} task;
};

__thread uint64_t own_ticks = 1;

static struct cyclestat *stats[STATS];
static const struct clock_facts no_facts;

static unsigned draw(struct run *run, unsigned bound)
{
	return (unsigned)nrand48(run->seed) % bound;
}

static void work(struct run *run)
{
	uint64_t ticks = 1 + draw(run, 1U << draw(run, 12));

	own_ticks += ticks;
	reference_tick(&run->reference, ticks);
	if (run->steps_left-- == 0)
		for (PUBLISH(run->has_stopped, true);;)
			pause();
}

static void body(struct run *run);

/* Their frames differ in size, as those of real functions do. */
#define BLOCK(number, bytes)                              \
	static APART void block_##number(struct run *run) \
	{                                                 \
		volatile char locals[bytes] = { 0 };      \
		CYCLESTAT_SCOPE(#number);                 \
                                                          \
		reference_enter(&run->reference, number); \
		body(run);                                \
		reference_leave(&run->reference);         \
		locals[0] = locals[(bytes)-1];            \
	}

BLOCK(0, 1)
BLOCK(1, 1)
BLOCK(2, 600)

static APART void two_blocks(struct run *run)
{
	CYCLESTAT_SCOPE("3");
	reference_enter(&run->reference, 3);
	work(run);
	{
		CYCLESTAT_SCOPE("4");
		reference_enter(&run->reference, 4);
		body(run);
		reference_leave(&run->reference);
	}
	reference_leave(&run->reference);
}

static APART void entered(struct run *run)
{
	struct cyclestat_span scope;
	int stat = (int)draw(run, SCOPES);

	cyclestat_enter(&scope, stats[stat]);
	reference_enter(&run->reference, stat);
	body(run);
	reference_leave(&run->reference);
	cyclestat_leave(&scope);
}

static void paused_span(struct run *run)
{
	uint64_t start = own_ticks;
	struct cyclestat_span span = cyclestat_begin(stats[SPAN]);

	work(run);
	if (draw(run, 2)) {
		uint64_t paused_at = own_ticks;

		cyclestat_pause(&span);
		work(run);
		cyclestat_resume(&span);
		start += own_ticks - paused_at;
		work(run);
	}
	cyclestat_end(&span);
	reference_span(&run->reference, SPAN, own_ticks - start);
}

static void lap(struct run *run, int stat)
{
	cyclestat_lap(stat < 0 ? NULL : stats[stat]);
	reference_lap(&run->reference, stat);
}

static void end_task(struct run *run)
{
	cyclestat_leave(&run->task.scope);
	reference_end(&run->reference, run->task.path, run->task.ticks);
	run->task.state = ENDED;
}

static void some_calls(struct run *run);

static APART void run_task(struct run *run)
{
	if (run->task.state == ENDED) {
		run->task.stat = (int)draw(run, SCOPES);
		run->task.ticks = 0;
		cyclestat_enter(&run->task.scope, stats[run->task.stat]);
	} else {
		cyclestat_resume(&run->task.scope);
	}
	run->task.state = RUNNING;
	reference_enter(&run->reference, run->task.stat);
	some_calls(run);
	work(run);
	run->task.path = reference_pause(&run->reference, &run->task.ticks);
	run->task.state = PAUSED;
	if (draw(run, 4))
		cyclestat_pause(&run->task.scope);
	else
		end_task(run);
}

/* The outer scope is paused while the inner one runs, and for some time after. */
static APART void pause_outer(struct run *run)
{
	struct reference *reference = &run->reference;
	struct cyclestat_span outer;
	bool is_resumed = draw(run, 2);

	cyclestat_enter(&outer, stats[OUTER]);
	reference_enter(reference, OUTER);
	work(run);
	{
		CYCLESTAT_SCOPE("5");
		reference_enter(reference, 5);
		work(run);
		cyclestat_pause(&outer);
		reference->open[reference->depth - 1].is_paused = true;
		work(run);
		reference_leave(reference);
	}
	work(run);
	if (is_resumed) {
		cyclestat_resume(&outer);
		reference->open[reference->depth].is_paused = false;
		work(run);
	}
	reference_leave(reference);
	cyclestat_leave(&outer);
}

/* Laps and pauses cross the ends of scopes in every way. */
static void lap_or_pause(struct run *run)
{
	unsigned choice = draw(run, 12);

	if (choice < 7)
		lap(run, choice ? LAP + (int)choice % 2 : -1);
	else if (choice == 7)
		pause_outer(run);
	else if (choice == 8 && run->task.state == PAUSED)
		end_task(run);
	else if (run->task.state != RUNNING && run->reference.depth < DEPTH_MAX)
		run_task(run);
}

static APART void call_any(struct run *run)
{
	static void (*const alike[])(struct run *) = { block_0, block_1 };
	unsigned choice = draw(run, 5);

	if (choice < ARRAY_SIZE(alike))
		alike[choice](run);
	else if (choice == 2)
		block_2(run);
	else if (choice == 3)
		two_blocks(run);
	else
		entered(run);
	work(run);
}

static APART void try_call(struct run *run)
{
	jmp_buf here, *outer = run->catcher;
	int depth = run->reference.depth;

	run->catcher = &here;
	if (!setjmp(here))
		call_any(run);
	run->catcher = outer;
	reference_unwind(&run->reference, depth);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void body(struct run *run)
{
	for (unsigned steps = draw(run, 5); steps--;) {
		unsigned choice = draw(run, 16);

		if (choice < 6 && run->reference.depth < DEPTH_MAX)
			try_call(run);
		else if (choice < 9 && run->reference.depth < DEPTH_MAX)
			call_any(run);
		else if (choice == 9 && run->has_spans)
			paused_span(run);
		else if (choice == 10)
			longjmp(*run->catcher, 1);
		else if (choice > 10 && choice < 14 && run->has_laps)
			lap_or_pause(run);
		else
			work(run);
	}
	work(run);
}

static void some_calls(struct run *run)
{
	for (unsigned calls = draw(run, 3); calls--; try_call(run))
		work(run);
}

static void some_laps(struct run *run)
{
	run->has_laps = true;
	for (unsigned laps = 1 + draw(run, 20); laps--;) {
		lap_or_pause(run);
		work(run);
		if (!draw(run, 4))
			some_calls(run);
	}
	lap(run, -1);
	if (run->task.state == PAUSED)
		end_task(run);
	run->has_laps = false;
}

/* It takes what the scopes during it leave. */
static void a_phase(struct run *run)
{
	struct reference *reference = &run->reference;
	uint64_t *own = &reference->open[reference->depth].own_ticks, before = *own;

	run->has_spans = false;
	cyclestat_background(stats[PHASE]);
	work(run);
	some_calls(run);
	reference_leaf(reference, reference->depth, PHASE, *own - before, *own - before);
	cyclestat_background(NULL);
	run->has_spans = true;
}

static APART void a_phase_in_a_scope(struct run *run)
{
	CYCLESTAT_SCOPE("5");
	reference_enter(&run->reference, 5);
	work(run);
	a_phase(run);
	work(run);
	reference_leave(&run->reference);
}

static void *play(void *argument)
{
	static void (*const parts[])(struct run *) = { some_calls, some_calls, some_laps,
						       some_laps,  a_phase,    a_phase_in_a_scope };
	struct run *run = argument;

	prctl(PR_SET_NAME, run->name);
	for (int i = 0; i < 200; i++)
		parts[run->steps_left < 0 ? draw(run, ARRAY_SIZE(parts)) : 0](run);
	PUBLISH(run->has_stopped, true);
	return NULL;
}

static struct run *make_runs(void)
{
	struct run *runs = mmap(NULL, THREADS * sizeof(*runs), PROT_READ | PROT_WRITE,
				MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	ck_assert_ptr_ne(runs, MAP_FAILED);
	for (int i = 0; i < THREADS; i++) {
		for (int part = 0; part < 3; part++)
			runs[i].seed[part] = (unsigned short)random_u64();
		(void)snprintf(runs[i].name, sizeof(runs[i].name), "thread %d", i);
		runs[i].steps_left = -1;
		runs[i].has_spans = true;
	}
	return runs;
}

static void set_up(void)
{
	cyclestat_get_table(stats, "", names, STATS);
	settings.timer_is_usable = true; /* ours is, on any machine */
}

static void expect_rows(const struct entry *entry, const struct run *runs, size_t count)
{
	struct expected found[STATS] = { 0 };
	uint64_t time_open[STATS] = { 0 };

	for (const struct row *row = entry->rows; row < entry->rows + entry->row_count; row++) {
		int stat = name_find(names, STATS, row->name);

		found[stat] =
			(struct expected){ row->histogram.count, row->histogram.sum, row->self };
		time_open[stat] = row_time_open(row);
		for (int reason = 0; reason < DROP_COUNT; reason++)
			ck_assert_msg(!row->dropped[reason], "%s: %s", row->name,
				      drop_names[reason]);
	}
	for (int stat = 0; stat < STATS; stat++) {
		for (const struct run *run = runs; run < runs + count; run++) {
			found[stat].count -= run->reference.rows[stat].count;
			found[stat].sum -= run->reference.rows[stat].sum;
			found[stat].self -= run->reference.rows[stat].self;
			time_open[stat] -= run->reference.time_open[stat];
		}
		ck_assert_msg(!found[stat].count && !found[stat].sum && !found[stat].self &&
				      !time_open[stat],
			      "%s is off by %jd calls, %jd ticks, %jd of self, %jd open",
			      names[stat], (intmax_t)found[stat].count, (intmax_t)found[stat].sum,
			      (intmax_t)found[stat].self, (intmax_t)time_open[stat]);
	}
}

static void add_expected_paths(struct paths *paths, const struct reference *reference)
{
	static uint32_t places[REFERENCE_PATHS];

	for (uint32_t i = 0; i < reference->path_count; i++) {
		const struct expected_path *from = &reference->paths[i];
		struct path path = {
			.parent = from->parent == NO_PATH ? NO_PATH : places[from->parent],
			.clock = CLK_TICKS,
			.stat = (char *)names[from->stat],
			.totals = { .count = from->totals.count,
				    .sum = from->totals.sum,
				    .self = from->totals.self },
		};

		places[i] = paths_add(paths, &path);
	}
}

/* The library's paths, and the expected ones, each less the other, are empty. */
static void expect_paths(const struct entry *entry, const struct run *runs, size_t count)
{
	struct paths expected = { 0 }, excess = { 0 };

	for (size_t i = 0; i < count; i++)
		add_expected_paths(&expected, &runs[i].reference);
	ck_assert_int_eq(paths_merge(&excess, &entry->paths), 0);
	ck_assert_int_eq(paths_subtract(&excess, &expected), 0);
	ck_assert_int_eq(paths_subtract(&expected, &entry->paths), 0);
	ck_assert_int_eq(paths_merge(&excess, &expected), 0);
	for (const struct path *path = excess.items; path < excess.items + excess.count; path++)
		if (path->totals.count || path->totals.sum || path->totals.self)
			ck_abort_msg("a path to %s differs by %ju calls", path->stat,
				     (uintmax_t)path->totals.count);
	paths_clear(&expected);
	paths_clear(&excess);
}

static void expect_whole_shares(const struct entry *entry)
{
	struct ranking ranking;
	double shares = 0;

	ck_assert_int_eq(ranking_make(&ranking, entry, false), 0);
	for (const struct ranked *row = ranking.rows; row < ranking.rows + ranking.count; row++)
		shares += (row->row->has_self ? row->share : 0) + row->unscoped_share;
	ck_assert_double_eq_tol(shares, 1, 1e-9);
	free(ranking.rows);
}

static void expect(const struct entry *entry, const struct run *runs, size_t count)
{
	expect_rows(entry, runs, count);
	expect_paths(entry, runs, count);
}

static void expect_segment(struct segment_view view, const struct run *runs)
{
	struct entry entry = { 0 };

	ck_assert_int_eq(segment_read(view, &no_facts, &entry), 0);
	ck_assert_int_eq(segment_read_threads(view, &no_facts, &entry), 0);
	expect(&entry, runs, THREADS);
	ck_assert_uint_eq(entry.thread_count, THREADS);
	for (int i = 0; i < THREADS; i++)
		expect(entry_thread(&entry, runs[i].name), &runs[i], 1);
	entry_clear(&entry);
}

static void start_threads(pthread_t *threads, struct run *runs)
{
	for (int i = 0; i < THREADS; i++)
		if (pthread_create(&threads[i], NULL, play, &runs[i]))
			abort();
}

START_TEST(threads_that_come_and_go_have_the_figures_of_the_reference)
{
	struct run *runs = make_runs();
	pthread_t threads[THREADS];

	set_up();
	for (int round = 0; round < 3; round++) {
		start_threads(threads, runs);
		for (int i = 0; i < THREADS; i++)
			pthread_join(threads[i], NULL);
		expect_segment(arena_view(), runs);
	}
	ck_assert_uint_gt(runs->reference.path_count, 100);
}
END_TEST

static void forget_figures(struct reference *reference)
{
	memset(reference->rows, 0, sizeof(reference->rows));
	memset(reference->time_open, 0, sizeof(reference->time_open));
	for (uint32_t i = 0; i < reference->path_count; i++)
		reference->paths[i].totals = (struct expected){ 0 };
}

/* A reset is a window too: the daemon subtracts an earlier reading. */
START_TEST(windows_and_restarts_have_just_their_own_figures)
{
	struct run *run = make_runs();
	struct entry earlier = { 0 }, window = { 0 };

	set_up();
	for (int round = 0; round < 10; round++) {
		ck_assert_int_eq(readout(NULL, &earlier), 0);
		for (int stat = 0; stat < STATS; stat++)
			ck_assert_int_eq(cyclestat_restart(stats[stat]), 0);
		forget_figures(&run->reference);
		play(run);
		ck_assert_int_eq(readout(NULL, &window), 0);
		ck_assert_int_eq(entry_subtract(&window, &earlier), 0);
		expect(&window, run, 1);
		expect_whole_shares(&window);
		for (int stat = 0; stat < STATS; stat++) {
			assert_counts(stats[stat], run->reference.rows[stat].count, 0);
			ck_assert_uint_eq(figures_of(stats[stat]).total,
					  run->reference.rows[stat].sum);
		}
	}
	entry_clear(&earlier);
	entry_clear(&window);
}
END_TEST

/* Says which descriptor is its segment's, once every thread has stopped. */
static void play_until_killed(struct run *runs, int to_parent)
{
	pthread_t threads[THREADS];

	set_up();
	start_threads(threads, runs);
	for (int i = 0; i < THREADS; i++)
		while (!ACQUIRE(runs[i].has_stopped))
			usleep(100);

	int fd = kept_fd_get(arena.file);

	if (write(to_parent, &fd, sizeof(fd)) > 0)
		pause();
	_exit(1);
}

START_TEST(a_program_killed_inside_its_scopes_keeps_its_paths)
{
	for (int round = 0; round < 5; round++) {
		struct run *runs = make_runs();
		int ends[2], fd;
		char name[64];

		for (int i = 0; i < THREADS; i++)
			runs[i].steps_left = 100 + (long)random_below(1000);
		ck_assert_int_eq(pipe(ends), 0);

		pid_t child = fork();

		if (!child)
			play_until_killed(runs, ends[1]);
		close(ends[1]);
		ck_assert_int_eq(read(ends[0], &fd, sizeof(fd)), sizeof(fd));
		(void)snprintf(name, sizeof(name), "/proc/%d/fd/%d", child, fd);
		fd = open(name, O_RDONLY | O_CLOEXEC);
		ck_assert(!kill(child, SIGKILL) && waitpid(child, NULL, 0) == child);

		struct segment_view view = { .size = 16 << 20 };

		view.base = mmap(NULL, view.size, PROT_READ, MAP_SHARED, fd, 0);
		ck_assert_ptr_ne(view.base, MAP_FAILED);
		expect_segment(view, runs);
	}
}
END_TEST

static void spend(uint64_t ticks)
{
	own_ticks += ticks;
}

static uint64_t self_of(const struct entry *entry, const char *name)
{
	const struct row *row = entry->rows;

	while (strcmp(row->name, name) != 0)
		row++;
	return row->self;
}

START_TEST(a_phase_that_crosses_the_end_of_a_scope_takes_none_of_its_time)
{
	struct entry entry = { 0 };

	set_up();
	cyclestat_background(stats[PHASE]);
	spend(1);
	{
		CYCLESTAT_SCOPE("0");
		spend(20);
		cyclestat_background(stats[OUTER]);
		spend(300);
	}
	spend(4000);
	cyclestat_background(NULL);
	ck_assert_int_eq(readout(NULL, &entry), 0);
	ck_assert_uint_eq(self_of(&entry, "phase"), 1);
	ck_assert_uint_eq(self_of(&entry, "0"), 320);
	ck_assert_uint_eq(self_of(&entry, "outer"), 4000);
	entry_clear(&entry);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("region model", threads_that_come_and_go_have_the_figures_of_the_reference,
			windows_and_restarts_have_just_their_own_figures,
			a_program_killed_inside_its_scopes_keeps_its_paths,
			a_phase_that_crosses_the_end_of_a_scope_takes_none_of_its_time);
}
