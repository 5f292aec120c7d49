/* The part that each of a function's instructions plays. */
#include "ctl/attach/patch/sites.h"

#include "ctl/attach/memory.h"
#include "patcher/protocol.h"

static const char doubt[] = "its code cannot be told from the data in it";

/* A function's steps, and what they show about its indirect jumps. */
struct study {
	const struct survey *survey;
	const struct unit *function;
	uint64_t entry;
	struct placed_step *first, *end;
	bool has_indirect_jump, has_table_jump, has_landing_pads;
	bool has_listed_step, has_pointed_step, has_unexplained_step;
	bool knows_own_address;
};

static uint64_t entry_of(const struct survey *survey, const struct unit *function)
{
	return function->code.address +
	       (survey->arch->is_landing_mark(code_word(function->code)) ? 4 : 0);
}

/* Gives false at one that is reached other than at its start, or that is read as data. */
static bool is_plain_code(const struct survey *survey, const struct step *step)
{
	const uint8_t lock_prefix = 0xf0;
	uint8_t inner = 0;

	/* glibc jumps over a lock prefix when there is only one thread. */
	for (unsigned i = step->bytes[0] == lock_prefix ? 2 : 1; i < step->length; i++)
		inner |= survey_marks(survey, step->address + i);
	return !(inner & BYTE_REACHED & ~BYTE_LISTED) &&
	       !(survey_marks(survey, step->address) & BYTE_LOADED);
}

/* `before` is NULL for a unit's first step. */
static void place_step(const struct survey *survey, struct placed_step *placed,
		       const struct placed_step *before)
{
	struct step *step = &placed->step;

	if (!before || survey_marks(survey, step->address) & BYTE_REACHED)
		placed->roles = ROLE_REACHED;
	else
		placed->is_dead =
			step->is_padding && (before->is_dead || !step_flows_on(&before->step));
	step->is_fixed |= step->length > 1 && survey_marks(survey, step->address + 1) & BYTE_JUMPED;
}

static bool read_steps(const struct survey *survey, const struct unit *unit, struct sites *sites)
{
	for (struct code code = unit->code; code.size;) {
		APPEND(sites->steps, sites->step_count, (struct placed_step){ .roles = 0 });

		struct placed_step *placed = &sites->steps[sites->step_count - 1];

		if (!survey_skim(survey, code, &placed->step) ||
		    !is_plain_code(survey, &placed->step))
			return false;
		place_step(survey, placed, code.size < unit->code.size ? placed - 1 : NULL);
		code = code_after(code, placed->step.length);
	}
	return true;
}

static bool is_inside(const struct study *study, uint64_t address)
{
	const struct unit *unit = study->function;

	while (unit && !code_holds(unit->code, address))
		unit = unit->next_part;
	return unit;
}

static bool is_table_jump(const struct study *study, const struct placed_step *placed)
{
	const struct step *step = &placed->step;
	struct code table = module_bytes(study->survey->module, step->constant, PF_R);

	return step->flow == FLOW_INDIRECT &&
	       (study->survey->arch->is_switch(placed, (size_t)(placed - study->first)) ||
		(step->constant && is_inside(study, code_word(table) - 1)));
}

static void classify_jump(const struct study *study, struct sites *sites,
			  struct placed_step *placed)
{
	struct module *module = study->survey->module;
	uint64_t target = placed->step.target;

	sites->loops |= target == study->function->code.address || target == study->entry;
	if (is_inside(study, target))
		return;
	placed->roles |= ROLE_EXIT;
	if (!survey_unit_at(study->survey, target) && module_is_stub(module, target))
		placed->slot = module->isa->stub_slot(module_bytes(module, target, PF_X));
}

/* Taking one kind for the other costs a hook or a sample, and harms nothing. */
static void classify_indirect_jump(struct study *study, struct placed_step *placed)
{
	const struct patch_arch *arch = study->survey->arch;

	study->has_indirect_jump |= placed->step.flow == FLOW_INDIRECT;
	if (is_table_jump(study, placed))
		study->has_table_jump = true;
	else if (module_frame_is_empty(study->survey->module, placed->step.address) ||
		 (arch->follows_epilogue &&
		  arch->follows_epilogue(placed, (size_t)(placed - study->first))))
		placed->roles |= ROLE_EXIT;
}

