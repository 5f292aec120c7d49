#include "common/base/buffer.h"

#include <stdlib.h>
#include <string.h>

/* Growing by half each time keeps the cost of appending linear. */
static void *grow(void *array, size_t count, size_t more, size_t *room, size_t element_size)
{
	if (array && count <= *room && more <= *room - count)
		return array;
	if (count > SIZE_MAX / 4 || more > SIZE_MAX / 2)
		return NULL;

	size_t wanted = count + count / 2 + more + 256 / element_size;

	array = reallocarray(array, wanted, element_size);
	if (array)
		*room = wanted;
	return array;
}

bool buffer_reserve(struct buffer *buffer, size_t more)
{
	uint8_t *bytes = grow(buffer->bytes, buffer->size, more, &buffer->room, 1);

	if (bytes)
		buffer->bytes = bytes;
	return bytes;
}

bool buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
	if (!buffer_reserve(buffer, size))
		return false;
	if (size)
		memcpy(buffer->bytes + buffer->size, bytes, size);
	buffer->size += size;
	return true;
}

void buffer_discard(struct buffer *buffer, size_t leading_bytes)
{
	buffer->size -= leading_bytes;
	if (buffer->size && leading_bytes)
		memmove(buffer->bytes, buffer->bytes + leading_bytes, buffer->size);
}

void buffer_shrink(struct buffer *buffer)
{
	uint8_t *bytes = buffer->size ? realloc(buffer->bytes, buffer->size) : NULL;

	if (bytes)
		*buffer = (struct buffer){ bytes, buffer->size, buffer->size };
}

void buffer_clear(struct buffer *buffer)
{
	free(buffer->bytes);
	*buffer = (struct buffer){ 0 };
}

void *array_extend(void *array, size_t count, size_t *room, size_t element_size)
{
	array = grow(array, count, 1, room, element_size);
	if (array)
		memset((char *)array + count * element_size, 0, element_size);
	return array;
}
