#include "ctl/attach/patch/planner.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <search.h>

#include "common/abi/names.h"
#include "ctl/attach/match.h"
#include "ctl/attach/memory.h"
#include "ctl/attach/patch/sites.h"

#define UNWANTED SIZE_MAX

/* The planning of one file. */
struct draft {
	struct planner *planner;
	struct survey survey;
	const char *refusal; /* of the whole file */
	size_t *wanted;	     /* for each unit: which candidate it is, or UNWANTED */
};

static bool is_named_like(const struct module *module, const char *const *globs, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!fnmatch(globs[i], module->name, 0))
			return true;
	return false;
}

/* These are timed only by name. */
static bool is_runtime(const struct module *module)
{
	static const char *const globs[] = {
		"lib[cm][.-]*",	   "libmvec[.-]*",  "libpthread[.-]*", "libdl[.-]*",
		"librt[.-]*",	   "libgcc_s.*",    "libstdc++.*",     "libc++*",
		"libunwind.so.1*", "lib[atl]san.*", "libubsan.*",      "libclang_rt.*",
	};

	return is_named_like(module, globs, ARRAY_SIZE(globs));
}

static bool is_loader(const struct module *module)
{
	return is_named_like(module, &(const char *){ "ld-*.so*" }, 1);
}

static bool is_ours(const struct module *module)
{
	return is_named_like(module, &(const char *){ "libcyclestat*" }, 1);
}

static int compare_names(const void *left, const void *right)
{
	return strcmp(left, right);
}

static bool is_library(const struct module *module)
{
	return strstr(module->name, ".so");
}

static size_t add_candidate(struct draft *draft, struct candidate candidate)
{
	struct planner *planner = draft->planner;

	candidate.module = draft->survey.module;
	APPEND(planner->candidates, planner->candidate_count, candidate);
	return planner->candidate_count - 1;
}

/* Matches of one symbol come in a row: by several patterns, or from both of a file's tables. */
static bool repeats_last(const struct draft *draft, const struct candidate *candidate)
{
	const struct planner *planner = draft->planner;
	const struct candidate *last = planner->candidate_count
					       ? &planner->candidates[planner->candidate_count - 1]
					       : NULL;

	return last && last->module == draft->survey.module &&
	       last->address == candidate->address && last->refusal == candidate->refusal;
}

/* The first to ask for a function names it. */
static void want(struct draft *draft, struct candidate candidate)
{
	const struct unit *unit = survey_unit_at(&draft->survey, candidate.address);

	candidate.refusal = candidate.refusal ?: draft->refusal;
	if (!candidate.refusal &&
	    (!unit || !unit->is_entry || unit->code.address != candidate.address))
		candidate.refusal = "no unwind table describes it as a function";
	if (candidate.refusal && !repeats_last(draft, &candidate))
		add_candidate(draft, candidate);
	else if (!candidate.refusal && draft->wanted[unit - draft->survey.units] == UNWANTED)
		draft->wanted[unit - draft->survey.units] = add_candidate(draft, candidate);
	else
		free(candidate.name);
}

static void want_all(struct draft *draft)
{
	const struct survey *survey = &draft->survey;
	GElf_Ehdr header;

	if (draft->refusal) {
		want(draft, (struct candidate){ .name = formatted("%s:*", survey->module->name) });
		return;
	}
	gelf_getehdr(survey->module->elf, &header);
	FOR_EACH(unit, survey->units, survey->unit_count) {
		uint64_t address = unit->code.address;

		/* The program's start has no caller to return to. */
		if (!unit->is_entry || address == header.e_entry)
			continue;

		char *name = unit->symbol
				     ? source_name(unit->symbol->name)
				     : formatted("%s+%#" PRIx64, survey->module->name, address);

		want(draft, (struct candidate){ .name = name, .address = address });
	}
}

static void want_match(struct draft *draft, const struct match *match)
{
	uint64_t addresses[IFUNC_CHOICES_MAX] = { match->symbol->address };
	size_t count = 1;
	const char *refusal = NULL;

	if (match->symbol->is_ifunc && !draft->refusal)
		refusal = process_resolve_ifunc(&draft->planner->files, match->module,
						match->symbol, addresses, &count);
	for (size_t i = 0; i < (refusal ? 1 : count); i++)
		want(draft, (struct candidate){ .name = must(strdup(match->name)),
						.address = addresses[i],
						.refusal = refusal,
						.pattern = match->pattern,
						.is_exact = match->is_exact,
						.is_pinned = match->is_literal });
}

