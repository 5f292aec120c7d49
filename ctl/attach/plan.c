#include "ctl/attach/plan.h"

#include <inttypes.h>

#include "common/base/text.h"
#include "ctl/attach/complain.h"
#include "ctl/attach/match.h"
#include "ctl/attach/memory.h"
#include "ctl/attach/routine.h"

/* As in the library, functions of one name are one row, as long as they are in one file. */
static uint32_t function_for(struct plan *plan, const struct match *match)
{
	for (size_t i = 0; i < plan->function_count; i++)
		if (plan->functions[i].module == match->module &&
		    !strcmp(plan->functions[i].name, match->name))
			return (uint32_t)i;
	APPEND(plan->functions, plan->function_count,
	       (struct function){ .name = must(strdup(match->name)),
				  .module = match->module,
				  .is_exact = match->is_exact });
	return (uint32_t)plan->function_count - 1;
}

static const char *check_routine(struct routines *routines, struct routine *routine)
{
	if (*routine->body.refusal)
		return routine->body.refusal;

	struct reach reach = routine_reach(routines, routine);

	if (reach.returns)
		return NULL;
	return reach.may_leave_unseen ? "its only exits are jumps that cannot be followed"
				      : "it never returns";
}

static void add_routine(struct routines *routines, struct routine *routine,
			const struct match *match, struct plan *plan)
{
	if (routine->function != NO_FUNCTION) {
		const char *alias = plan->functions[routine->function].name;

		if (match->is_exact && strcmp(alias, match->name) != 0)
			complain("%s is the same code as %s, and is reported under that name",
				 match->name, alias);
		return;
	}

	struct reach reach = routine_reach(routines, routine);

	routine->function = function_for(plan, match);

	struct function *function = &plan->functions[routine->function];

	function->is_pinned |= match->is_literal;
	function->has_stepped_entry = routine->body.entry.probing != PROBE_EMULATED;
	function->may_leave_unseen |= reach.may_leave_unseen;
	for (size_t i = 0; i < reach.count; i++)
		reach.routines[i]->is_probed = true;
}

/* Gives why it is refused, or NULL. */
static const char *add_match(struct routines *routines, const struct match *match,
			     struct plan *plan)
{
	uint64_t addresses[IFUNC_CHOICES_MAX] = { match->symbol->address };
	struct routine *choices[IFUNC_CHOICES_MAX];
	size_t count = 1;

	const char *refusal = module_refusal(match->module);

	if (!refusal && match->symbol->is_ifunc)
		refusal = process_resolve_ifunc(routines->process, match->module, match->symbol,
						addresses, &count);
	if (refusal)
		return refusal;
	for (size_t i = 0; i < count; i++) {
		choices[i] = routine_at(routines, (struct location){ match->module, addresses[i] });
		refusal = check_routine(routines, choices[i]);
		if (refusal)
			return refusal;
	}
	for (size_t i = 0; i < count; i++)
		add_routine(routines, choices[i], match, plan);
	return NULL;
}

/* A name that several files define gets its file's name in front. */
static void qualify_names(struct plan *plan)
{
	bool *is_shared = must(calloc(plan->function_count + 1, sizeof(*is_shared)));

	for (size_t i = 0; i < plan->function_count; i++)
		for (size_t j = 0; j < i; j++)
			if (!strcmp(plan->functions[i].name, plan->functions[j].name))
				is_shared[i] = is_shared[j] = true;
	for (size_t i = 0; i < plan->function_count; i++) {
		struct function *function = &plan->functions[i];
		char *name = function->name;

		if (is_shared[i]) {
			function->name = formatted("%s:%s", function->module->name, name);
			free(name);
		}
	}
	free(is_shared);
}

static bool add_matches(struct routines *routines, const struct matches *matches,
			const struct plan_request *request, struct plan *plan)
{
	bool *is_served = must(calloc(request->pattern_count, sizeof(*is_served)));
	bool succeeded = true;

	for (size_t i = 0; i < matches->count && plan->function_count <= request->function_limit;
	     i++) {
		const struct match *match = &matches->items[i];
		const char *refusal = add_match(routines, match, plan);

		is_served[match->pattern] |= !refusal;
		/* A symbol that is exported is in both of a file's tables. */
		if (refusal && !(i && match[-1].module == match->module &&
				 match[-1].symbol->address == match->symbol->address)) {
			complain("refusing to probe %s in %s: %s", match->name, match->module->name,
				 refusal);
			plan->refused_count++;
		}
	}
	for (size_t i = 0; i < request->pattern_count; i++)
		succeeded &= is_served[i];
	free(is_served);
	if (plan->function_count <= request->function_limit)
		return succeeded;
	complain("more than %zu functions match; narrow the pattern, or give FILE:FUNCTION",
		 request->function_limit);
	return false;
}

bool plan_make(struct target_process *process, const struct plan_request *request,
	       struct plan *plan)
{
	struct routines routines = { .process = process,
				     .follows_tail_calls = request->follows_tail_calls };
	struct matches matches = { 0 };
	bool succeeded =
		match_patterns(process, request->patterns, request->pattern_count, &matches) &&
		add_matches(&routines, &matches, request, plan);

	if (succeeded) {
		qualify_names(plan);
		routines_lay_probes(&routines, plan);
	}
	routines_clear(&routines);
	matches_clear(&matches);
	return succeeded;
}

void plan_print(const struct plan *plan)
{
	for (const struct probe *probe = plan->probes; probe < plan->probes + plan->probe_count;
	     probe++) {
		uint32_t roles = probe->site.roles, function = probe->site.function;
		const char *exit = roles & SITE_RETURN		       ? "return"
				   : roles & SITE_LOOP		       ? "loop"
				   : roles & (SITE_JUMP | SITE_LEAVES) ? "tail-call"
								       : "";
		char *file = must(text_escape(probe->location.module->name));
		char *name =
			must(text_escape(function == NO_FUNCTION ? "(reached by a tail call)"
								 : plan->functions[function].name));

		printf("%s\t%#" PRIx64 "\t%s%s%s\t%s\n", file, probe->location.address,
		       roles & SITE_ENTRY ? "entry" : "", roles & SITE_ENTRY && *exit ? "," : "",
		       exit, name);
		free(file);
		free(name);
	}
}

void plan_clear(struct plan *plan)
{
	for (size_t i = 0; i < plan->function_count; i++)
		free(plan->functions[i].name);
	free(plan->functions);
	free(plan->probes);
	*plan = (struct plan){ 0 };
}
