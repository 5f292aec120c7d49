#include "ctl/attach/patch/survey.h"

#include <sys/auxv.h>

#include "common/base/saturate.h"
#include "ctl/attach/memory.h"

/* Where a jump table ends is unknown. It has surely ended after this many impossible entries. */
#define MISSES_MAX 4

struct sweep {
	struct survey *survey;
	bool is_position_dependent, uses_scalable_vectors;
	struct crossing *crossings;
	size_t crossing_count;
	uint64_t *tables; /* every address that code computes */
	size_t table_count;
};

static void note_target(struct sweep *sweep, struct unit *unit, const struct step *step)
{
	struct survey *survey = sweep->survey;
	bool is_inside = unit && code_holds(unit->code, step->target);

	if (step->flow == FLOW_JUMP) {
		survey_mark(survey, step->target, BYTE_JUMPED);
		if (unit && !is_inside)
			APPEND(sweep->crossings, sweep->crossing_count,
			       (struct crossing){ unit, step->target });
	} else if (step->flow == FLOW_CALL && !step->distance_at) {
		survey_mark(survey, step->target, BYTE_CALLED);
		if (is_inside && step->target != unit->code.address)
			unit->refusal = "it calls into its own middle";
	} else if (step->only_points) {
		survey_mark(survey, step->target, unit ? BYTE_POINTED : BYTE_LISTED);
		APPEND(sweep->tables, sweep->table_count, step->target);
	} else {
		survey_mark(survey, step->target, unit ? BYTE_LOADED : BYTE_LISTED);
	}
}

/* Bytes of no unit may be anything, so what they seem to refer to is only kept clear of patches. */
static void sweep_code(struct sweep *sweep, struct code code, struct unit *unit)
{
	struct step step;

	while (code.size) {
		if (!survey_skim(sweep->survey, code, &step)) {
			if (unit)
				unit->refusal = "it holds bytes that are no known instruction";
			code = code_after(
				code,
				(size_t)min_u64(code.size, sweep->survey->module->isa->alignment));
			continue;
		}
		survey_mark(sweep->survey, code.address, BYTE_START);
		sweep->uses_scalable_vectors |= unit && step.is_scalable;
		if (step.target)
			note_target(sweep, unit, &step);
		if (sweep->is_position_dependent)
			survey_mark(sweep->survey, step.constant, BYTE_LISTED);
		code = code_after(code, step.length);
	}
	survey_mark(sweep->survey, code.address, BYTE_START);
}

static void sweep_section(struct sweep *sweep, struct code code)
{
	struct survey *survey = sweep->survey;

	FOR_EACH(unit, survey->units, survey->unit_count) {
		size_t gap = (size_t)(unit->code.address - code.address);

		if (!code_holds(code, unit->code.address) || unit->code.size > code.size - gap)
			continue;
		sweep_code(sweep, (struct code){ code.bytes, gap, code.address }, NULL);
		unit->refusal = NULL;
		sweep_code(sweep, unit->code, unit);
		code = code_after(code, gap + unit->code.size);
	}
	sweep_code(sweep, code, NULL);
}

/* Relocations and exported symbols are among the data, so this sees their addresses too. */
static void mark_pointers(struct survey *survey, struct code data)
{
	uint64_t word;

	for (size_t at = -data.address % sizeof(word); at + sizeof(word) <= data.size;
	     at += sizeof(word)) {
		memcpy(&word, data.bytes + at, sizeof(word));
		survey_mark(survey, word, BYTE_LISTED);
	}
}

static void sweep_sections(struct sweep *sweep)
{
	struct module *module = sweep->survey->module;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(module->elf, section));) {
		if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_ALLOC) ||
		    header.sh_type == SHT_NOBITS)
			continue;

		struct code bytes = module_bytes(module, header.sh_addr, PF_R);

		bytes.size = (size_t)min_u64(bytes.size, header.sh_size);
		if (header.sh_flags & SHF_EXECINSTR)
			sweep_section(sweep, bytes);
		else if (sweep->is_position_dependent || header.sh_flags & SHF_WRITE ||
			 header.sh_type == SHT_RELA || header.sh_type == SHT_DYNSYM)
			mark_pointers(sweep->survey, bytes);
	}
}

