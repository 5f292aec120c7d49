#include "daemon/collector/caller.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/procfs.h"

static bool has_supplementary_group(int connection, gid_t group)
{
	socklen_t size = 0;
	bool found = false;

	getsockopt(connection, SOL_SOCKET, SO_PEERGROUPS, NULL, &size);

	gid_t *groups = size ? malloc(size) : NULL;

	if (groups && getsockopt(connection, SOL_SOCKET, SO_PEERGROUPS, groups, &size) == 0)
		for (size_t i = 0; i < size / sizeof(*groups); i++)
			found |= groups[i] == group;
	free(groups);
	return found;
}

int caller_identify(const struct collector *collector, int connection, uint64_t pid_namespace,
		    struct caller *caller)
{
	gid_t group = collector->settings->group;
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
		return -errno;
	*caller = (struct caller){
		.uid = peer.uid,
		.is_administrator = !peer.uid || peer.uid == geteuid(),
		.is_contained = pid_namespace != collector->pid_namespace,
		.pid_namespace = pid_namespace,
	};
	caller->sees_all_users =
		caller->is_administrator ||
		(group != NO_GROUP &&
		 (peer.gid == group || has_supplementary_group(connection, group)));
	if (caller->is_contained)
		caller->namespace_since_ns = procfs_namespace_since_ns(peer.pid) ?: UINT64_MAX;
	return 0;
}

bool caller_sees_user(const struct caller *caller, uid_t uid)
{
	return caller->sees_all_users || caller->uid == uid;
}

bool caller_shares_with(const struct caller *caller, const struct record *record)
{
	return caller_sees_user(caller, record->identity.uid) &&
	       (!caller->is_contained ||
		(caller->pid_namespace && record->origin.pid_namespace == caller->pid_namespace));
}

bool caller_sees(const struct caller *caller, const struct record *record)
{
	if (!caller_shares_with(caller, record))
		return false;
	if (!caller->is_contained)
		return true;
	/* What ended before the caller's namespace is known to have begun may be another's. */
	if (record->state == RECORD_TOTAL)
		return record->origin.arrived_ns >= caller->namespace_since_ns;
	return record->state == RECORD_RUNNING ||
	       record->origin.ended_ns >= caller->namespace_since_ns;
}

bool caller_names(const struct caller *caller, const struct query *query,
		  const struct record *record)
{
	if (!caller->is_contained)
		return query_matches(query, &record->identity);

	struct entry identity = record->identity;

	caller_translate(caller, &identity);
	return query_matches(query, &identity);
}

void caller_translate(const struct caller *caller, struct entry *entry)
{
	if (caller->is_contained && entry->ns_pid) {
		entry->pid = entry->ns_pid;
		entry->ns_pid = 0;
	}
}
