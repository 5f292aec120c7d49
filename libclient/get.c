#include "libclient/get.h"

#include <string.h>

#include "libclient/checkers.h"
#include "libclient/settings.h"

/* Longer than any name that is kept, so that the registry's hash tells long ones apart. */
#define COMPOSED_NAME_SIZE 1024

struct cyclestat *cyclestat_get(const char *name)
{
	return registry_get((struct stat_key){ .id.name = name });
}

struct cyclestat *cyclestat_get_linear(const char *name, uint32_t nbins, uint64_t divisor)
{
	/* With no bins and no divisor this would pass for the log-linear layout. */
	struct layout layout = { nbins, nbins ? divisor : 1 };

	return registry_get((struct stat_key){ .id.name = name, .id.layout = layout });
}

struct cyclestat *cyclestat_get_elapsed(const char *name)
{
	return registry_get((struct stat_key){ .id.name = name, .timebase = TIMEBASE_ELAPSED });
}

struct cyclestat *cyclestat_get_work(const char *name, const char *unit)
{
	return registry_get((struct stat_key){ .id.name = name, .id.unit = unit });
}

struct cyclestat *cyclestat_get_values(const char *name, const char *unit)
{
	return registry_get(
		(struct stat_key){ .id.kind = KIND_VALUES, .id.name = name, .id.unit = unit });
}

struct cyclestat *cyclestat_get_counter(const char *name)
{
	return registry_get((struct stat_key){ .id.kind = KIND_COUNTER, .id.name = name });
}

struct cyclestat *cyclestat_get_pool(const char *name)
{
	return registry_get((struct stat_key){ .id.kind = KIND_POOL, .id.name = name });
}

void cyclestat_get_table(struct cyclestat **stats, const char *prefix, const char *const *names,
			 size_t count)
{
	char name[COMPOSED_NAME_SIZE];

	for (size_t i = 0; i < count; i++) {
		*name = '\0';
		text_append(name, sizeof(name), prefix ? prefix : "");
		text_append(name, sizeof(name), names[i] ? names[i] : "");
		stats[i] = cyclestat_get(names[i] ? name : NULL);
	}
}

static OUT_OF_LINE struct cyclestat *get_function(const char *signature)
{
	char name[COMPOSED_NAME_SIZE];

	signature_to_name(signature, name, sizeof(name));
	return cyclestat_get(name);
}

struct cyclestat *site_resolve(struct cyclestat_site *site)
{
	struct cyclestat *stat;

	checker_ignore_races(site, sizeof(*site));
	if (site->type == CYCLESTAT_SITE_SIGNATURE)
		stat = get_function(site->name);
	else if (site->type == CYCLESTAT_SITE_ELAPSED)
		stat = cyclestat_get_elapsed(site->name);
	else
		stat = cyclestat_get(site->name);

	if (LOAD(settings.off))
		STORE(site->off, 1);
	else if (stat_refusal(stat) != DROP_REENTERED)
		PUBLISH(site->stat, stat);
	return stat;
}
