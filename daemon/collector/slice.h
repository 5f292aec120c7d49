/*
 * What one program recorded in one span of time. A slice is never changed, only replaced, so a
 * reply that is under way counts each sample once.
 */
#pragma once

#include "common/codec/control.h"

struct slice {
	unsigned references;
	struct period period;
	uint64_t first_read_ns; /* each of its processes was still listed as running at this time */
	/* Packed entries, end to end. Adding them up costs more than joining them, so it waits. */
	struct buffer figures;
	size_t size_when_compact;
	struct buffer calls; /* see slice_calls.h */
};

/* Those that give a slice give one reference, or NULL when out of memory. */
struct slice *slice_new(void);
struct slice *slice_ref(struct slice *slice);
void slice_unref(struct slice *slice);

/* The sum of one or more. Unless `compact`, its entries may be left apart. */
struct slice *slice_join(struct slice *const *slices, size_t count, bool compact);

/* The same, with at most so many bytes of slow calls. */
struct slice *slice_with_fewer_calls(struct slice *slice, size_t bytes);

/* What it counts for against the limits. */
static inline uint64_t slice_bytes(const struct slice *slice)
{
	return sizeof(*slice) + slice->figures.size + slice->calls.size;
}

/* All that outlasts the daemon. A writer may pass NULL, and a reader's then stays empty. */
void wire_slice(struct wire *wire, uint32_t tag, struct slice *slice);

/* A list holds a reference to each member. Zeroed, it is empty. */
struct slice_list {
	struct slice **slices;
	size_t count;
	size_t room;
};

/* Puts `slice`, unless that is NULL, in the place of `count` members. False if out of memory. */
bool slice_list_splice(struct slice_list *list, size_t place, size_t count, struct slice *slice);
void slice_list_clear(struct slice_list *list);

/* In a list that is in order and has no overlaps, the first place that ends after that time. */
size_t slice_list_place(const struct slice_list *list, uint64_t time_ns);

static inline uint64_t round_down(uint64_t time_ns, uint64_t step_ns)
{
	return time_ns - time_ns % step_ns;
}

static inline uint64_t round_up(uint64_t time_ns, uint64_t step_ns)
{
	return round_down(saturating_add(time_ns, step_ns - 1), step_ns);
}
