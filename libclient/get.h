/* Finding the stat that a macro's call site names. */
#pragma once

#include "libclient/registry.h"

/* Remembers the answer in the site, unless another call might do better. */
struct cyclestat *site_resolve(struct cyclestat_site *site);

static inline struct cyclestat *site_stat(struct cyclestat_site *site)
{
	struct cyclestat *stat = ACQUIRE(site->stat);

	return stat ? stat : site_resolve(site);
}

/* Cuts a C++ signature down to the function's qualified name. */
void signature_to_name(const char *signature, char *name, size_t size);
