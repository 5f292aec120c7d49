/* cyclestatctl top: reads the daemon at each interval, and takes keys meanwhile. */
#include "ctl/top/top.h"

#include <curses.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/abi/message.h"
#include "common/base/saturate.h"
#include "common/clock/timer.h"
#include "ctl/client.h"
#include "ctl/output.h"
#include "ctl/verbs.h"
#include "ctl/window.h"

#define KEY_ESCAPE 27
#define KEY_DELETE 127
/* The first window is short, so that the screen does not stay empty. */
#define FIRST_INTERVAL_NS (NS_PER_SECOND / 4)

static const char usage[] =
	"Usage: cyclestatctl top [OPTION...] [PID|NAME...]\n"
	"Shows what each stat recorded in the last interval.\n\n"
	"      --by process|program add up each program's processes, or keep them apart\n"
	"      --stat GLOB          only the stats whose names match\n"
	"      --tree               start with the tree of paths\n"
	"      --interval DURATION  the time between readings (default 1s)\n"
	"      --subtract-overhead  take the cost of an empty region off each sample\n";

struct top_reading {
	struct snapshot snapshot;
	uint64_t taken_ns; /* 0 if there is none */
};

struct top {
	struct query query;
	uint64_t interval_ns;
	struct top_reading earlier, later;
	struct top_view view;
	bool done;
};

static bool take_option(struct top *top, int option)
{
	switch (option) {
	case 'b':
		return parse_grouping(optarg, &top->query.by_program);
	case 's':
		top->query.stat_glob = optarg;
		return true;
	case 'i':
		return duration_option("--interval", optarg, &top->interval_ns);
	case 'O':
		top->view.subtract_overhead = true;
		return true;
	case 't':
		top->view.as_tree = true;
		return true;
	case 'h':
		fputs(usage, stdout);
		exit(EXIT_SUCCESS);
	default:
		return false;
	}
}

