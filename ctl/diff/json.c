/* A comparison for programs, as cyclestatctl-diff(1) describes it. */
#include <math.h>

#include "common/codec/json_writer.h"
#include "ctl/diff/writers.h"

#define FRACTION_PLACES 6
#define VALUE_PLACES 6

static void put_statistic(struct json_writer *json, struct statistic statistic)
{
	/* As a snapshot's key is spelled. */
	json_string(json, "statistic",
		    statistic.rank == PERCENTILE(99.9) ? "p999" : statistic_name(statistic).text);
}

static void put_side(struct json_writer *json, const struct change *change, enum side_id id)
{
	const struct side *side = &change->sides[id];

	json_begin(json, side_names[id], "{");
	json_decimal(json, "value", change->figures->values[id], VALUE_PLACES);
	json_number(json, "runs", side->runs);
	json_number(json, "samples", side->samples);
	json_decimal(json, "calls", side->calls, VALUE_PLACES);
	json_decimal(json, "dropped", side->dropped, FRACTION_PLACES);
	json_end(json, "}");
}

static void put_interval(struct json_writer *json, const struct figure *figure)
{
	json_decimal(json, "change", figure->ratio, FRACTION_PLACES);
	json_decimal(json, "low", figure->low, FRACTION_PLACES);
	json_decimal(json, "high", figure->high, FRACTION_PLACES);
}

static void put_figure(struct json_writer *json, const struct figure *figure)
{
	json_begin(json, NULL, "{");
	json_string(json, "of", measure_name(&figure->measure).text);
	json_string(json, "verdict", verdict_names[figure->verdict]);
	for (enum side_id id = OLD; id < SIDE_COUNT; id++)
		json_decimal(json, side_names[id], figure->values[id], VALUE_PLACES);
	put_interval(json, figure);
	json_end(json, "}");
}

static void put_path(struct json_writer *json, const char *const *names)
{
	if (!names) {
		json_raw(json, "path", "null");
		return;
	}
	json_begin(json, "path", "[");
	while (*names)
		json_string(json, NULL, *names++);
	json_end(json, "]");
}

static void put_change(struct json_writer *json, const struct change *change)
{
	const struct row *row = change->row;
	const struct figure *cost = change->figures;

	json_begin(json, NULL, "{");
	json_string(json, "program", *change->program ? change->program : NULL);
	json_string(json, "name", row->name);
	json_string(json, "kind", kind_names[row->kind]);
	json_string(json, "clock", row_clock_name(row));
	json_string(json, "unit", row_has_rate(row) ? "ns" : row_sample_unit(row));
	json_string(json, "per", cost->measure.per_unit ? row->unit ?: "unit" : NULL);
	put_statistic(json, cost->measure.statistic);
	json_string(json, "verdict", verdict_names[change->verdict]);
	for (enum side_id id = OLD; id < SIDE_COUNT; id++)
		put_side(json, change, id);
	put_interval(json, cost);
	put_path(json, change->path);
	json_begin(json, "others", "[");
	for (size_t i = 1; i < change->figure_count; i++)
		put_figure(json, &change->figures[i]);
	json_end(json, "]");
	json_end(json, "}");
}

int comparison_json(FILE *out, const struct comparison *comparison)
{
	struct json_writer json = { .out = out, .indented = true };

	json_begin(&json, NULL, "{");
	json_string(&json, "format", "cyclestat-diff");
	json_number(&json, "version", 1);
	json_string(&json, "outcome", outcome_names[comparison_outcome(comparison)]);
	put_statistic(&json, comparison->gate.statistic);
	json_decimal(&json, "threshold", comparison->gate.threshold, FRACTION_PLACES);
	json_decimal(&json, "confidence", comparison_knows_noise(comparison) ? 1 - RISK : NAN, 2);
	json_number(&json, "old_runs", comparison->runs[OLD]);
	json_number(&json, "new_runs", comparison->runs[NEW]);
	json_begin(&json, "stats", "[");
	for (size_t i = 0; i < comparison->change_count; i++)
		put_change(&json, &comparison->changes[i]);
	json_end(&json, "]");
	json_end(&json, "}");
	return json_finish(&json);
}
