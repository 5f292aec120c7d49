/* A comparison as a table, for a terminal or in Markdown. */
#include <math.h>
#include <string.h>

#include "ctl/diff/writers.h"

#define HEADINGS "<program|<stat|<clock|<of|old|new|change|interval|<verdict"
/* The first columns hold the user's text: a unit stands in for the clock. */
#define NAME_COLUMNS 3

struct formatted format_compared(const struct change *change, double value)
{
	if (change->row->kind == KIND_POOL)
		return format_bytes(value);
	return row_has_rate(change->row) ? format_ns(value) : format_scaled(value);
}

struct formatted format_change(double ratio)
{
	if (isnan(ratio))
		return (struct formatted){ "" };
	if (isinf(ratio))
		return (struct formatted){ "+inf" };
	/* What rounds to 0.0% has no sign. */
	return format_join(ratio >= 0.0005 ? "+" : "", format_percent(ratio).text);
}

static const char *clock_or_unit(const struct row *row)
{
	if (row->kind == KIND_TIME)
		return row_clock_name(row);
	return row->kind == KIND_VALUES && row->unit ? row->unit : kind_names[row->kind];
}

static void fill_verdict(struct table *table, const struct change *change)
{
	const struct side *sides = change->sides;

	table_text(table, verdict_names[change->verdict]);
	if (change->verdict == VERDICT_DROPS) {
		enum side_id worse = sides[OLD].dropped > sides[NEW].dropped ? OLD : NEW;

		table_append(table, ": ");
		table_append(table, format_percent(sides[worse].dropped).text);
		table_append(table, " of ");
		table_append(table, side_names[worse]);
	} else if (change->verdict == VERDICT_INCOMPARABLE || change->verdict == VERDICT_IGNORED) {
		table_append(table, sides[OLD].reading_count ? ": new" : ": old");
		table_append(table, " has another clock");
	}
}

static void fill_row(struct table *table, const struct change *change, const struct gate *gate)
{
	table_name(table, change->program);
	table_name(table, change->row->name);
	table_name(table, clock_or_unit(change->row));
	table_text(table,
		   change->statistic == gate->statistic ? "" : statistic_names[change->statistic]);
	for (const struct side *side = change->sides; side < change->sides + SIDE_COUNT; side++)
		table_text(table,
			   side->reading_count ? format_compared(change, side->value).text : "-");
	table_number(table, format_change(change->ratio));
	table_number(table, format_change(change->low));
	if (!isnan(change->low)) {
		table_append(table, " to ");
		table_append(table, format_change(change->high).text);
	}
	fill_verdict(table, change);
}

void fill_table(struct table *table, const struct comparison *comparison)
{
	table_begin(table, HEADINGS);
	for (size_t i = 0; i < comparison->change_count; i++)
		fill_row(table, &comparison->changes[i], &comparison->gate);
	table_end(table);
}

int comparison_table(FILE *out, const struct comparison *comparison)
{
	struct table table = { .out = out };

	fill_table(&table, comparison);
	describe_method(out, comparison);
	fputc('\n', out);
	describe_outcome(out, comparison);
	fputc('\n', out);
	return table_finish(&table);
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
static const char *print_markdown_line(const struct table *table, const char *cell,
				       size_t code_cells)
{
	for (size_t i = 0; i < table->column_count; i++, cell += strlen(cell) + 1) {
		if (!table->columns[i].width)
			continue;
		fputs("| ", table->out);
		if (i < code_cells && *cell)
			print_code_span(table->out, cell);
		else
			fputs(cell, table->out);
		fputc(' ', table->out);
	}
	fputs("|\n", table->out);
	return cell;
}

static void render_markdown(const struct table *table)
{
	const char *cell = print_markdown_line(table, table_cells(table), 0);

	for (size_t i = 0; i < table->column_count; i++)
		if (table->columns[i].width)
			fputs(table->columns[i].left_aligned ? "|:--" : "|--:", table->out);
	fputs("|\n", table->out);
	while (cell < table_cells_end(table))
		cell = print_markdown_line(table, cell, NAME_COLUMNS);
	fputc('\n', table->out);
}

int comparison_markdown(FILE *out, const struct comparison *comparison)
{
	struct table table = { .out = out, .render = render_markdown };

	fputs("**", out);
	describe_outcome(out, comparison);
	fputs("**\n\n", out);
	fill_table(&table, comparison);
	describe_method(out, comparison);
	fputc('\n', out);
	return table_finish(&table);
}
