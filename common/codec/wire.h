/*
 * The compact form in which entries cross the control connection and are kept in the daemon's
 * journal; see docs/control-protocol.md. Each wire_ function both writes and reads, as the wire
 * is set, so a layout is stated once: as calls in ascending order of tag. A reader skips the
 * fields that it does not ask for, and takes an absent one as zero.
 * A failure sticks: check `error` at the end.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/model/model.h"

struct wire {
	struct buffer *out;	   /* NULL when reading */
	size_t frame;		   /* where in it the frame began */
	const uint8_t *next, *end; /* what is left to read */
	uint32_t last_tag;	   /* that was asked for in this record */
	int error;		   /* -EBADMSG or -ENOMEM */
};

static inline struct wire wire_reader(const uint8_t *bytes, size_t size)
{
	return (struct wire){ .next = bytes, .end = size ? bytes + size : bytes };
}

/* Reading overwrites what is passed, and leaves it fit to be cleared even after a failure. */
void wire_u64(struct wire *wire, uint32_t tag, uint64_t *value);
void wire_u32(struct wire *wire, uint32_t tag, uint32_t *value);
void wire_bool(struct wire *wire, uint32_t tag, bool *value);
void wire_text(struct wire *wire, uint32_t tag, char **text);
void wire_short_text(struct wire *wire, uint32_t tag, char *text, size_t size);
void wire_buffer(struct wire *wire, uint32_t tag, struct buffer *buffer);
void wire_entry(struct wire *wire, uint32_t tag, struct entry *entry);

/* Reading adds to those that are there. */
void wire_open_calls(struct wire *wire, uint32_t tag, struct open_calls *open);

/* For counts and enumerations: writes `value` or reads one, which must be below `bound`. */
uint32_t wire_below(struct wire *wire, uint32_t tag, size_t value, size_t bound);

/* An array that later releases may lengthen. Gives the sum of what was read past its end. */
uint64_t wire_list(struct wire *wire, uint32_t tag, uint64_t *values, size_t count);

/*
 * Enters a nested record, whose tags are its own, if there is one: a writer says so by `present`.
 * Call it in a loop for a repeated record, and leave each one with wire_close().
 */
bool wire_open(struct wire *wire, uint32_t tag, bool present);
void wire_close(struct wire *wire, uint32_t tag);

/* Whether a reader has nothing left of its record, so that all its other fields are zero. */
static inline bool wire_is_at_end(const struct wire *wire)
{
	return wire->next < wire->end && !*wire->next;
}

/* After the last field of a frame. A reader checks that only unknown fields are left. */
void wire_finish(struct wire *wire);

/* A field of bytes. The reader gets them in place, and with `next` NULL if there are none. */
void wire_put_bytes(struct wire *wire, uint32_t tag, const void *bytes, size_t size);
struct wire wire_take_bytes(struct wire *wire, uint32_t tag);

/* What has no tag: a number that must be below `bound`, and `size` bytes, copied with a NUL. */
uint32_t wire_untagged(struct wire *wire, uint32_t value, uint32_t bound);
void *wire_copy(struct wire *wire, size_t size);

/* Each fails the wire unless it is passed true, and gives whether the wire is still sound. */
bool wire_require(struct wire *wire, bool condition);
bool wire_allocated(struct wire *wire, bool succeeded);

/* A frame is a length, a type and fields. One that fails leaves the buffer as it was. */
#define FRAME_HEADER_SIZE 4

struct wire frame_begin(struct buffer *out, uint32_t type);
int frame_end(struct wire *wire);

/* The size, header included, of the frame that starts there; FRAME_HEADER_SIZE until it shows. */
uint64_t frame_size(const uint8_t *bytes, size_t available);

/* Opens a frame that is wholly there. */
struct wire frame_open(const uint8_t *bytes, uint32_t *type);

/* An entry by itself, in an empty buffer. These give 0 or a negative errno. */
int entry_pack(const struct entry *entry, struct buffer *packed);
int entry_unpack(struct entry *entry, const struct buffer *packed);

/* Reads so many bins into a histogram that has all else, and checks the whole. */
void wire_take_bins(struct wire *wire, struct histogram *histogram, uint64_t bin_count);

/* The two below are inline for the bins, which are most of what is sent. */
#define VARINT_SIZE_MAX 10

static inline uint8_t *varint_put(uint8_t *next, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*next++ = (uint8_t)(value | 0x80);
	*next++ = (uint8_t)value;
	return next;
}

static inline uint64_t varint_take(struct wire *wire)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64 && wire->next < wire->end; shift += 7) {
		uint64_t byte = *wire->next++;

		value |= (byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	wire_require(wire, false);
	return 0;
}
