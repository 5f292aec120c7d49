#include "daemon/collector/service.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "daemon/collector/service_name.h"
#include "daemon/procfs.h"

static bool is_contained(const struct collector *collector, const struct record *record)
{
	return record->origin.pid_namespace != collector->pid_namespace;
}

static bool are_siblings(const struct collector *collector, const struct record *a,
			 const struct record *b)
{
	return a->identity.uid == b->identity.uid && !strcmp(a->identity.name, b->identity.name) &&
	       is_contained(collector, a) == is_contained(collector, b);
}

static void take_service(struct record *process, const struct record *sibling)
{
	const char *service = sibling->identity.service;

	process->identity.service = service ? strdup(service) : NULL;
	process->origin.service_unknown = false;
}

static const struct record *latest_sibling(const struct collector *collector,
					   const struct record *process)
{
	const struct record *latest = NULL;

	for (size_t state = 0; state < RECORD_STATE_COUNT; state++) {
		const struct record_list *list = &collector->store.lists[state];

		for (size_t i = list->count; i--;) {
			const struct record *other = list->records[i];

			if ((!latest || other->origin.arrived_ns > latest->origin.arrived_ns) &&
			    !other->origin.service_unknown &&
			    are_siblings(collector, process, other))
				latest = other;
		}
	}
	return latest;
}

static void assign_to_siblings(struct collector *collector, const struct record *process)
{
	const struct record_list *exited = &collector->store.lists[RECORD_EXITED];

	for (size_t i = 0; i < exited->count; i++) {
		struct record *other = exited->records[i];

		if (other->origin.service_unknown && are_siblings(collector, process, other)) {
			take_service(other, process);
			other->publication.is_current = false;
			journal_put(&collector->journal, other);
		}
	}
}

/* Gives whether /proc could tell. */
static bool look_up(const struct collector *collector, struct record *process, bool has_ended)
{
	struct entry *identity = &process->identity;
	pid_t pid = (pid_t)identity->pid;
	uint64_t namespace = process->origin.pid_namespace;
	char text[4096];
	const char *cgroup = procfs_cgroup(pid, text, sizeof(text));

	if (!cgroup)
		return false;
	if (has_ended && procfs_start_ns(pid) > identity->start_ns)
		return false; /* another process has its PID */
	identity->service = service_name(cgroup);
	if (identity->service || !is_contained(collector, process))
		return true;
	if (namespace && asprintf(&identity->service, "pidns-%" PRIu64, namespace) < 0)
		identity->service = NULL;
	return identity->service || !has_ended;
}

void assign_service(struct collector *collector, struct record *process, bool has_ended)
{
	if (look_up(collector, process, has_ended)) {
		assign_to_siblings(collector, process);
		return;
	}

	const struct record *sibling = latest_sibling(collector, process);

	if (sibling)
		take_service(process, sibling);
	else
		process->origin.service_unknown = true;
}
