/* Where a function begins and ends. Stripping removes symbols, but leaves the unwind tables. */
#include "common/base/saturate.h"
#include "ctl/attach/memory.h"
#include "ctl/attach/module.h"

/* The one form of .eh_frame_hdr that linkers write: version 1, and 32-bit relative offsets. */
#define INDEX_FORM 0x3b031b01U
enum {
	INDEX_COUNT = 8,
	INDEX_ENTRIES = 12,
	INDEX_ENTRY_SIZE = 8,
	FDE_START = 8,
	FDE_SIZE = 12,
	FDE_AUGMENTATION = 16
};

static uint64_t offset_at(struct code code, size_t at)
{
	return (uint64_t)(int32_t)code_word(code_after(code, at));
}

static struct code unwind_index(const struct module *module)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(module->elf, i, &segment); i++)
		if (segment.p_type == PT_GNU_EH_FRAME)
			return module_bytes(module, segment.p_vaddr, PF_R);
	return (struct code){ 0 };
}

/* The last frame description that starts at or before an address, and that start. */
static struct code search_index(const struct module *module, uint64_t address, uint64_t *start)
{
	struct code index = unwind_index(module);

	if (index.size < INDEX_ENTRIES || code_word(index) != INDEX_FORM)
		return (struct code){ 0 };

	struct code entries = code_after(index, INDEX_ENTRIES);
	size_t low = 0;
	size_t high =
		(size_t)min_u64(offset_at(index, INDEX_COUNT), entries.size / INDEX_ENTRY_SIZE);

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (index.address + offset_at(entries, middle * INDEX_ENTRY_SIZE) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low)
		return (struct code){ 0 };
	entries = code_after(entries, (low - 1) * INDEX_ENTRY_SIZE);
	*start = index.address + offset_at(entries, 0);
	return module_bytes(module, index.address + offset_at(entries, 4), PF_R);
}

/* A fragment's unwind rules describe a frame at once. A function's begin by advancing. */
static bool starts_with_frame(uint8_t operation)
{
	const uint8_t advance_loc = 0x40, advance_loc4 = 0x04;

	return operation > advance_loc4 && (operation & 0xc0) != advance_loc;
}

static bool find_by_unwind_info(const struct module *module, uint64_t address,
				struct extent *extent)
{
	uint64_t start = 0;
	struct code fde = search_index(module, address, &start);

	/* The index confirms that the description is in the usual encoding. */
	if (fde.size <= FDE_AUGMENTATION ||
	    fde.address + FDE_START + offset_at(fde, FDE_START) != start ||
	    address - start >= offset_at(fde, FDE_SIZE))
		return false;

	size_t operations = FDE_AUGMENTATION + 1U + fde.bytes[FDE_AUGMENTATION];

	extent->code.address = start;
	extent->code.size = code_word(code_after(fde, FDE_SIZE));
	extent->has_unwind_info = true;
	extent->has_landing_pads = fde.bytes[FDE_AUGMENTATION];
	extent->is_fragment = operations < min_u64(fde.size, code_word(fde) + UINT64_C(4)) &&
			      starts_with_frame(fde.bytes[operations]);
	return true;
}

static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *const *a = left, *const *b = right;
	int order = compare_u64((*a)->address, (*b)->address);

	return order ? order : compare_u64((*a)->size, (*b)->size);
}

static const struct symbol *symbol_holding(struct module *module, uint64_t address)
{
	size_t low = 0, high = module->symbol_count;

	if (!module->by_address) {
		module->by_address = must(calloc(high + 1, sizeof(*module->by_address)));
		for (size_t i = 0; i < high; i++)
			module->by_address[i] = &module->symbols[i];
		qsort(module->by_address, high, sizeof(*module->by_address), compare_symbols);
	}
	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (module->by_address[middle]->address <= address)
			low = middle + 1;
		else
			high = middle;
	}

	const struct symbol *symbol = low ? module->by_address[low - 1] : NULL;

	return symbol && address - symbol->address < symbol->size ? symbol : NULL;
}

bool module_find_extent(struct module *module, uint64_t address, struct extent *extent)
{
	const struct symbol *symbol = symbol_holding(module, address);

	*extent = (struct extent){ 0 };
	if (!find_by_unwind_info(module, address, extent) && !symbol)
		return false;

	uint64_t size = symbol ? symbol->size : extent->code.size;

	if (symbol)
		extent->is_fragment = symbol->is_fragment;
	extent->code = module_bytes(module, symbol ? symbol->address : extent->code.address, PF_X);
	if (size > extent->code.size || extent->code.address % module->isa->alignment)
		return false;
	extent->code.size = (size_t)size;
	return true;
}
