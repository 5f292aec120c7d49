/* A comparison as a table, for a terminal or in Markdown. */
#include <math.h>
#include <string.h>

#include "ctl/diff/writers.h"

#define HEADINGS "<program|<stat|<clock|<of|old|new|change|interval|<verdict"
/* The first columns hold the user's text: a unit stands in for the clock. */
#define NAME_COLUMNS 3

struct figure figure_compared(const struct change *change, double value)
{
	if (change->row->kind == KIND_POOL)
		return figure_bytes(value);
	return row_has_rate(change->row) ? figure_ns(value) : figure_scaled(value);
}

struct figure figure_change(double ratio)
{
	if (isnan(ratio))
		return (struct figure){ "" };
	if (isinf(ratio))
		return (struct figure){ "+inf" };
	/* What rounds to 0.0% has no sign. */
	return figure_join(ratio >= 0.0005 ? "+" : "", figure_percent(ratio).text);
}

static const char *clock_or_unit(const struct row *row)
{
	if (row->kind == KIND_TIME)
		return row->clock == CLK_NONE ? NULL : clock_names[row->clock];
	return row->kind == KIND_VALUES && row->unit ? row->unit : kind_names[row->kind];
}

static void fill_verdict(struct grid *grid, const struct change *change)
{
	const struct side *sides = change->sides;

	grid_text(grid, verdict_names[change->verdict]);
	if (change->verdict == VERDICT_DROPS) {
		enum side_id worse = sides[OLD].dropped > sides[NEW].dropped ? OLD : NEW;

		grid_append(grid, ": ");
		grid_append(grid, figure_percent(sides[worse].dropped).text);
		grid_append(grid, " of ");
		grid_append(grid, side_names[worse]);
	} else if (change->verdict == VERDICT_INCOMPARABLE || change->verdict == VERDICT_IGNORED) {
		grid_append(grid, sides[OLD].reading_count ? ": new" : ": old");
		grid_append(grid, " has another clock");
	}
}

static void fill_row(struct grid *grid, const struct change *change, const struct gate *gate)
{
	grid_name(grid, change->program);
	grid_name(grid, change->row->name);
	grid_name(grid, clock_or_unit(change->row));
	grid_text(grid,
		  change->statistic == gate->statistic ? "" : statistic_names[change->statistic]);
	for (const struct side *side = change->sides; side < change->sides + SIDE_COUNT; side++)
		grid_text(grid,
			  side->reading_count ? figure_compared(change, side->value).text : "-");
	grid_figure(grid, figure_change(change->ratio));
	grid_figure(grid, figure_change(change->low));
	if (!isnan(change->low)) {
		grid_append(grid, " to ");
		grid_append(grid, figure_change(change->high).text);
	}
	fill_verdict(grid, change);
}

void fill_grid(struct grid *grid, const struct comparison *comparison)
{
	grid_begin(grid, HEADINGS);
	for (size_t i = 0; i < comparison->change_count; i++)
		fill_row(grid, &comparison->changes[i], &comparison->gate);
	grid_end(grid);
}

int comparison_table(FILE *out, const struct comparison *comparison)
{
	struct grid grid = { .out = out };

	fill_grid(&grid, comparison);
	describe_method(out, comparison);
	fputc('\n', out);
	describe_outcome(out, comparison);
	fputc('\n', out);
	return grid_finish(&grid);
}

static void print_backticks(FILE *out, size_t count)
{
	while (count--)
		fputc('`', out);
}

/* Only in a code span is a name safe from links, mentions and emoji as well as from markup. */
static void print_code_span(FILE *out, const char *text)
{
	size_t longest = 0;

	for (size_t i = 0, run = 0; text[i]; i++) {
		run = text[i] == '`' ? run + 1 : 0;
		longest = run > longest ? run : longest;
	}
	print_backticks(out, longest + 1);
	fputs(longest ? " " : "", out);
	for (; *text; text++) {
		if (*text == '|')
			fputc('\\', out);
		fputc(*text, out);
	}
	fputs(longest ? " " : "", out);
	print_backticks(out, longest + 1);
}

/* Gives the next line's first cell. */
static const char *print_markdown_line(const struct grid *grid, const char *cell, size_t code_cells)
{
	for (size_t i = 0; i < grid->column_count; i++, cell += strlen(cell) + 1) {
		if (!grid->columns[i].width)
			continue;
		fputs("| ", grid->out);
		if (i < code_cells && *cell)
			print_code_span(grid->out, cell);
		else
			fputs(cell, grid->out);
		fputc(' ', grid->out);
	}
	fputs("|\n", grid->out);
	return cell;
}

static void render_markdown(const struct grid *grid)
{
	const char *cell = print_markdown_line(grid, grid->cells, 0);

	for (size_t i = 0; i < grid->column_count; i++)
		if (grid->columns[i].width)
			fputs(grid->columns[i].left_aligned ? "|:--" : "|--:", grid->out);
	fputs("|\n", grid->out);
	while (cell < grid->cells + grid->size)
		cell = print_markdown_line(grid, cell, NAME_COLUMNS);
	fputc('\n', grid->out);
}

int comparison_markdown(FILE *out, const struct comparison *comparison)
{
	struct grid grid = { .out = out, .render = render_markdown };

	fputs("**", out);
	describe_outcome(out, comparison);
	fputs("**\n\n", out);
	fill_grid(&grid, comparison);
	describe_method(out, comparison);
	fputc('\n', out);
	return grid_finish(&grid);
}