/* Position-independent code has tables of distances from the table's own start. */
static void mark_table(struct survey *survey, uint64_t start)
{
	struct code table = module_bytes(survey->module, start, PF_R);

	for (int misses = 0; table.size >= 4 && misses < MISSES_MAX; table = code_after(table, 4)) {
		uint64_t target = start + (uint64_t)(int32_t)code_word(table);

		if (target - survey->text.address > survey->text.size)
			return;
		misses = survey->marks[target - survey->text.address] & BYTE_START ? 0 : misses + 1;
		if (!misses)
			survey_mark(survey, target, BYTE_LISTED);
	}
}

static int compare_addresses(const void *left, const void *right)
{
	return compare_u64(*(const uint64_t *)left, *(const uint64_t *)right);
}

static void mark_tables(struct sweep *sweep)
{
	sweep->survey->marks[sweep->survey->text.size] = BYTE_START;
	if (sweep->table_count)
		qsort(sweep->tables, sweep->table_count, sizeof(*sweep->tables), compare_addresses);
	for (size_t i = 0; i < sweep->table_count; i++)
		if (!i || sweep->tables[i] != sweep->tables[i - 1])
			mark_table(sweep->survey, sweep->tables[i]);
}

/* The largest, as the patcher chooses it. */
static struct code find_text(const struct module *module)
{
	struct code text = { 0 };
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(module->elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && segment.p_flags == (PF_R | PF_X) &&
		    segment.p_filesz > text.size)
			text = module_bytes(module, segment.p_vaddr, PF_X);
	return text;
}

static bool has_text_relocations(const struct module *module)
{
	GElf_Shdr header;
	Elf_Data *data = elf_getdata(module_find_section(module, ".dynamic", &header), NULL);
	GElf_Dyn entry;

	for (int i = 0; gelf_getdyn(data, i, &entry); i++)
		if (entry.d_tag == DT_TEXTREL ||
		    (entry.d_tag == DT_FLAGS && entry.d_un.d_val & DF_TEXTREL))
			return true;
	return false;
}

static const char *find_refusal(const struct module *module)
{
	GElf_Shdr header;

	if (module_refusal(module))
		return module_refusal(module);
	if (!patch_arch_of(module->isa))
		return "only x86-64 and arm64 code can be patched";
	if (has_text_relocations(module))
		return "the loader writes to its code";
	if (module_find_section(module, "__rseq_cs", &header))
		return "it has restartable sequences, which must stay where they are";
	if (module_find_symbol(module, "caml_start_program") ||
	    module_find_symbol(module, "__morestack"))
		return "it runs on stacks that have no room to spare";
	return NULL;
}

static bool machine_has_sve(void)
{
#ifdef HWCAP_SVE
	return getauxval(AT_HWCAP) & HWCAP_SVE;
#else
	return false;
#endif
}

const char *survey_make(struct module *module, struct survey *survey)
{
	struct sweep sweep = { .survey = survey };
	const char *refusal = find_refusal(module);
	GElf_Ehdr header;

	*survey = (struct survey){ .module = module,
				   .arch = patch_arch_of(module->isa),
				   .text = find_text(module) };
	if (refusal)
		return refusal;
	survey->marks = must(calloc(survey->text.size + 1, 1));
	units_find(survey);
	if (!survey->unit_count)
		return "it has no unwind tables";
	sweep.is_position_dependent =
		gelf_getehdr(module->elf, &header) && header.e_type == ET_EXEC;
	sweep_sections(&sweep);
	mark_tables(&sweep);
	units_mark_padding(survey);
	units_group(survey, sweep.crossings, sweep.crossing_count);
	free(sweep.crossings);
	free(sweep.tables);
	return sweep.uses_scalable_vectors && machine_has_sve()
		       ? "it uses SVE, whose registers no hook saves"
		       : NULL;
}

void survey_clear(struct survey *survey)
{
	free(survey->units);
	free(survey->marks);
}
