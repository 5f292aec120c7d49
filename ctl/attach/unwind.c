#include "ctl/attach/unwind.h"

#include <dwarf.h>

#include "common/base/saturate.h"
#include "ctl/attach/memory.h"

/* libdw leaves a description's bounds encoded. Compilers write them in this one way. */
static bool has_usual_encoding(const Dwarf_CIE *cie)
{
	const char *letter = strchr(cie->augmentation, 'R');

	return letter && !letter[strspn(letter, "RB")] && cie->augmentation_data_size &&
	       cie->augmentation_data[cie->augmentation_data_size - 1] ==
		       (DW_EH_PE_pcrel | DW_EH_PE_sdata4);
}

static bool read_range(const uint8_t *ident, Elf_Data *table, uint64_t table_address,
		       const Dwarf_FDE *fde, struct unwind_range *range)
{
	struct code bounds = { fde->start, (size_t)(fde->end - fde->start),
			       table_address + (uint64_t)(fde->start - (uint8_t *)table->d_buf) };
	Dwarf_CFI_Entry common;
	Dwarf_Off next;

	if (bounds.size < 8 ||
	    dwarf_next_cfi(ident, table, true, fde->CIE_pointer, &next, &common) ||
	    !dwarf_cfi_cie_p(&common) || !has_usual_encoding(&common.cie))
		return false;
	*range = (struct unwind_range){
		.start = bounds.address + (uint64_t)(int32_t)code_word(bounds),
		.size = code_word(code_after(bounds, 4)),
		.has_landing_pads = strchr(common.cie.augmentation, 'L'),
	};
	return range->size;
}

static int compare_ranges(const void *left, const void *right)
{
	const struct unwind_range *a = left, *b = right;

	return compare_u64(a->start, b->start);
}

void module_read_unwind_ranges(struct module *module)
{
	const uint8_t *ident = (const uint8_t *)elf_getident(module->elf, NULL);
	struct unwind_range range;
	Dwarf_CFI_Entry entry;
	GElf_Shdr header;

	if (module->has_read_unwind_ranges)
		return;
	module->has_read_unwind_ranges = true;

	Elf_Data *table = elf_rawdata(module_find_section(module, ".eh_frame", &header), NULL);

	if (!table || !table->d_buf)
		return;
	for (Dwarf_Off at = 0, next; !dwarf_next_cfi(ident, table, true, at, &next, &entry);
	     at = next)
		if (!dwarf_cfi_cie_p(&entry) &&
		    read_range(ident, table, header.sh_addr, &entry.fde, &range))
			APPEND(module->unwind_ranges, module->unwind_range_count, range);
	if (!module->unwind_range_count)
		return;
	qsort(module->unwind_ranges, module->unwind_range_count, sizeof(range), compare_ranges);
	module->cfi = dwarf_getcfi_elf(module->elf);
}

struct frame_rule module_frame_rule(struct module *module, uint64_t address)
{
	struct frame_rule rule = { .reg = -1 };
	Dwarf_Frame *frame = NULL;
	Dwarf_Op *operations;
	size_t count;

	module_read_unwind_ranges(module);
	if (!dwarf_cfi_addrframe(module->cfi, address, &frame) &&
	    !dwarf_frame_cfa(frame, &operations, &count) && count == 1 &&
	    operations->atom == DW_OP_bregx)
		rule = (struct frame_rule){ (int64_t)operations->number,
					    (int64_t)operations->number2 };
	free(frame);
	return rule;
}
