/* Tagged fields, and frames. */
#include "common/codec/wire.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* A field starts with a key: its tag, and below that its form, by which anyone can skip it. */
enum form {
	FORM_NUMBER,
	FORM_BYTES,
	FORM_RECORD,
};

#define FORM_BITS 2
#define FORM_MASK 3
#define END_OF_RECORD 0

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

static inline void put_number(struct wire *wire, uint64_t value)
{
	struct buffer *out = wire->out;

	if (out->room - out->size >= VARINT_SIZE_MAX ||
	    wire_allocated(wire, buffer_reserve(out, VARINT_SIZE_MAX)))
		out->size = (size_t)(varint_put(out->bytes + out->size, value) - out->bytes);
}

static uint64_t make_key(uint32_t tag, enum form form)
{
	return (uint64_t)tag << FORM_BITS | form;
}

/* Gives a reader of the next `size` bytes, and moves past them. */
static struct wire take_span(struct wire *wire, uint64_t size)
{
	if (!wire_require(wire, size <= (size_t)(wire->end - wire->next)))
		return wire_reader(NULL, 0);
	wire->next += size;
	return wire_reader(wire->next - size, (size_t)size);
}

/* It counts depth rather than recursing, so no input can exhaust the stack. */
static void skip_field(struct wire *wire)
{
	size_t depth = 0;

	do {
		uint64_t key = varint_take(wire), form = key & FORM_MASK;

		if (key == END_OF_RECORD)
			depth--;
		else if (form == FORM_RECORD)
			depth++;
		else if (form == FORM_BYTES)
			take_span(wire, varint_take(wire));
		else if (wire_require(wire, form == FORM_NUMBER))
			varint_take(wire);
	} while (depth && !wire->error);
}

/* The tag of the next field; 0 at the end of a record or frame. */
static uint64_t peek_tag(const struct wire *wire)
{
	struct wire ahead = { .next = wire->next, .end = wire->end };

	return ahead.next < ahead.end ? varint_take(&ahead) >> FORM_BITS : 0;
}

/* A known field that is out of order is an error, since skipping it would give a wrong number. */
static uint64_t skip_fields_below(struct wire *wire, uint64_t tag)
{
	uint64_t next = 0;

	while ((next = peek_tag(wire)) && next < tag && wire_require(wire, next > wire->last_tag))
		skip_field(wire);
	return next;
}

/* Gives whether the field is there, and if so moves to its value. */
static inline bool seek(struct wire *wire, uint32_t tag, enum form form)
{
	uint8_t key = wire->next < wire->end ? *wire->next : END_OF_RECORD;

	/* Most keys are one byte, and are either the one asked for or a later one. */
	if (key < 0x80 && (key == make_key(tag, form) || key >> FORM_BITS > tag || !key)) {
		wire->last_tag = tag;
		wire->next += key >> FORM_BITS == tag;
		return key >> FORM_BITS == tag;
	}

	bool found = skip_fields_below(wire, tag) == tag;

	wire->last_tag = tag;
	return found && wire_require(wire, varint_take(wire) == make_key(tag, form));
}

void wire_u64(struct wire *wire, uint32_t tag, uint64_t *value)
{
	if (!wire->out) {
		*value = seek(wire, tag, FORM_NUMBER) ? varint_take(wire) : 0;
	} else if (*value) {
		put_number(wire, make_key(tag, FORM_NUMBER));
		put_number(wire, *value);
	}
}

uint32_t wire_below(struct wire *wire, uint32_t tag, size_t value, size_t bound)
{
	uint64_t wide = value;

	wire_u64(wire, tag, &wide);
	return wire_require(wire, wide < bound) || wire->out ? (uint32_t)wide : 0;
}

void wire_u32(struct wire *wire, uint32_t tag, uint32_t *value)
{
	uint64_t wide = *value;

	wire_u64(wire, tag, &wide);
	if (wire_require(wire, wide <= UINT32_MAX))
		*value = (uint32_t)wide;
}

void wire_bool(struct wire *wire, uint32_t tag, bool *value)
{
	*value = wire_below(wire, tag, *value, 2);
}