static void classify(struct study *study, struct sites *sites, struct placed_step *placed)
{
	const struct step *step = &placed->step;
	uint8_t marks = survey_marks(study->survey, step->address);

	if (step->address == study->entry)
		placed->roles |= ROLE_ENTRY | ROLE_REACHED;
	if (step->flow == FLOW_RETURN)
		placed->roles |= ROLE_EXIT;
	else if (step->flow == FLOW_JUMP)
		classify_jump(study, sites, placed);
	else if (step_is_indirect_jump(step))
		classify_indirect_jump(study, placed);
	study->knows_own_address |= is_inside(study, step->constant) ||
				    (step->only_points && is_inside(study, step->target));
	if (placed == study->first)
		return;
	study->has_listed_step |= (marks & BYTE_LISTED) != 0;
	study->has_pointed_step |= (marks & BYTE_POINTED) != 0;
	study->has_unexplained_step |= !(placed->roles & ROLE_REACHED) && !placed->is_dead &&
				       (placed[-1].is_dead || !step_flows_on(&placed[-1].step));
}

/* Whether an indirect jump may be neither a tail call, nor through a table that the survey read. */
static bool hides_targets(const struct study *study)
{
	return study->has_pointed_step || study->knows_own_address ||
	       (study->has_table_jump && !study->has_listed_step) ||
	       (study->has_unexplained_step && !study->has_landing_pads);
}

/* The frames that a function may have when it makes an indirect jump within itself. */
struct jump_frames {
	struct frame_rule *rules;
	size_t count;
};

static bool is_jump_frame(const struct jump_frames *frames, struct frame_rule rule)
{
	for (size_t i = 0; i < frames->count; i++)
		if (frames->rules[i].reg == rule.reg && frames->rules[i].offset == rule.offset)
			return true;
	return false;
}

/* A tail call or a `switch` is distrusted only for a reason, since that rules out many windows. */
static struct jump_frames find_jump_frames(const struct study *study)
{
	struct module *module = study->survey->module;
	struct jump_frames frames = { 0 };

	for (const struct placed_step *placed = study->first; placed < study->end; placed++) {
		if (placed->step.flow != FLOW_INDIRECT)
			continue;

		struct frame_rule rule = module_frame_rule(module, placed->step.address);

		if (!is_jump_frame(&frames, rule) &&
		    (hides_targets(study) ||
		     (!frame_rule_is_empty(module->isa, rule) && !is_table_jump(study, placed))))
			APPEND(frames.rules, frames.count, rule);
	}
	return frames;
}

/* Each look at the unwind tables reads them from the function's start, so look only where due. */
static bool is_near_hook(const struct study *study, const struct placed_step *placed)
{
	for (ptrdiff_t i = -PATCH_JUMP_SIZE; i <= PATCH_JUMP_SIZE; i++)
		if (i >= study->first - placed && i < study->end - placed &&
		    placed[i].roles & (ROLE_ENTRY | ROLE_EXIT))
			return true;
	return false;
}

/*
 * A computed jump may land wherever the frame is as it was at the jump, which still spares most of
 * a prologue or an epilogue. An address that is taken anywhere else is no label, and so is data.
 */
static bool allow_for_computed_jumps(const struct study *study, struct sites *sites)
{
	struct module *module = study->survey->module;
	struct jump_frames frames = find_jump_frames(study);
	bool is_certain = true;

	for (struct placed_step *placed = study->first + 1; placed < study->end; placed++) {
		bool is_pointed = survey_marks(study->survey, placed->step.address) & BYTE_POINTED;

		placed->is_dead &= !frames.count || !hides_targets(study);
		if (!is_pointed && !is_near_hook(study, placed))
			continue;

		struct frame_rule rule = module_frame_rule(module, placed->step.address);
		bool is_empty = frame_rule_is_empty(module->isa, rule);

		if (is_jump_frame(&frames, rule))
			placed->roles |= ROLE_REACHED;
		if (is_pointed)
			is_certain &= is_jump_frame(&frames, rule) && !is_empty;
		if (placed->roles & ROLE_EXIT && study->has_pointed_step)
			is_certain &= is_empty;
	}
	sites->knows_all_targets &= !frames.count;
	free(frames.rules);
	return is_certain;
}

const char *sites_find(const struct survey *survey, const struct unit *function,
		       struct sites *sites)
{
	struct study study = { .survey = survey,
			       .function = function,
			       .entry = entry_of(survey, function) };

	*sites = (struct sites){ .arch = survey->arch };
	for (const struct unit *unit = function; unit; unit = unit->next_part) {
		if (unit->refusal || !read_steps(survey, unit, sites))
			return unit->refusal ?: doubt;
		study.has_landing_pads |= unit->has_landing_pads;
	}
	sites->knows_all_targets = !study.has_landing_pads;
	study.first = sites->steps;
	study.end = sites->steps + sites->step_count;
	for (struct placed_step *placed = study.first; placed < study.end; placed++)
		classify(&study, sites, placed);
	if (!study.has_indirect_jump && !study.has_pointed_step)
		return NULL;
	return allow_for_computed_jumps(&study, sites) ? NULL : doubt;
}

void sites_clear(struct sites *sites)
{
	free(sites->steps);
	free(sites->windows);
}
