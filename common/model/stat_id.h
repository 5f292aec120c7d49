/* What makes two stats the same, in the library, in a total and in a comparison. */
#pragma once

#include <string.h>

#include "common/abi/bins.h"
#include "common/abi/names.h"
#include "common/base/saturate.h"

/* The strings are borrowed. No unit is the same as an empty one. */
struct stat_id {
	const char *name;
	enum stat_kind kind;
	const char *unit;
	struct layout layout;
};

static inline int compare_text(const char *a, const char *b)
{
	return strcmp(a ? a : "", b ? b : "");
}

static inline int stat_id_compare(struct stat_id a, struct stat_id b)
{
	int order = compare_text(a.name, b.name);

	order = order ?: compare_u64(a.kind, b.kind);
	order = order ?: compare_text(a.unit, b.unit);
	order = order ?: compare_u64(a.layout.nbins, b.layout.nbins);
	return order ?: compare_u64(a.layout.divisor, b.layout.divisor);
}
