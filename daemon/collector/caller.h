/* Who is asking, and what they may see. */
#pragma once

#include "common/model/query.h"
#include "daemon/collector/collector.h"

struct caller {
	uid_t uid;
	bool is_administrator; /* root, or whoever the daemon runs as */
	bool sees_all_users;
	bool is_contained;	/* in another PID namespace than the daemon's */
	uint64_t pid_namespace; /* 0 if unknown */
	uint64_t namespace_since_ns;
};

/* Gives 0 or a negative errno. */
int caller_identify(const struct collector *collector, int connection, uint64_t pid_namespace,
		    struct caller *caller);

bool caller_sees_user(const struct caller *caller, uid_t uid);
bool caller_sees(const struct caller *caller, const struct record *record);

/* The same, whenever it ran. That is not enough, since the number of a namespace is reused. */
bool caller_shares_with(const struct caller *caller, const struct record *record);

/* Whether the query's targets match, with the PID by which the caller knows it. */
bool caller_names(const struct caller *caller, const struct query *query,
		  const struct record *record);

/* Gives the entry the PID by which the caller knows it. */
void caller_translate(const struct caller *caller, struct entry *entry);
