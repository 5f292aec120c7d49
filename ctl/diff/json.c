/* A comparison for programs, as cyclestatctl-diff(1) describes it. */
#include <errno.h>
#include <json.h>
#include <math.h>
#include <stdlib.h>

#include "common/base/text.h"
#include "ctl/diff/writers.h"

#define FRACTION_PLACES 6
#define VALUE_PLACES 3

/* An object being filled. To json-c NULL is null, so a failure needs a flag of its own. */
struct object {
	struct json_object *json;
	bool *failed;
};

static void put(struct object object, const char *key, struct json_object *value, bool is_null)
{
	if (object.json && (value || is_null) && !json_object_object_add(object.json, key, value))
		return;
	json_object_put(value);
	*object.failed = true;
}

static void put_name(struct object object, const char *key, const char *name)
{
	char *text = name ? text_escape_bytes(name) : NULL;

	put(object, key, text ? json_object_new_string(text) : NULL, !name);
	free(text);
}

static void put_count(struct object object, const char *key, uint64_t count)
{
	put(object, key, json_object_new_uint64(count), false);
}

static void put_decimal(struct object object, const char *key, double value, int places)
{
	if (isfinite(value))
		put(object, key,
		    json_object_new_double_s(value, format_decimal(value, places).text), false);
	else
		put(object, key, NULL, true);
}

static struct object new_object(bool *failed)
{
	return (struct object){ json_object_new_object(), failed };
}

static void put_side(struct object stat, const char *key, const struct side *side)
{
	struct object object = new_object(stat.failed);

	put_decimal(object, "value", side->reading_count ? side->value : NAN, VALUE_PLACES);
	put_count(object, "runs", side->runs);
	put_count(object, "samples", side->samples);
	put_decimal(object, "dropped", side->dropped, FRACTION_PLACES);
	put(stat, key, object.json, false);
}

static struct json_object *new_stat(const struct change *change, bool *failed)
{
	struct object stat = new_object(failed);
	const struct row *row = change->row;

	put_name(stat, "program", *change->program ? change->program : NULL);
	put_name(stat, "name", row->name);
	put_name(stat, "kind", kind_names[row->kind]);
	put_name(stat, "clock", row->clock == CLK_NONE ? NULL : clock_names[row->clock]);
	put_name(stat, "unit", row_has_rate(row) ? "ns" : row_sample_unit(row));
	put_name(stat, "statistic", statistic_names[change->statistic]);
	put_name(stat, "verdict", verdict_names[change->verdict]);
	for (enum side_id id = OLD; id < SIDE_COUNT; id++)
		put_side(stat, side_names[id], &change->sides[id]);
	put_decimal(stat, "change", change->ratio, FRACTION_PLACES);
	put_decimal(stat, "low", change->low, FRACTION_PLACES);
	put_decimal(stat, "high", change->high, FRACTION_PLACES);
	return stat.json;
}

static void put_stats(struct object root, const struct comparison *comparison)
{
	struct json_object *stats = json_object_new_array();

	for (size_t i = 0; stats && i < comparison->change_count && !*root.failed; i++) {
		struct json_object *stat = new_stat(&comparison->changes[i], root.failed);

		if (json_object_array_add(stats, stat)) {
			json_object_put(stat);
			*root.failed = true;
		}
	}
	put(root, "stats", stats, false);
}

int comparison_json(FILE *out, const struct comparison *comparison)
{
	const int style =
		JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE;
	bool failed = false;
	struct object root = new_object(&failed);

	put_name(root, "format", "cyclestat-diff");
	put_count(root, "version", 1);
	put_name(root, "outcome", outcome_names[comparison_outcome(comparison)]);
	put_name(root, "statistic", statistic_names[comparison->gate.statistic]);
	put_decimal(root, "threshold", comparison->gate.threshold, FRACTION_PLACES);
	put_decimal(root, "confidence", comparison_knows_noise(comparison) ? 1 - RISK : NAN, 2);
	put_count(root, "old_runs", comparison->runs[OLD]);
	put_count(root, "new_runs", comparison->runs[NEW]);
	put_stats(root, comparison);

	const char *text = failed ? NULL : json_object_to_json_string_ext(root.json, style);

	if (text)
		fprintf(out, "%s\n", text);
	json_object_put(root.json);
	return text ? stream_finish(out) : -ENOMEM;
}
