#include "ctl/attach/routine.h"

#include <search.h>

#include "common/base/saturate.h"
#include "ctl/attach/memory.h"

#define UNCLAIMED (ANY_SITE - 1)

/* Routines and probes both begin with their location. */
static int compare_locations(const void *left, const void *right)
{
	const struct location *a = left, *b = right;
	int order = a->module->fd - b->module->fd;

	return order ? order : compare_u64(a->address, b->address);
}

struct routine *routine_at(struct routines *routines, struct location start)
{
	struct routine **known = tfind(&start, &routines->tree, compare_locations);

	if (known)
		return *known;

	struct routine *routine = must(calloc(1, sizeof(*routine)));
	struct body *body = &routine->body;

	routine->start = start;
	routine->function = NO_FUNCTION;
	body_trace(start, body);
	for (size_t i = 0; !*body->refusal && i < body->part_count; i++)
		if (process_has_patched(routines->process, start.module, body->parts[i]))
			strcpy(body->refusal, "its code in memory differs from the file's");
	must(tsearch(routine, &routines->tree, compare_locations));
	APPEND(routines->all, routines->count, routine);
	return routine;
}

static struct routine *find_callee(struct routines *routines, struct routine *caller,
				   const struct exit *exit)
{
	struct location start = { caller->start.module, exit->destination };

	if (exit->kind == EXIT_LOOP)
		return caller;
	if (exit->kind == EXIT_RETURN || exit->kind == EXIT_POINTER ||
	    !routines->follows_tail_calls)
		return NULL;
	if (exit->kind == EXIT_SLOT_CALL)
		start = process_follow_slot(routines->process, start);
	if (!start.module)
		return NULL;

	struct routine *callee = routine_at(routines, start);

	/* A thunk that guards against speculation seems to have no exit. */
	return *callee->body.refusal || !callee->body.exit_count ? NULL : callee;
}

static void find_callees(struct routines *routines, struct routine *caller)
{
	if (caller->callees)
		return;
	caller->callees = must(calloc(caller->body.exit_count + 1, sizeof(*caller->callees)));
	for (size_t i = 0; i < caller->body.exit_count; i++)
		caller->callees[i] = find_callee(routines, caller, &caller->body.exits[i]);
}

static bool reach_add(struct reach *reach, struct routine *routine)
{
	for (size_t i = 0; i < reach->count; i++)
		if (reach->routines[i] == routine)
			return true;
	if (!routine || reach->count == REACH_MAX)
		return false;
	reach->routines[reach->count++] = routine;
	return true;
}

struct reach routine_reach(struct routines *routines, struct routine *first)
{
	struct reach reach = { .routines = { first }, .count = 1 };

	for (size_t i = 0; i < reach.count; i++) {
		struct routine *routine = reach.routines[i];

		find_callees(routines, routine);
		reach.may_leave_unseen |= routine->body.may_leave_unseen;
		for (size_t j = 0; j < routine->body.exit_count; j++)
			reach.returns |= !reach_add(&reach, routine->callees[j]);
	}
	return reach;
}

static struct probe probe_on(const struct routine *routine, const struct instruction *instruction,
			     uint32_t roles)
{
	struct module *module = routine->start.module;

	return (struct probe){
		.location = { module, instruction->address },
		.routine = UNCLAIMED,
		.site = {
			.roles = roles,
			.function = routine->function,
			.condition = instruction->taken,
			.stacked = instruction->popped ? instruction->popped
						       : module->isa->pushed_by_call,
			.stepped = instruction->probing != PROBE_EMULATED,
		},
	};
}

static bool is_followed(const struct routine *routine, size_t exit)
{
	return routine->callees[exit] && routine->callees[exit]->is_probed;
}

static void add_probes(const struct routine *routine, struct plan *plan)
{
	APPEND(plan->probes, plan->probe_count,
	       probe_on(routine, &routine->body.entry, SITE_ENTRY));
	for (size_t i = 0; i < routine->body.exit_count; i++) {
		const struct exit *exit = &routine->body.exits[i];
		uint32_t roles = exit->kind == EXIT_RETURN  ? SITE_RETURN
				 : !is_followed(routine, i) ? SITE_LEAVES
				 : exit->kind == EXIT_LOOP  ? SITE_JUMP | SITE_LOOP
							    : SITE_JUMP;

		APPEND(plan->probes, plan->probe_count,
		       probe_on(routine, &exit->instruction, roles));
	}
}

/* Routines can share code, and a function's first instruction can be its last too. */
static void merge_probes(struct plan *plan)
{
	size_t kept = 0;

	qsort(plan->probes, plan->probe_count, sizeof(*plan->probes), compare_locations);
	for (size_t i = 0; i < plan->probe_count; i++) {
		const struct site *site = &plan->probes[i].site;

		if (!kept || compare_locations(&plan->probes[kept - 1], &plan->probes[i])) {
			plan->probes[kept++] = plan->probes[i];
			continue;
		}

		struct site *merged = &plan->probes[kept - 1].site;

		if (site->roles & SITE_ENTRY ||
		    (merged->function == NO_FUNCTION && !(merged->roles & SITE_ENTRY)))
			merged->function = site->function;
		if (merged->roles & site->roles & SITE_RETURN)
			merged->entry = ANY_SITE;
		merged->roles |= site->roles;
		if (merged->roles & SITE_JUMP)
			merged->roles &= ~(uint32_t)SITE_LEAVES;
	}
	plan->probe_count = kept;
	for (size_t i = 0; i < kept; i++)
		plan->probes[i].cookie = (uint32_t)i;
}

static struct probe *find_probe(const struct plan *plan, const struct routine *routine,
				const struct instruction *instruction)
{
	struct location location = { routine->start.module, instruction->address };

	return bsearch(&location, plan->probes, plan->probe_count, sizeof(*plan->probes),
		       compare_locations);
}

static uint32_t entry_index(const struct plan *plan, const struct routine *routine)
{
	return find_probe(plan, routine, &routine->body.entry)->cookie;
}

static void claim(struct probe *probe, uint32_t routine)
{
	probe->routine =
		probe->routine == UNCLAIMED || probe->routine == routine ? routine : ANY_SITE;
}

static void link_exits(const struct routine *routine, struct plan *plan)
{
	uint32_t entry = entry_index(plan, routine);

	claim(&plan->probes[entry], entry);
	for (size_t i = 0; i < routine->body.exit_count; i++) {
		const struct exit *exit = &routine->body.exits[i];
		struct probe *probe = find_probe(plan, routine, &exit->instruction);

		claim(probe, entry);
		if (is_followed(routine, i))
			probe->site.entry = entry_index(plan, routine->callees[i]);
		else if (exit->kind == EXIT_RETURN && probe->site.entry != ANY_SITE)
			probe->site.entry = entry;
	}
}

void routines_lay_probes(const struct routines *routines, struct plan *plan)
{
	for (size_t i = 0; i < routines->count; i++)
		if (routines->all[i]->is_probed)
			add_probes(routines->all[i], plan);
	merge_probes(plan);
	for (size_t i = 0; i < routines->count; i++)
		if (routines->all[i]->is_probed)
			link_exits(routines->all[i], plan);
}

static void routine_free(void *node)
{
	struct routine *routine = node;

	free(routine->body.exits);
	free(routine->callees);
	free(routine);
}

void routines_clear(struct routines *routines)
{
	tdestroy(routines->tree, routine_free);
	free(routines->all);
}
