/* Buffers, numbers, text and frames. */
#include "common/codec/wire.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

bool wire_require(struct wire *wire, bool condition)
{
	if (!condition && !wire->error)
		wire->error = -EBADMSG;
	if (wire->error)
		wire->next = wire->end;
	return !wire->error;
}

bool wire_allocated(struct wire *wire, bool succeeded)
{
	if (!succeeded && !wire->error)
		wire->error = -ENOMEM;
	return wire_require(wire, true);
}

void wire_u64(struct wire *wire, uint64_t *value)
{
	struct buffer *out = wire->out;

	if (!out)
		*value = varint_take(wire);
	else if (wire_allocated(wire, buffer_reserve(out, VARINT_SIZE_MAX)))
		out->size = (size_t)(varint_put(out->bytes + out->size, *value) - out->bytes);
}

uint32_t wire_below(struct wire *wire, size_t value, size_t bound)
{
	uint64_t wide = value;

	wire_u64(wire, &wide);
	return wire_require(wire, wide < bound) || wire->out ? (uint32_t)wide : 0;
}

void wire_u32(struct wire *wire, uint32_t *value)
{
	uint64_t wide = *value;

	wire_u64(wire, &wide);
	if (wire_require(wire, wide <= UINT32_MAX))
		*value = (uint32_t)wide;
}

void wire_bool(struct wire *wire, bool *value)
{
	*value = wire_below(wire, *value, 2);
}

static void put_bytes(struct wire *wire, const void *bytes, size_t size)
{
	if (size && wire_allocated(wire, buffer_reserve(wire->out, size))) {
		memcpy(wire->out->bytes + wire->out->size, bytes, size);
		wire->out->size += size;
	}
}

/* Gives a copy with a NUL after it. */
static void *take_bytes(struct wire *wire, size_t size)
{
	if (!wire_require(wire, size <= (size_t)(wire->end - wire->next)))
		return NULL;

	char *copy = malloc(size + 1);

	if (!copy) {
		wire_allocated(wire, false);
		return NULL;
	}
	memcpy(copy, wire->next, size);
	copy[size] = '\0';
	wire->next += size;
	return copy;
}

void wire_text(struct wire *wire, char **text)
{
	size_t size = wire_below(wire, wire->out && *text ? strlen(*text) + 1 : 0, UINT32_MAX);

	if (!wire->out)
		*text = size ? take_bytes(wire, size - 1) : NULL;
	else if (size && *text)
		put_bytes(wire, *text, size - 1);
}

void wire_buffer(struct wire *wire, struct buffer *buffer)
{
	size_t size = wire_below(wire, buffer->size, UINT32_MAX);

	if (wire->out) {
		put_bytes(wire, buffer->bytes, size);
		return;
	}
	buffer->bytes = size ? take_bytes(wire, size) : NULL;
	buffer->size = buffer->room = buffer->bytes ? size : 0;
}

struct wire frame_begin(struct buffer *out, uint32_t type)
{
	struct wire wire = { .out = out, .frame = out->size };

	put_bytes(&wire, &(uint32_t){ 0 }, FRAME_HEADER_SIZE);
	wire_u32(&wire, &type);
	return wire;
}

int frame_end(struct wire *wire)
{
	uint64_t length = wire->out->size - wire->frame - FRAME_HEADER_SIZE;
	uint32_t header = htole32((uint32_t)length);

	if (wire_require(wire, length <= UINT32_MAX))
		memcpy(wire->out->bytes + wire->frame, &header, sizeof(header));
	else
		wire->out->size = wire->frame;
	return wire->error;
}

uint64_t frame_size(const uint8_t *bytes, size_t available)
{
	uint32_t header = 0;

	if (available >= sizeof(header))
		memcpy(&header, bytes, sizeof(header));
	return (uint64_t)le32toh(header) + FRAME_HEADER_SIZE;
}

struct wire frame_open(const uint8_t *bytes, uint32_t *type)
{
	size_t size = (size_t)frame_size(bytes, FRAME_HEADER_SIZE);
	struct wire wire = wire_reader(bytes + FRAME_HEADER_SIZE, size - FRAME_HEADER_SIZE);

	*type = wire_below(&wire, 0, UINT32_MAX);
	return wire;
}
