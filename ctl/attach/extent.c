/* Where a function begins and ends. Stripping removes symbols, but leaves the unwind tables. */
#include "common/base/saturate.h"
#include "ctl/attach/memory.h"
#include "ctl/attach/unwind.h"

static int compare_with_range(const void *key, const void *element)
{
	const struct unwind_range *range = element;
	uint64_t address = *(const uint64_t *)key;

	return address < range->start ? -1 : address - range->start >= range->size;
}

static bool find_by_unwind_info(struct module *module, uint64_t address, struct extent *extent)
{
	module_read_unwind_ranges(module);
	if (!module->unwind_range_count)
		return false;

	const struct unwind_range *range =
		bsearch(&address, module->unwind_ranges, module->unwind_range_count, sizeof(*range),
			compare_with_range);

	if (range)
		*extent = (struct extent){
			.code = { .address = range->start, .size = (size_t)range->size },
			.is_fragment = !module_frame_is_empty(module, range->start),
			.has_unwind_info = true,
			.has_landing_pads = range->has_landing_pads,
		};
	return range;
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