/* A named function's sample should last until the functions that it jumps to return. */
static void want_tail_callees(struct draft *draft, size_t first_candidate)
{
	struct planner *planner = draft->planner;
	struct sites sites;

	for (size_t i = first_candidate; i < planner->candidate_count; i++) {
		if (planner->candidates[i].refusal)
			continue;

		const struct unit *unit =
			survey_unit_at(&draft->survey, planner->candidates[i].address);
		bool is_patchable = !sites_find(&draft->survey, unit, &sites);

		for (size_t j = 0; is_patchable && j < sites.step_count; j++)
			if (sites.steps[j].roles & ROLE_EXIT &&
			    sites.steps[j].step.flow == FLOW_JUMP)
				want(draft,
				     (struct candidate){ .address = sites.steps[j].step.target });
		sites_clear(&sites);
	}
}

/* Rows merge by name, so a library's function gets its file's name if another file has its own. */
static void qualify_names(struct planner *planner, size_t first)
{
	if (first == planner->candidate_count)
		return;

	struct candidate *end = planner->candidates + planner->candidate_count;

	for (struct candidate *candidate = planner->candidates + first; candidate < end;
	     candidate++) {
		char *name = candidate->name;

		if (name && is_library(candidate->module) &&
		    tfind(name, &planner->names, compare_names)) {
			candidate->name = formatted("%s:%s", candidate->module->name, name);
			free(name);
		}
	}
	for (struct candidate *candidate = planner->candidates + first; candidate < end;
	     candidate++)
		if (candidate->name && !candidate->refusal)
			must(tsearch(candidate->name, &planner->names, compare_names));
}

static uint32_t flags_of(const struct candidate *candidate)
{
	if (candidate->watches_loader)
		return PATCH_IS_LOADER | PATCH_IS_PINNED;
	return candidate->is_pinned ? PATCH_IS_PINNED : candidate->name ? 0 : PATCH_IS_SILENT;
}

static int make_image(struct draft *draft)
{
	struct planner *planner = draft->planner;
	struct image *image = image_new(planner->id_count);
	struct sites sites;

	for (size_t i = 0; i < draft->survey.unit_count; i++) {
		if (draft->wanted[i] == UNWANTED)
			continue;

		struct candidate *candidate = &planner->candidates[draft->wanted[i]];
		const struct unit *unit = &draft->survey.units[i];

		candidate->refusal = sites_find(&draft->survey, unit, &sites)
					     ?: sites_place_windows(&draft->survey, &sites);
		if (planner->id_count == PATCH_FUNCTIONS_MAX)
			candidate->refusal = "there are too many functions";
		if (!candidate->refusal) {
			candidate->id = planner->id_count++;
			image_add(image, unit->code, candidate->name ?: "", flags_of(candidate),
				  &sites);
		}
		sites_clear(&sites);
	}
	return image_finish(image);
}

static void choose(struct draft *draft, const struct matches *matches)
{
	const struct plan_request *request = draft->planner->request;
	const struct module *module = draft->survey.module;
	size_t first = draft->planner->candidate_count;

	if (is_loader(module)) {
		/* Debuggers put a breakpoint here: see <link.h>. */
		want(draft,
		     (struct candidate){ .address = module_find_export(module, "_dl_debug_state"),
					 .watches_loader = true });
		draft->refusal = "it is part of the loader";
	} else if (!request->pattern_count) {
		want_all(draft);
	}
	for (size_t i = 0; i < matches->count; i++)
		want_match(draft, &matches->items[i]);
	if (matches->count && request->follows_tail_calls && !draft->refusal)
		want_tail_callees(draft, first);
	qualify_names(draft->planner, first);
}

int planner_plan(struct planner *planner, struct module *module)
{
	const struct plan_request *request = planner->request;
	struct draft draft = { .planner = planner };
	struct matches matches = { 0 };

	if (is_ours(module))
		return -1;
	match_in_module(&planner->files, module, request->patterns, request->pattern_count,
			&matches);
	if (!is_loader(module) && (request->pattern_count ? !matches.count : is_runtime(module)))
		return -1;
	draft.refusal = survey_make(module, &draft.survey);
	draft.wanted = must(calloc(draft.survey.unit_count + 1, sizeof(*draft.wanted)));
	for (size_t i = 0; i < draft.survey.unit_count; i++)
		draft.wanted[i] = UNWANTED;
	choose(&draft, &matches);

	int fd = make_image(&draft);

	matches_clear(&matches);
	survey_clear(&draft.survey);
	free(draft.wanted);
	return fd;
}

static void keep(void *name)
{
	(void)name;
}

void planner_clear(struct planner *planner)
{
	tdestroy(planner->names, keep);
	for (size_t i = 0; i < planner->candidate_count; i++)
		free(planner->candidates[i].name);
	free(planner->candidates);
	process_close(&planner->files);
}
