#include "ctl/slow/explain.h"

#include <errno.h>
#include <stdlib.h>

#include "ctl/slow/fold.h"
#include "ctl/slow/verdict.h"

/* A scope was called too often if it was this many times, and this many calls, above the usual. */
#define TOO_OFTEN 3

void explanation_clear(struct explanation *explanation)
{
	call_tree_clear(&explanation->tree);
	paths_clear(&explanation->paths);
	free(explanation->parts);
	free(explanation->places);
	free(explanation->verdict);
	*explanation = (struct explanation){ 0 };
}

static void make_part(struct explanation *explanation, const struct usual_call *usual,
		      uint32_t index)
{
	const struct path *path = &explanation->paths.items[index];
	const struct call_part *parent = index ? &explanation->parts[path->parent] : NULL;
	struct call_part *part = &explanation->parts[index];

	part->first_child = part->next_sibling = NO_PATH;
	part->usual_count = -1;
	part->place = usual_place_of(usual, parent ? &parent->place : NULL, path);
	part->usual = usual_times(usual, part->place, path,
				  call_ns_per_unit(&explanation->tree, usual->row, path->clock));
	if (!parent)
		return;
	part->depth = parent->depth + 1;
	/* The paths do not say how many of their calls were recursive. */
	if (path->totals.count == path->totals.self)
		part->usual_count =
			usual_count(usual, parent->place, part->place) * (double)parent->kept;
}

static void link_parts(struct explanation *explanation)
{
	for (uint32_t i = (uint32_t)explanation->paths.count; --i;) {
		struct call_part *parent = &explanation->parts[explanation->paths.items[i].parent];

		explanation->parts[i].next_sibling = parent->first_child;
		parent->first_child = i;
	}
}

static void survey_scopes(struct explanation *explanation)
{
	const struct call_scope *scopes = explanation->tree.scopes;

	for (uint32_t i = 0; i < explanation->paths.count; i++)
		explanation->parts[i].longest = NO_PATH;
	for (uint32_t i = 0; i < explanation->tree.scope_count; i++) {
		struct call_part *part = &explanation->parts[explanation->places[i]];
		bool is_longest = part->longest == NO_PATH ||
				  scopes[i].elapsed_ns > scopes[part->longest].elapsed_ns;

		part->kept += !scopes[i].resumed;
		if (is_longest)
			part->longest = i;
		if (scopes[i].syscall && (is_longest || !part->syscall))
			part->syscall = scopes[i].syscall;
	}
}

static uint32_t caller_of(const struct call_tree *tree, uint32_t index)
{
	uint32_t caller = index - 1;

	while (tree->scopes[caller].depth >= tree->scopes[index].depth)
		caller--;
	return caller;
}

/*
 * Folded, eval > apply > eval > write has `apply` and `write` as siblings, each with all of the
 * time. `apply` only passed it on, and must not get the blame.
 */
static void discount_recursion(struct explanation *explanation)
{
	const struct call_tree *tree = &explanation->tree;
	const uint32_t *places = explanation->places;
	struct call_part *parts = explanation->parts;

	parts->open_until = (uint32_t)tree->scope_count;
	for (uint32_t i = 1; i < tree->scope_count; i++) {
		struct call_part *part = &parts[places[i]];

		if (i >= part->open_until) {
			part->open_until = (uint32_t)call_tree_skip(tree, i);
			continue;
		}
		parts[places[caller_of(tree, i)]].reentered_ns +=
			(double)tree->scopes[i].elapsed_ns;
		part->reentered_ns -= (double)tree->scopes[i].elapsed_ns;
	}
	for (size_t i = explanation->paths.count; --i;)
		parts[explanation->paths.items[i].parent].reentered_ns += parts[i].reentered_ns;
}

double explanation_usual_ns(const struct explanation *explanation, uint32_t index)
{
	const struct call_part *part = &explanation->parts[index];
	double count = (double)explanation->paths.items[index].totals.self;

	if (!part->usual.known)
		return -1;
	/* What few calls enter is usually not there at all. */
	if (part->usual_count >= 0)
		count = part->usual_count < 0.5 ? 0 : part->usual_count;
	return part->usual.elapsed_ns * count;
}

static double excess_ns(const struct explanation *explanation, uint32_t index)
{
	double usual_ns = explanation_usual_ns(explanation, index);

	return (double)explanation->paths.items[index].totals.sum -
	       explanation->parts[index].reentered_ns - (usual_ns > 0 ? usual_ns : 0);
}

/* Not if nearly all of its time is that of one call. */
static bool is_called_too_often(const struct explanation *explanation, uint32_t index)
{
	const struct call_part *part = &explanation->parts[index];
	const struct path_totals *totals = &explanation->paths.items[index].totals;
	double count = (double)totals->count;

	return part->usual_count >= 0 && count >= part->usual_count * TOO_OFTEN &&
	       count >= part->usual_count + TOO_OFTEN &&
	       explanation_longest_ns(explanation, index) < totals->sum / 10 * 9;
}

/* The child that has over half of its parent's excess, or NO_PATH. */
static uint32_t child_to_blame(const struct explanation *explanation, uint32_t index)
{
	double most_ns = excess_ns(explanation, index) / 2;
	uint32_t blamed = NO_PATH;

	for (uint32_t child = explanation->parts[index].first_child; child != NO_PATH;
	     child = explanation->parts[child].next_sibling) {
		double ns = excess_ns(explanation, child);

		/* Its calls that are missing were most likely like those that were kept. */
		if (is_called_too_often(explanation, child))
			ns *= path_scale(&explanation->paths, child,
					 call_deep_scale(&explanation->tree, &explanation->paths));
		if (most_ns > 0 && ns > most_ns) {
			most_ns = ns;
			blamed = child;
		}
	}
	return blamed;
}

static uint32_t find_culprit(const struct explanation *explanation)
{
	uint32_t index = 0;

	for (uint32_t child; !is_called_too_often(explanation, index) &&
			     (child = child_to_blame(explanation, index)) != NO_PATH;)
		index = child;
	return index;
}

int explain_call(struct explanation *explanation, const struct usual_call *usual,
		 const struct slow_call *call)
{
	*explanation = (struct explanation){ 0 };

	const struct call_tree *tree = &explanation->tree;
	int error = call_tree_unpack(&explanation->tree, call);

	if (error)
		return error;
	explanation->places = calloc(tree->scope_count, sizeof(*explanation->places));
	if (!explanation->places ||
	    call_tree_fold(tree, usual->row, &explanation->paths, explanation->places))
		return -ENOMEM;
	explanation->parts = calloc(explanation->paths.count, sizeof(*explanation->parts));
	if (!explanation->parts)
		return -ENOMEM;
	survey_scopes(explanation);
	discount_recursion(explanation);
	for (uint32_t i = 0; i < explanation->paths.count; i++)
		make_part(explanation, usual, i);
	link_parts(explanation);
	explanation->culprit = find_culprit(explanation);
	explanation->verdict =
		verdict_make(explanation, is_called_too_often(explanation, explanation->culprit));
	return explanation->verdict ? 0 : -ENOMEM;
}
