#include "ctl/attach/patch/findings.h"

#include <inttypes.h>

#include "common/abi/segment.h"
#include "common/base/saturate.h"
#include "common/report/format.h"
#include "ctl/attach/complain.h"

/* The library keeps at least this much of a long name. */
#define NAME_KEPT (SEGMENT_NAME_SIZE - 16)
#define NAMES_SHOWN 5

static bool is_timed(const struct candidate *candidate)
{
	return candidate->name && !candidate->refusal;
}

/* Counts go to the first row of the name, and marks to them all. */
static bool mark_rows(const struct candidate *candidate, struct patch_outcome outcome,
		      struct snapshot *snapshot)
{
	bool has_row = false;

	for (size_t i = 0; i < snapshot->entry_count; i++) {
		const struct entry *entry = &snapshot->entries[i];

		for (struct row *row = entry->rows; row && row < entry->rows + entry->row_count;
		     row++) {
			if (row->kind != KIND_TIME ||
			    strncmp(row->name, candidate->name, NAME_KEPT) != 0)
				continue;
			row->is_partial |= outcome.is_off != 0;
			row->ends_at_jump |= outcome.ends_at_jump != 0;
			if (has_row)
				continue;
			row->dropped[DROP_LIMIT] += outcome.too_deep;
			row->dropped[DROP_REENTERED] += outcome.reentered;
			has_row = true;
		}
	}
	return has_row;
}

static void add_outcome(const struct candidate *candidate, struct patch_outcome outcome,
			struct snapshot *snapshot)
{
	static const struct patch_outcome nothing;

	if ((!candidate->is_exact && !memcmp(&outcome, &nothing, sizeof(outcome))) ||
	    mark_rows(candidate, outcome, snapshot))
		return;
	*(struct row *)must(entry_add_row(snapshot->entries)) =
		(struct row){ .name = must(strdup(candidate->name)), .kind = KIND_TIME };
	mark_rows(candidate, outcome, snapshot);
}

/* How many functions have something in common, and the first few. */
struct roll {
	size_t count;
	char *names;
};

static void roll_add(struct roll *roll, const char *name)
{
	char *before = roll->names;

	if (++roll->count > NAMES_SHOWN + 1)
		return;
	roll->names = formatted("%s%s%s", before ?: "", before ? ", " : "",
				roll->count > NAMES_SHOWN ? "..." : name);
	free(before);
}

static void note_roll(struct entry *entry, const char *what, struct roll *roll)
{
	if (roll->count)
		entry_add_note(entry, "%zu function%s %s: %s", roll->count,
			       roll->count == 1 ? "" : "s", what, roll->names);
	free(roll->names);
}

static void note_cost(const struct server *server, uint64_t cpu_ns, struct entry *entry)
{
	double spent_ns = (double)server->board->spent * (double)NS_PER_SECOND /
			  (double)max_u64(server->board->hz, 1);
	double rest_ns = (double)cpu_ns - spent_ns;

	if (rest_ns > spent_ns / 10)
		entry_add_note(entry,
			       "timing slowed the command by about %s (%s), and planning took %s",
			       format_percent(spent_ns / rest_ns).text, format_ns(spent_ns).text,
			       format_ns((double)server->planning_ns).text);
	else /* The estimate is too rough to divide by what it leaves. */
		entry_add_note(entry, "timing slowed the command by about %s, and planning took %s",
			       format_ns(spent_ns).text,
			       format_ns((double)server->planning_ns).text);
}

static void note_mishaps(uint32_t mishaps, struct entry *entry)
{
	if (mishaps & MISHAP_NO_CODE)
		entry_add_note(entry,
			       "some code could not be replaced: a process may not make code, "
			       "had no room for it, or could no longer open its file");
	if (mishaps & MISHAP_CHANGED)
		entry_add_note(entry, "a file was not patched, because its code in memory differs");
	if (mishaps & MISHAP_SANDBOXED)
		entry_add_note(entry, "a process was timed only until it began to confine itself");
}

void findings_add(const struct server *server, uint64_t cpu_ns, struct snapshot *snapshot)
{
	const struct planner *planner = &server->planner;
	struct roll off = { 0 }, refused = { 0 };

	for (const struct candidate *candidate = planner->candidates;
	     candidate && candidate < planner->candidates + planner->candidate_count; candidate++) {
		if (is_timed(candidate)) {
			struct patch_outcome outcome = server->board->outcomes[candidate->id];

			add_outcome(candidate, outcome, snapshot);
			if (outcome.is_off)
				roll_add(&off, candidate->name);
		} else if (candidate->name) {
			roll_add(&refused, candidate->name);
		} else if (candidate->refusal && candidate->watches_loader) {
			entry_add_note(snapshot->entries,
				       "libraries that were loaded later were not patched");
		}
	}
	note_cost(server, cpu_ns, snapshot->entries);
	note_roll(snapshot->entries,
		  "patched out for the budget, and from then on in callers' time", &off);
	note_roll(snapshot->entries, "not safe to patch (`attach --list` says why)", &refused);
	note_mishaps(server->board->mishaps, snapshot->entries);
}

void findings_list(const struct planner *planner)
{
	for (const struct candidate *candidate = planner->candidates;
	     candidate && candidate < planner->candidates + planner->candidate_count; candidate++) {
		if (!candidate->name)
			continue;

		char *file = must(text_escape(candidate->module->name));
		char *name = must(text_escape(candidate->name));

		printf("%s\t%#" PRIx64 "\t%s\t%s\n", file, candidate->address,
		       candidate->refusal ?: "patched", name);
		free(file);
		free(name);
	}
}

void findings_print_refusals(const struct planner *planner)
{
	for (const struct candidate *candidate = planner->candidates;
	     candidate && candidate < planner->candidates + planner->candidate_count; candidate++)
		if (candidate->name && candidate->refusal)
			complain("cannot patch %s in %s: %s", candidate->name,
				 candidate->module->name, candidate->refusal);
}