uint32_t wire_untagged(struct wire *wire, uint32_t value, uint32_t bound)
{
	uint64_t wide = wire->out ? value : varint_take(wire);

	if (wire->out)
		put_number(wire, value);
	return wire_require(wire, wide < bound) ? (uint32_t)wide : 0;
}

bool wire_open(struct wire *wire, uint32_t tag, bool present)
{
	if (!wire->out)
		present = seek(wire, tag, FORM_RECORD);
	else if (present)
		put_number(wire, make_key(tag, FORM_RECORD));
	if (present)
		wire->last_tag = 0;
	return present && !wire->error;
}

void wire_close(struct wire *wire, uint32_t tag)
{
	if (wire->out) {
		put_number(wire, END_OF_RECORD);
		return;
	}
	skip_fields_below(wire, UINT64_MAX);
	wire_require(wire, varint_take(wire) == END_OF_RECORD);
	wire->last_tag = tag;
}

void wire_finish(struct wire *wire)
{
	skip_fields_below(wire, UINT64_MAX);
	wire_require(wire, wire->next == wire->end);
}

uint64_t wire_list(struct wire *wire, uint32_t tag, uint64_t *values, size_t count)
{
	uint64_t rest = 0, value = 0;

	if (!wire_open(wire, tag, true))
		return 0;
	if (!wire->out)
		memset(values, 0, count * sizeof(*values));
	for (uint32_t i = 0; i < count && !wire_is_at_end(wire); i++)
		if (values[i] || !wire->out)
			wire_u64(wire, i + 1, &values[i]);
	for (uint64_t next; (next = peek_tag(wire)) > wire->last_tag && next <= UINT32_MAX;) {
		wire_u64(wire, (uint32_t)next, &value);
		rest = saturating_add(rest, value);
	}
	wire_close(wire, tag);
	return rest;
}

void wire_put_bytes(struct wire *wire, uint32_t tag, const void *bytes, size_t size)
{
	put_number(wire, make_key(tag, FORM_BYTES));
	put_number(wire, size);
	wire_allocated(wire, buffer_append(wire->out, bytes, size));
}

struct wire wire_take_bytes(struct wire *wire, uint32_t tag)
{
	return seek(wire, tag, FORM_BYTES) ? take_span(wire, varint_take(wire))
					   : wire_reader(NULL, 0);
}

void *wire_copy(struct wire *wire, size_t size)
{
	const uint8_t *bytes = take_span(wire, size).next;
	char *copy = bytes ? malloc(size + 1) : NULL;

	if (copy) {
		memcpy(copy, bytes, size);
		copy[size] = '\0';
	}
	wire_allocated(wire, copy);
	return copy;
}

static struct buffer take_buffer(struct wire *wire, uint32_t tag)
{
	struct wire span = wire_take_bytes(wire, tag);
	size_t size = (size_t)(span.end - span.next);
	uint8_t *bytes = span.next ? wire_copy(&span, size) : NULL;

	wire_allocated(wire, !span.error);
	return bytes ? (struct buffer){ bytes, size, size } : (struct buffer){ 0 };
}

void wire_text(struct wire *wire, uint32_t tag, char **text)
{
	if (!wire->out)
		*text = (char *)take_buffer(wire, tag).bytes;
	else if (*text)
		wire_put_bytes(wire, tag, *text, strlen(*text));
}

void wire_short_text(struct wire *wire, uint32_t tag, char *text, size_t size)
{
	if (wire->out) {
		wire_text(wire, tag, &text);
		return;
	}

	struct wire span = wire_take_bytes(wire, tag);
	size_t length = (size_t)(span.end - span.next);

	memset(text, 0, size);
	if (length && wire_require(wire, length < size))
		memcpy(text, span.next, length);
}

void wire_buffer(struct wire *wire, uint32_t tag, struct buffer *buffer)
{
	if (!wire->out)
		*buffer = take_buffer(wire, tag);
	else if (buffer->size)
		wire_put_bytes(wire, tag, buffer->bytes, buffer->size);
}

struct wire frame_begin(struct buffer *out, uint32_t type)
{
	struct wire wire = { .out = out, .frame = out->size };

	wire_allocated(&wire, buffer_append(out, &(uint32_t){ 0 }, FRAME_HEADER_SIZE));
	put_number(&wire, type);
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

	*type = wire_untagged(&wire, 0, UINT32_MAX);
	return wire;
}
