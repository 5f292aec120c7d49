/*
 * The compact form in which entries cross the control connection and rest in the daemon's
 * journal; see docs/control-protocol.md. Each wire_ function both writes and reads, as the wire
 * is set, so a layout is stated once. A failure sticks: check `error` at the end.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/model/model.h"

struct wire {
	struct buffer *out;	   /* NULL when reading */
	size_t frame;		   /* where in it the frame began */
	const uint8_t *next, *end; /* what is left to read */
	int error;		   /* -EBADMSG or -ENOMEM */
};

static inline struct wire wire_reader(const uint8_t *bytes, size_t size)
{
	return (struct wire){ .next = bytes, .end = size ? bytes + size : bytes };
}

/* Reading overwrites what is passed, and leaves it fit to be cleared even after a failure. */
void wire_u64(struct wire *wire, uint64_t *value);
void wire_u32(struct wire *wire, uint32_t *value);
void wire_bool(struct wire *wire, bool *value);
void wire_text(struct wire *wire, char **text);
void wire_buffer(struct wire *wire, struct buffer *buffer);
void wire_entry(struct wire *wire, struct entry *entry);

/* For counts and enumerations: writes `value` or reads one, which must be below `bound`. */
uint32_t wire_below(struct wire *wire, size_t value, size_t bound);

/* Each fails the wire unless it is passed true, and gives whether the wire is still sound. */
bool wire_require(struct wire *wire, bool condition);
bool wire_allocated(struct wire *wire, bool succeeded);

/* A frame is a length, a type and a body. One that fails leaves the buffer as it was. */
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
