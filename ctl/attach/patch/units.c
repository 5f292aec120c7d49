/* A file's units, and how they make up functions. */
#include "common/base/saturate.h"
#include "ctl/attach/memory.h"
#include "ctl/attach/patch/survey.h"

#define FUNCTION_ALIGNMENT 16

struct unit *survey_unit_at(const struct survey *survey, uint64_t address)
{
	size_t low = 0;

	if (!survey->units)
		return NULL;

	for (size_t count = survey->unit_count; count > 1; count -= count / 2)
		if (survey->units[low + count / 2].code.address <= address)
			low += count / 2;
	return code_holds(survey->units[low].code, address) ? &survey->units[low] : NULL;
}

static bool is_plainer(const struct symbol *a, const struct symbol *b)
{
	int order = !!a->old_version - !!b->old_version;

	if (!order)
		order = (int)strspn(a->name, "_") - (int)strspn(b->name, "_");
	return (order ? order : strcmp(a->name, b->name)) < 0;
}

static void name_units(struct survey *survey)
{
	const struct module *module = survey->module;

	FOR_EACH(symbol, module->symbols, module->symbol_count) {
		struct unit *unit = survey_unit_at(survey, symbol->address);

		survey_mark(survey, symbol->address, BYTE_CALLED);
		if (unit && unit->code.address == symbol->address && !symbol->is_ifunc &&
		    (!unit->symbol || is_plainer(symbol, unit->symbol)))
			unit->symbol = symbol;
	}
}

void units_find(struct survey *survey)
{
	struct module *module = survey->module;
	uint64_t end = survey->text.address;

	module_read_unwind_ranges(module);
	FOR_EACH(range, module->unwind_ranges, module->unwind_range_count) {
		if (range->start < end || !code_holds(survey->text, range->start) ||
		    !code_holds(survey->text, range->start + range->size - 1) ||
		    module_is_stub(module, range->start))
			continue;

		struct code code = survey_code_at(survey, range->start);

		code.size = (size_t)range->size;
		end = range->start + range->size;
		APPEND(survey->units, survey->unit_count,
		       (struct unit){ .code = code,
				      .refusal = "it is in no section of code",
				      .has_landing_pads = range->has_landing_pads });
	}
	name_units(survey);
}

static bool runs_past_end(const struct survey *survey, const struct unit *unit)
{
	uint64_t last = unit->code.address + unit->code.size - 1;
	struct step step;

	while (last > unit->code.address && !(survey_marks(survey, last) & BYTE_START))
		last--;
	return unit->refusal || !survey_skim(survey, survey_code_at(survey, last), &step) ||
	       step_flows_on(&step);
}

static bool is_unreached(const struct survey *survey, const struct step *step)
{
	for (unsigned i = 0; i < step->length; i++)
		if (survey_marks(survey, step->address + i) & BYTE_REACHED)
			return false;
	return true;
}

/* Past the alignment, what looks like padding could be the start of a table. */
void units_mark_padding(struct survey *survey)
{
	const struct unit *units = survey->units, *end = units + survey->unit_count;
	struct step step;

	for (const struct unit *unit = units; unit < end; unit++) {
		struct code gap = survey_code_at(survey, unit->code.address + unit->code.size);

		gap.size = (size_t)min_u64(gap.size, -gap.address % FUNCTION_ALIGNMENT);
		if (unit + 1 < end)
			gap.size = (size_t)min_u64(gap.size, unit[1].code.address - gap.address);
		if (runs_past_end(survey, unit))
			continue;
		for (; survey_skim(survey, gap, &step) && step.is_padding &&
		       is_unreached(survey, &step);
		     gap = code_after(gap, step.length))
			survey_mark_all(survey, step.address, step.length, BYTE_SPARE);
	}
}

/* While units are being grouped, `head` leads towards one that stands for the whole group. */
static struct unit *group_of(struct unit *unit)
{
	while (unit->head != unit)
		unit = unit->head = unit->head->head;
	return unit;
}

static bool looks_like_entry(const struct survey *survey, const struct unit *unit)
{
	return !(unit->symbol && unit->symbol->is_fragment) &&
	       module_frame_is_empty(survey->module, unit->code.address);
}

/* A part of a function that has no frame looks like a function, but for jumping back. */
static void join(struct survey *survey, const struct crossing *crossing)
{
	struct unit *from = crossing->from, *to = survey_unit_at(survey, crossing->target);

	if (!to || (to->is_entry && crossing->target == to->code.address))
		return;
	if (crossing->target != to->code.address &&
	    !(survey_marks(survey, from->code.address) & BYTE_REACHED & ~BYTE_JUMPED))
		from->is_entry = false;
	group_of(from)->head = group_of(to);
}

/* Gives each unit the one entry of its group as its head. */
static void choose_heads(struct survey *survey)
{
	struct unit *units = survey->units, *end = units + survey->unit_count;
	struct unit **entries = must(calloc(survey->unit_count, sizeof(struct unit *)));

	for (struct unit *unit = units; unit < end; unit++) {
		struct unit **entry = &entries[(unit->head = group_of(unit)) - units];

		if (unit->is_entry && *entry)
			unit->refusal = (*entry)->refusal = "it shares code with another function";
		else if (unit->is_entry)
			*entry = unit;
	}
	for (struct unit *unit = units; unit < end; unit++) {
		unit->head = unit->is_entry ? unit : entries[unit->head - units];
		if (unit->head && unit->head != unit) {
			unit->next_part = unit->head->next_part;
			unit->head->next_part = unit;
		}
	}
	free(entries);
}

void units_group(struct survey *survey, const struct crossing *crossings, size_t count)
{
	FOR_EACH(unit, survey->units, survey->unit_count) {
		unit->head = unit;
		unit->is_entry = looks_like_entry(survey, unit);
	}
	for (size_t i = 0; i < count; i++)
		join(survey, &crossings[i]);
	choose_heads(survey);
}
