#include <curses.h>
#include <err.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wchar.h>

#include "common/abi/message.h"
#include "common/base/saturate.h"
#include "common/base/text.h"
#include "ctl/format/bars.h"
#include "ctl/top/top.h"

#define SPREAD_WIDTH 8
#define PROCESS_WIDTH_MAX 24
#define STAT_WIDTH_MAX 60
#define HEADING_LINES 2

static const struct column {
	const char *heading;
	int width;	  /* names share what is left */
	int least_screen; /* on a narrower screen it is left out */
	bool left_aligned;
} columns[TOP_COLUMN_COUNT] = {
	[TOP_PROCESS] = { "process", 0, 0, true },
	[TOP_STAT] = { "stat", 0, 0, true },
	[TOP_RATE] = { "rate/s", 6, 0, false },
	[TOP_SHARE] = { "share", 6, 54, false },
	[TOP_TOTAL] = { "total", 7, 100, false },
	[TOP_P50] = { "p50", 7, 0, false },
	[TOP_P99] = { "p99", 7, 46, false },
	[TOP_WAITING] = { "waiting", 7, 70, false },
	[TOP_ASLEEP] = { "asleep", 7, 92, false },
	[TOP_SPREAD] = { "spread", SPREAD_WIDTH, 79, true },
	[TOP_CLOCK] = { "clock", 8, 0, true },
};

static SCREEN *screen;
static short accent; /* a colour pair, or 0 for none */

bool top_screen_open(void)
{
	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO)) {
		warnx("top needs a terminal; `dump --interval 1s` gives the same figures once");
		return false;
	}
	setlocale(LC_CTYPE, "");
	screen = newterm(NULL, stdout, stdin);
	if (!screen) {
		warnx("cannot draw on a terminal of type '%s'; check $TERM", getenv("TERM") ?: "");
		return false;
	}
	cbreak();
	noecho();
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(50);
	curs_set(0);
	if (!*(getenv("NO_COLOR") ?: "") && has_colors() && start_color() == OK &&
	    use_default_colors() == OK && init_pair(1, COLOR_CYAN, -1) == OK)
		accent = 1;
	return true;
}

void top_screen_close(void)
{
	endwin();
	delscreen(screen);
}

/* Draws as much of safe text as fits in `width` columns and on the line. */
static void draw_text(int y, int x, int width, const char *text)
{
	if (move(y, x) == ERR)
		return;
	width = width < COLS - x ? width : COLS - x;
	for (size_t left = strlen(text); left;) {
		wchar_t wide = 0;
		size_t length = mbrtowc(&wide, text, left, &(mbstate_t){ 0 });
		int columns_taken = length <= left ? wcwidth(wide) : -1;

		width -= columns_taken < 0 ? 1 : columns_taken;
		if (width < 0)
			return;
		length = length <= left ? length : 1;
		if (columns_taken < 0)
			addch('?');
		else
			addnstr(text, (int)length);
		text += length;
		left -= length;
	}
}

/* A name that is cut short ends in +. */
static void draw_name(int y, int x, int width, const char *name, const char *suffix)
{
	char *text = text_escape(name);
	int room = width - (int)strlen(suffix), needed = text ? (int)text_width(text) : 0;

	draw_text(y, x, needed > room ? room - 1 : room, text ?: "");
	if (needed > room)
		draw_text(y, getcurx(stdscr), 1, "+");
	draw_text(y, getcurx(stdscr), width, suffix);
	free(text);
}

