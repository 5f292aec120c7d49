/* The stats that the program has named. They are in its own memory, so a child inherits them. */
#pragma once

#include <cyclestat.h>

#include "common/model/stat_id.h"
#include "libclient/base.h"

/* A thread reads two clocks, which may be the same one. */
enum timebase_id {
	TIMEBASE_THREAD,
	TIMEBASE_ELAPSED,
	TIMEBASE_COUNT
};

/* Only what recording needs, so that many stats share a cache line. */
struct cyclestat {
	uint16_t index; /* 0 in one that was refused */
	uint8_t kind;
	uint8_t timebase;
	bool is_linear;
	uint8_t padding[3];
};

struct stat_key {
	struct stat_id id;
	enum timebase_id timebase;
};

struct stat_details {
	struct stat_key key;
	uint64_t location; /* the process's generation, then the offset of its record there */
	struct trial *trial;
};

#define REGISTRY_SLOTS (4 * SEGMENT_STATS_MAX)

/* Lookups take no lock: a stat is complete before its slot names it, and is never removed. */
struct registry {
	uint32_t count;
	size_t block_left;
	char *block;
	_Alignas(struct stat_details) char first_block[1024];
	_Alignas(sizeof(struct cyclestat)) struct cyclestat stats[SEGMENT_STATS_MAX];
	struct stat_details *details[SEGMENT_STATS_MAX];
	uint32_t slots[REGISTRY_SLOTS]; /* the hash's high 16 bits, then the index */
};

/* A plug-in keeps it outside itself: see reload.c. */
INTERNAL struct registry *registry;

/* Never NULL. */
struct cyclestat *registry_get(struct stat_key key);

/* Why samples of this stat, which may be NULL, are dropped; else NOT_DROPPED. */
enum drop_reason stat_refusal(const struct cyclestat *stat);

/* These take only stats that were not refused. */
struct stat_details *stat_details(const struct cyclestat *stat);

/* The offset of its record in the segment, which is made if need be; 0 if there is no room. */
uint32_t stat_record(const struct cyclestat *stat);