static bool parse_arguments(struct top *top, int argc, char **argv)
{
	static const struct option options[] = {
		{ "by", required_argument, NULL, 'b' },
		{ "stat", required_argument, NULL, 's' },
		{ "interval", required_argument, NULL, 'i' },
		{ "subtract-overhead", no_argument, NULL, 'O' },
		{ "tree", no_argument, NULL, 't' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	int option;

	while ((option = getopt_long(argc, argv, "h", options, NULL)) != -1)
		if (!take_option(top, option))
			return false;
	top->query.targets = argv + optind;
	top->query.target_count = (size_t)(argc - optind);
	return true;
}

static void relist(struct top_view *view)
{
	view->error = top_list(view) ?: view->error;
	if (view->page && !view->page->holds_still)
		top_turn_to(view, view->page);
}

static void make_window(struct top *top)
{
	struct top_view *view = &top->view;

	snapshot_clear(&view->window);
	if (top->earlier.taken_ns && top->later.taken_ns) {
		view->error =
			window_between(&top->earlier.snapshot, &top->later.snapshot, &view->window)
				?: query_apply(&top->query, &view->window);
		view->window.interval_ns = top->later.taken_ns - top->earlier.taken_ns;
	}
	relist(view);
}

/* Gives when the next is due. */
static uint64_t take_reading(struct top *top)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	snapshot_clear(&top->earlier.snapshot);
	top->earlier = top->later;
	top->later = (struct top_reading){ .taken_ns = now_ns };
	top->view.error = window_fetch(&top->query, &top->later.snapshot);
	if (top->view.error)
		top->later.taken_ns = 0;
	make_window(top);
	return now_ns + (top->earlier.taken_ns && top->later.taken_ns
				 ? top->interval_ns
				 : min_u64(top->interval_ns, FIRST_INTERVAL_NS));
}

static bool is_enter(int key)
{
	return key == '\n' || key == '\r' || key == KEY_ENTER;
}

static void edit_filter(struct top_view *view, int key)
{
	size_t length = strlen(view->filter);

	if (key == KEY_BACKSPACE || key == KEY_DELETE || key == '\b') {
		/* Back over a whole UTF-8 character. */
		while (length && (view->filter[--length] & 0xc0) == 0x80)
			continue;
	} else if (key >= ' ' && key <= UCHAR_MAX && length + 1 < sizeof(view->filter)) {
		view->filter[length++] = (char)key;
	}
	view->filter[key == KEY_ESCAPE ? 0 : length] = '\0';
	view->editing_filter = key != KEY_ESCAPE && !is_enter(key);
	relist(view);
}

/* How many lines the key moves by. */
static long movement(int key)
{
	long page = LINES > 4 ? LINES - 3 : 1;

	switch (key) {
	case KEY_UP:
	case 'k':
		return -1;
	case KEY_DOWN:
	case 'j':
		return 1;
	case KEY_PPAGE:
		return -page;
	case KEY_NPAGE:
		return page;
	case KEY_HOME:
	case 'g':
		return -INT_MAX;
	case KEY_END:
	case 'G':
		return INT_MAX;
	default:
		return 0;
	}
}

static void open_page(struct top_view *view, const struct top_page *page)
{
	view->scroll = 0;
	top_turn_to(view, page);
}

static void take_key_in_page(struct top_view *view, int key)
{
	long lines = movement(key);

	if (lines < 0)
		view->scroll = (size_t)saturating_sub(view->scroll, (uint64_t)-lines);
	else
		view->scroll += (size_t)lines;
	if (key == KEY_ESCAPE || key == KEY_LEFT || key == KEY_BACKSPACE || is_enter(key))
		open_page(view, NULL);
	if (key == 'r' && view->page == &top_slow_page) {
		view->latest_first = !view->latest_first;
		open_page(view, &top_slow_page);
	}
	if (key == 'w' && view->page != &top_open_page)
		open_page(view, &top_slow_page);
}

static void take_key_in_list(struct top *top, int key)
{
	struct top_view *view = &top->view;

	if (movement(key) || is_enter(key) || key == 'w') {
		top_move(view, movement(key));
		if (!movement(key) && view->line_count &&
		    *view->lines[view->cursor].ranked.row->name)
			open_page(view, key == 'w' ? &top_slow_page : &top_stat_page);
		return;
	}
	if (key == '>' || key == 's' || key == KEY_RIGHT)
		view->sort = (view->sort + 1) % TOP_SPREAD;
	else if (key == '<' || key == KEY_LEFT)
		view->sort = (view->sort + TOP_SPREAD - 1) % TOP_SPREAD;
	else if (key == 'r')
		view->reversed = !view->reversed;
	else if (key == 't')
		view->as_tree = !view->as_tree;
	else if (key == 'o')
		open_page(view, &top_open_page);
	else if (key == '/')
		view->editing_filter = true;
	else if (key == KEY_ESCAPE)
		view->filter[0] = '\0';
	if (key == 'p') {
		top->query.by_program = !top->query.by_program;
		make_window(top);
	} else {
		relist(view);
	}
}

static void take_key(struct top *top, int key)
{
	if (top->view.editing_filter)
		edit_filter(&top->view, key);
	else if (key == 'q')
		top->done = true;
	else if (key == ' ')
		top->view.paused = !top->view.paused;
	else if (top->view.page)
		take_key_in_page(&top->view, key);
	else
		take_key_in_list(top, key);
}

/* A resize interrupts the wait, and then arrives as a key. */
static void wait_for_keys(struct top *top, uint64_t due_ns)
{
	struct pollfd terminal = { .fd = STDIN_FILENO, .events = POLLIN };
	uint64_t left_ms = saturating_sub(due_ns, clock_ns(CLOCK_MONOTONIC)) / 1000000 + 1;
	int key;

	poll(&terminal, 1, top->view.paused ? 1000 : (int)min_u64(left_ms, 1000));
	top->done = terminal.revents & (POLLHUP | POLLERR | POLLNVAL);
	while (!top->done && (key = getch()) != ERR)
		take_key(top, key);
}

int verb_top(int argc, char **argv)
{
	struct top top = { .interval_ns = NS_PER_SECOND, .view.sort = TOP_TOTAL };

	if (!parse_arguments(&top, argc, argv))
		return EXIT_USAGE;
	top.view.unicode = terminal_takes_unicode();
	top.view.query = &top.query;
	top.view.latest = &top.later.snapshot;

	uint64_t due_ns = take_reading(&top);
	bool started = !top.view.error && top_screen_open();

	if (top.view.error)
		client_explain(runtime_dir(), top.view.error);
	while (started && !top.done) {
		if (!top.view.paused && clock_ns(CLOCK_MONOTONIC) >= due_ns)
			due_ns = take_reading(&top);
		top_screen_draw(&top.view);
		wait_for_keys(&top, due_ns);
	}
	if (started)
		top_screen_close();
	snapshot_clear(&top.earlier.snapshot);
	snapshot_clear(&top.later.snapshot);
	snapshot_clear(&top.view.window);
	entry_clear(&top.view.chosen);
	free(top.view.lines);
	free(top.view.text);
	return started ? EXIT_SUCCESS : EXIT_FAILURE;
}
