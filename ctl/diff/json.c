/* A comparison for programs, as cyclestatctl-diff(1) describes it. */
#include <math.h>

#include "common/codec/json_writer.h"
#include "ctl/diff/writers.h"

#define FRACTION_PLACES 6
#define VALUE_PLACES 3

static void put_side(struct json_writer *json, const char *key, const struct side *side)
{
	json_begin(json, key, "{");
	json_decimal(json, "value", side->reading_count ? side->value : NAN, VALUE_PLACES);
	json_number(json, "runs", side->runs);
	json_number(json, "samples", side->samples);
	json_decimal(json, "dropped", side->dropped, FRACTION_PLACES);
	json_end(json, "}");
}

static void put_change(struct json_writer *json, const struct change *change)
{
	const struct row *row = change->row;

	json_begin(json, NULL, "{");
	json_string(json, "program", *change->program ? change->program : NULL);
	json_string(json, "name", row->name);
	json_string(json, "kind", kind_names[row->kind]);
	json_string(json, "clock", row_clock_name(row));
	json_string(json, "unit", row_has_rate(row) ? "ns" : row_sample_unit(row));
	json_string(json, "statistic", statistic_names[change->statistic]);
	json_string(json, "verdict", verdict_names[change->verdict]);
	for (enum side_id id = OLD; id < SIDE_COUNT; id++)
		put_side(json, side_names[id], &change->sides[id]);
	json_decimal(json, "change", change->ratio, FRACTION_PLACES);
	json_decimal(json, "low", change->low, FRACTION_PLACES);
	json_decimal(json, "high", change->high, FRACTION_PLACES);
	json_end(json, "}");
}

int comparison_json(FILE *out, const struct comparison *comparison)
{
	struct json_writer json = { .out = out, .indented = true };

	json_begin(&json, NULL, "{");
	json_string(&json, "format", "cyclestat-diff");
	json_number(&json, "version", 1);
	json_string(&json, "outcome", outcome_names[comparison_outcome(comparison)]);
	json_string(&json, "statistic", statistic_names[comparison->gate.statistic]);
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
