/* A comparison as a table, for a terminal or in Markdown. */
#include <math.h>
#include <string.h>

#include "common/report/ranking.h"
#include "ctl/diff/writers.h"

#define HEADINGS(calls) "<program|<stat|<clock|<of|" calls "|old|new|change|interval|<verdict"
/* The first columns hold the user's text, since a unit may be in the last two of them. */
#define NAME_COLUMNS 4

/* The cost of a byte may be far below a nanosecond. */
static struct formatted format_time(double ns)
{
	return ns > 0 && ns < 1 ? format_join(format_decimal(ns, 3).text, "ns") : format_ns(ns);
}

struct formatted format_compared(const struct change *change, const struct figure *figure,
				 enum side_id id)
{
	enum aspect aspect = figure->measure.aspect;
	double value = figure->values[id];

	if (isnan(value))
		return (struct formatted){ "-" };
	if (change->row->kind == KIND_POOL)
		return format_bytes(value);
	if (aspect == ASPECT_EVENT || (aspect == ASPECT_COST && !row_has_rate(change->row)))
		return format_scaled(value);
	return format_time(value);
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

static void fill_verdict(struct table *table, const struct change *change, enum verdict verdict)
{
	const struct side *sides = change->sides;

	table_text(table, verdict_names[verdict]);
	if (verdict == VERDICT_DROPS) {
		enum side_id worse = sides[OLD].dropped > sides[NEW].dropped ? OLD : NEW;

		table_append(table, ": ");
		table_append(table, format_percent(sides[worse].dropped).text);
		table_append(table, " of ");
		table_append(table, side_names[worse]);
	} else if (verdict == VERDICT_INCOMPARABLE || verdict == VERDICT_IGNORED) {
		table_append(table, sides[OLD].reading_count ? ": new" : ": old");
		table_append(table, " has another clock");
	}
}

/* Empty for the statistic that was asked for, on a stat's only line. */
static void fill_measure(struct table *table, const struct change *change,
			 const struct measure *measure, const struct gate *gate)
{
	struct formatted name = measure_name(measure);
	bool is_plain = change->figure_count == 1 && !measure->per_unit &&
			!strcmp(name.text, statistic_name(gate->statistic).text);

	table_text(table, is_plain ? "" : name.text);
	if (measure->per_unit) {
		table_append(table, "/");
		table_append(table, change->row->unit ?: "unit");
	}
}

static struct formatted format_calls(double calls)
{
	if (isnan(calls))
		return (struct formatted){ "partial" };
	if (calls < 100 && calls != floor(calls))
		return format_scaled(calls);
	return format_count(saturating_round(calls));
}

static void fill_calls(struct table *table, const struct change *change)
{
	struct formatted old = format_calls(change->sides[OLD].calls);
	struct formatted new = format_calls(change->sides[NEW].calls);

	table_number(table, old);
	if (strcmp(old.text, new.text) != 0)
		table_append(table, format_join(" to ", new.text).text);
}

static void fill_row(struct table *table, const struct change *change, const struct figure *figure,
		     const struct gate *gate)
{
	table_name(table, change->program);
	table_name(table, change->row->name);
	table_name(table, clock_or_unit(change->row));
	fill_measure(table, change, &figure->measure, gate);
	if (figure == change->figures && row_has_histogram(change->row))
		fill_calls(table, change);
	else
		table_skip(table, 1);
	for (enum side_id id = OLD; id < SIDE_COUNT; id++)
		table_number(table, format_compared(change, figure, id));
	table_number(table, format_change(figure->ratio));
	table_number(table, format_change(figure->low));
	if (!isnan(figure->low)) {
		table_append(table, " to ");
		table_append(table, format_change(figure->high).text);
	}
	fill_verdict(table, change, figure->verdict);
}

static void fill_paths(struct table *table, const struct comparison *comparison)
{
	table_begin(table, "<program|<regressed|<mostly in");
	for (size_t i = 0; i < comparison->change_count; i++) {
		const struct change *change = &comparison->changes[i];

		if (!change->path || !change->path[1])
			continue;
		table_name(table, change->program);
		table_name(table, change->row->name);
		table_name(table, *change->path);
		for (const char **name = change->path + 1; *name; name++)
			table_fact(table, " > ", *name, "");
	}
	table_end(table);
}

void fill_table(struct table *table, const struct comparison *comparison)
{
	table_begin(table,
		    comparison_is_of_windows(comparison) ? HEADINGS("calls/s") : HEADINGS("calls"));
	for (size_t i = 0; i < comparison->change_count; i++) {
		const struct change *change = &comparison->changes[i];

		for (size_t f = 0; f < change->figure_count; f++)
			fill_row(table, change, &change->figures[f], &comparison->gate);
	}
	table_end(table);
	fill_paths(table, comparison);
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
