/* Turns a segment, which may be changing or hostile, into an entry. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/abi/protocol.h"
#include "common/abi/segment.h"
#include "common/model/model.h"

/*
 * Nothing at or past `size` is touched, nor past segment_used(). Reading a hole of a memfd
 * allocates it, so check that the file has that many blocks.
 */
struct segment_view {
	const void *base;
	size_t size;
};

/* What a client says of itself. */
struct segment_identity {
	uint64_t id;	   /* random; the same in a segment that replaces this one */
	uint64_t run_tag;  /* $CYCLESTAT_RUN, in hexadecimal there; else 0 */
	uint64_t start_ns; /* since the epoch */
	uint32_t pid;	   /* in its own namespace */
	char name[SEGMENT_NAME_SIZE];
};

/*
 * Those that return int give 0, -EBADMSG for a malformed segment, -EPROTONOSUPPORT for one of
 * an unknown version, -ERANGE if it has outgrown the view, -EAGAIN if its writers kept
 * outrunning the reader, or -ENOMEM.
 */
int segment_identify(struct segment_view view, struct segment_identity *identity);

/* The bytes in use, by the client's word. It only grows, and the client has touched them all. */
size_t segment_used(struct segment_view view);

/* A number that changes when anything is recorded, for far less than segment_read() costs. */
int segment_fingerprint(struct segment_view view, uint64_t *fingerprint);

/*
 * Adds rows, paths, notes, drops and thread time to an entry with none. Its identity is left alone.
 * wall_ns is 0 unless the program has called exit().
 */
int segment_read(struct segment_view view, const struct clock_facts *facts, struct entry *entry);

/* Adds a part for each thread name to an entry with none: rows, paths and thread time. */
int segment_read_threads(struct segment_view view, const struct clock_facts *facts,
			 struct entry *entry);

/* As segment_read(), for the rows of the one stat whose record is at `offset`. */
int segment_read_stat(struct segment_view view, const struct clock_facts *facts, uint32_t offset,
		      struct entry *entry);
