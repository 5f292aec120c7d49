#include "ctl/attach/patch/report.h"

#include <inttypes.h>

#include "common/abi/segment.h"
#include "common/base/saturate.h"
#include "common/report/format.h"
#include "ctl/attach/complain.h"

/* The library keeps at least this much of a long name. */
#define NAME_KEPT (SEGMENT_NAME_SIZE - 16)
/* So that a note that names functions fits a line. */
#define NAMES_WIDTH 44

static bool is_timed(const struct candidate *candidate)
{
	return candidate->name && !candidate->refusal;
}

/*
 * Counts go to the first row of the name, and marks to them all. A call that the budget cut off is
 * no more a drop than the later ones are.
 */
static bool mark_rows(const struct candidate *candidate, struct patch_outcome outcome,
		      struct snapshot *snapshot)
{
	bool has_row = false;

	for (size_t i = 0; i < snapshot->entry_count; i++) {
		const struct entry *entry = &snapshot->entries[i];

		FOR_EACH(row, entry->rows, entry->row_count) {
			if (row->kind != KIND_TIME ||
			    strncmp(row->name, candidate->name, NAME_KEPT) != 0)
				continue;
			row->is_partial |= outcome.is_off != 0;
			row->ends_at_jump |= outcome.ends_at_jump != 0;

			uint64_t cut_off = min_u64(outcome.cut_off, row->dropped[DROP_UNMATCHED]);

			row->dropped[DROP_UNMATCHED] -= cut_off;
			outcome.cut_off -= cut_off;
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

/* How many functions have something in common, and the names of the first few. */
struct function_list {
	size_t count, named_count;
	char names[NAMES_WIDTH + 1];
};

static void list_add(struct function_list *list, const char *name)
{
	size_t length = strlen(list->names);
	const char *separator = length ? ", " : ": ";

	list->count++;
	if (length + strlen(separator) + strlen(name) > NAMES_WIDTH)
		return;
	stpcpy(stpcpy(list->names + length, separator), name);
	list->named_count++;
}

static void note_list(struct entry *entry, const char *what, const struct function_list *list)
{
	if (list->count)
		entry_add_note(entry, "%zu function%s %s%s%s", list->count,
			       list->count == 1 ? "" : "s", what, list->names,
			       list->named_count && list->named_count < list->count ? ", ..." : "");
}

static void note_cost(const struct patch_board *board, uint64_t cpu_ns, struct entry *entry)
{
	double tick_ns = (double)NS_PER_SECOND / (double)max_u64(board->hz, 1);
	double spent_ns = (double)board->spent * tick_ns, rest_ns = (double)cpu_ns - spent_ns;
	double set_up_ns = (double)board->set_up * tick_ns;

	if (rest_ns > spent_ns / 10)
		entry_add_note(entry,
			       "timing slowed the command by about %s (%s), and setting up took %s",
			       format_percent(spent_ns / rest_ns).text, format_ns(spent_ns).text,
			       format_ns(set_up_ns).text);
	else /* The estimate is too rough to divide by what it leaves. */
		entry_add_note(entry,
			       "timing slowed the command by about %s, and setting up took %s",
			       format_ns(spent_ns).text, format_ns(set_up_ns).text);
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

void patch_annotate(const struct server *server, uint64_t cpu_ns, struct snapshot *snapshot)
{
	const struct planner *planner = &server->planner;
	struct function_list off = { 0 }, refused = { 0 };

	FOR_EACH(candidate, planner->candidates, planner->candidate_count) {
		if (is_timed(candidate)) {
			struct patch_outcome outcome = server->board->outcomes[candidate->id];

			add_outcome(candidate, outcome, snapshot);
			if (outcome.is_off)
				list_add(&off, candidate->name);
		} else if (candidate->name) {
			list_add(&refused, candidate->name);
		} else if (candidate->refusal && candidate->watches_loader) {
			entry_add_note(snapshot->entries,
				       "libraries that were loaded later were not patched");
		}
	}
	note_cost(server->board, cpu_ns, snapshot->entries);
	note_list(snapshot->entries, "patched out for the budget", &off);
	note_list(snapshot->entries, "not safe to patch (see --list)", &refused);
	note_mishaps(server->board->mishaps, snapshot->entries);
}

void patch_list(const struct planner *planner)
{
	FOR_EACH(candidate, planner->candidates, planner->candidate_count) {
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

void patch_print_refusals(const struct planner *planner)
{
	FOR_EACH(candidate, planner->candidates, planner->candidate_count)
		if (candidate->name && candidate->refusal)
			complain("cannot patch %s in %s: %s", candidate->name,
				 candidate->module->name, candidate->refusal);
}
