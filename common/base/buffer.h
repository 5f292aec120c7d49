/* Memory that grows: a buffer of bytes, and arrays of any type. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Zeroed, it is empty. */
struct buffer {
	uint8_t *bytes;
	size_t size;
	size_t room;
};

/* Both give false when out of memory, and then leave the buffer as it was. */
bool buffer_reserve(struct buffer *buffer, size_t more);
bool buffer_append(struct buffer *buffer, const void *bytes, size_t size);

void buffer_discard(struct buffer *buffer, size_t leading_bytes);
void buffer_shrink(struct buffer *buffer);
void buffer_clear(struct buffer *buffer);

/*
 * Gives the array, which may have moved, with a zeroed element after its first `count`. `room`
 * is how many it has space for. When out of memory, gives NULL and leaves the array alone.
 */
void *array_extend(void *array, size_t count, size_t *room, size_t element_size);