static struct formatted spread(const struct histogram *histogram, bool unicode)
{
	static const char *const levels[][8] = { { "_", ".", ":", "-", "=", "+", "*", "#" },
						 { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" } };
	struct formatted line = { "" };
	struct bar bars[SPREAD_WIDTH];
	size_t count = bars_make(histogram, bars, SPREAD_WIDTH);
	double peak = (double)bars_peak(bars, count);

	for (size_t i = 0; i < count; i++) {
		int level = (int)lround((double)bars[i].count / peak * 7);

		line = format_join(line.text, bars[i].count ? levels[unicode][level] : " ");
	}
	return line;
}

static struct formatted cell(const struct top_view *view, const struct top_line *line,
			     enum top_column column)
{
	const struct ranked *ranked = &line->ranked;
	const struct row *row = ranked->row;
	const struct branch *path = line->branch.is_path ? &line->branch : NULL;
	enum clock_id clock = path ? path->clock : row->clock;
	double value = top_value(view, line, column);
	bool is_off_cpu = column == TOP_WAITING || column == TOP_ASLEEP;

	if (value < 0)
		return format_join(is_off_cpu && row->clock && row->histogram.count ? "?" : "-",
				   "");
	switch (column) {
	case TOP_RATE:
		return format_scaled(value);
	case TOP_SHARE:
		return format_percent(value);
	case TOP_TOTAL:
		if (path)
			return format_sample(path->scale, value);
		return row->kind == KIND_POOL ? format_bytes(value) : ranked_total(ranked);
	case TOP_P50:
	case TOP_P99:
		return format_join(path && !path->is_whole_row ? "*" : "",
				   ranked_percentile(ranked, column == TOP_P50 ? PERCENTILE(50)
									       : PERCENTILE(99))
					   .text);
	case TOP_SPREAD:
		return spread(&row->histogram, view->unicode);
	case TOP_CLOCK:
		return format_join(clock ? clock_names[clock] : kind_names[row->kind], "");
	default:
		return format_ns(value);
	}
}

static struct formatted pid_suffix(const struct entry *entry)
{
	return entry->pid ? format_join(":", format_integer(entry->pid).text) : format_join("", "");
}

static const char *stat_name(const struct top_line *line)
{
	return line->branch.name ?: line->ranked.row->name;
}

/* However deep it is, a name keeps half of its column. */
static void draw_stat(int y, int x, int width, const struct top_line *line)
{
	int indent = (int)min_u64(2 * (uint64_t)line->branch.depth, (uint64_t)width / 2);

	draw_name(y, x + indent, width - indent, stat_name(line), "");
}

static void lay_out(const struct top_view *view, int widths[TOP_COLUMN_COUNT])
{
	uint64_t process = strlen(columns[TOP_PROCESS].heading), stat = strlen("stat");
	int left = COLS + 1;

	for (size_t i = 0; i < TOP_COLUMN_COUNT; i++) {
		widths[i] = COLS >= columns[i].least_screen ? columns[i].width : -1;
		left -= widths[i] + 1;
	}
	for (size_t i = 0; i < view->line_count; i++) {
		const struct entry *entry = view->lines[i].entry;

		process = max_u64(process, strlen(entry->name) + strlen(pid_suffix(entry).text));
		stat = max_u64(stat, 2 * (uint64_t)view->lines[i].branch.depth +
					     strlen(stat_name(&view->lines[i])));
	}

	uint64_t room = left > 16 ? (uint64_t)left : 16;

	process = min_u64(min_u64(process, PROCESS_WIDTH_MAX),
			  max_u64(room / 2, saturating_sub(room, stat)));
	widths[TOP_PROCESS] = (int)process;
	widths[TOP_STAT] = (int)min_u64(min_u64(stat + 2, STAT_WIDTH_MAX), room - process);
}

/* With no line, draws the headings. */
static void draw_line(const struct top_view *view, const struct top_line *line, int y,
		      const int widths[TOP_COLUMN_COUNT], attr_t look)
{
	int x = 0;

	mvhline(y, 0, ' ' | look, COLS);
	for (enum top_column i = 0; i < TOP_COLUMN_COUNT; x += widths[i++] + 1) {
		if (widths[i] < 0 || x >= COLS)
			continue;
		attr_set(look | (!line && !view->as_tree && i == view->sort ? A_UNDERLINE : 0), 0,
			 NULL);
		if (line && i == TOP_SPREAD && !look)
			attr_set(A_NORMAL, accent, NULL);
		if (line && i == TOP_PROCESS) {
			draw_name(y, x, widths[i], line->entry->name, pid_suffix(line->entry).text);
		} else if (line && i == TOP_STAT) {
			draw_stat(y, x, widths[i], line);
		} else {
			struct formatted text =
				line ? cell(view, line, i) : format_join(columns[i].heading, "");
			int indent =
				columns[i].left_aligned ? 0 : widths[i] - (int)strlen(text.text);

			draw_text(y, x + indent, COLS, text.text);
		}
	}
	attr_set(A_NORMAL, 0, NULL);
}

static void draw_list(struct top_view *view, int end)
{
	size_t height = end > HEADING_LINES ? (size_t)(end - HEADING_LINES) : 1;
	int widths[TOP_COLUMN_COUNT];

	view->first_shown = (size_t)min_u64(min_u64(view->first_shown, view->cursor),
					    saturating_sub(view->line_count, height));
	if (view->cursor >= view->first_shown + height)
		view->first_shown = view->cursor - height + 1;
	lay_out(view, widths);
	draw_line(view, NULL, HEADING_LINES - 1, widths, A_BOLD);
	for (size_t i = view->first_shown; i < view->line_count && i < view->first_shown + height;
	     i++)
		draw_line(view, &view->lines[i], HEADING_LINES + (int)(i - view->first_shown),
			  widths, i == view->cursor ? A_REVERSE : A_NORMAL);
}

static size_t count_lines(const char *text)
{
	size_t count = 0;

	while (text && *text)
		count += *text++ == '\n';
	return count;
}

/* The text begins at line `y`, and shows from `top` up to `end`. */
static void draw_lines(const char *text, int y, int top, int end)
{
	for (; *text && y < end; y++) {
		size_t length = strcspn(text, "\n");
		char *line = y >= top ? strndup(text, length) : NULL;

		if (line)
			draw_text(y, 0, COLS, line);
		free(line);
		text += length + (text[length] != '\0');
	}
}

static void draw_page(struct top_view *view)
{
	size_t line_count = count_lines(view->text);

	view->scroll =
		(size_t)min_u64(view->scroll, saturating_sub(line_count + 1, (uint64_t)LINES));
	if (line_count)
		draw_lines(view->text, 1 - (int)view->scroll, 1, LINES - 1);
	else
		draw_text(HEADING_LINES, 0, COLS, view->page->if_empty);
}

/* They take up to a third of the screen, above the keys. Gives the first line that they take. */
static int draw_alerts(const struct top_view *view)
{
	char *text = top_compose(view, top_write_alerts);
	size_t line_count = count_lines(text); /* with the headings and a blank one */
	int height = (int)min_u64(saturating_sub(line_count, 1), (uint64_t)LINES / 3);
	int top = LINES - 1 - height;

	if (height > 1) {
		draw_lines(text, top, top, LINES - 1);
		mvchgat(top, 0, -1, A_BOLD, 0, NULL);
	}
	if (height > 2 && (size_t)height + 1 < line_count) {
		move(LINES - 2, 0);
		clrtoeol();
		printw("and %zu more: o lists them", line_count - (size_t)height);
	}
	free(text);
	return height > 1 ? top - 1 : LINES - 1;
}

static void draw_status(const struct top_view *view)
{
	char text[512];

	if (view->error)
		snprintf(text, sizeof(text), "waiting for cyclestatd in %s: %s", runtime_dir(),
			 strerror(-view->error));
	else if (!view->window.interval_ns)
		snprintf(text, sizeof(text), "measuring");
	else
		snprintf(text, sizeof(text), "%zu %s in the last %s, by %s%s%s%s%s",
			 view->line_count, view->line_count == 1 ? "stat" : "stats",
			 format_ns((double)view->window.interval_ns).text,
			 view->as_tree ? "path" : columns[view->sort].heading,
			 view->reversed && !view->as_tree ? " reversed" : "",
			 view->filter[0] ? ", matching " : "", view->filter,
			 view->paused ? ", paused" : "");
	attr_set(A_BOLD, accent, NULL);
	draw_text(0, 0, COLS, "cyclestat ");
	attr_set(A_NORMAL, 0, NULL);
	draw_text(0, getcurx(stdscr), COLS, text);
}

static void draw_keys(const struct top_view *view)
{
	move(LINES - 1, 0);
	clrtoeol();
	if (view->editing_filter) {
		draw_text(LINES - 1, 0, COLS, "filter: ");
		draw_name(LINES - 1, getcurx(stdscr), COLS, view->filter, "_");
	} else if (view->page) {
		draw_text(LINES - 1, 0, COLS, view->page->keys);
	} else {
		draw_text(LINES - 1, 0, COLS,
			  "Enter view  w slow calls  o open calls  / filter  t tree  < > sort  "
			  "q quit  r flip  p program  Space pause");
	}
}

void top_screen_draw(struct top_view *view)
{
	erase();
	draw_status(view);
	if (view->page)
		draw_page(view);
	else
		draw_list(view, draw_alerts(view));
	draw_keys(view);
	refresh();
}
