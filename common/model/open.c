#include "common/model/open.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/buffer.h"

const char *const fate_names[FATE_COUNT] = { "running", "exited", "cut off", "unseen" };

void open_calls_clear(struct open_calls *open)
{
	free(open->items);
	*open = (struct open_calls){ 0 };
}

int open_calls_add(struct open_calls *open, const struct open_call *scope)
{
	struct open_call *items =
		array_extend(open->items, open->count, &open->room, sizeof(*items));

	if (!items)
		return -ENOMEM;
	open->items = items;
	items[open->count++] = *scope;
	return 0;
}

int open_calls_merge(struct open_calls *into, const struct open_calls *from)
{
	int error = 0;

	for (size_t i = 0; !error && i < from->count; i++)
		error = open_calls_add(into, &from->items[i]);
	return error;
}

struct open_stack open_stack_at(const struct open_calls *open, size_t place)
{
	size_t end = place + 1;

	if (place >= open->count)
		return (struct open_stack){ 0 };
	while (end < open->count && !open->items[end].is_outermost)
		end++;
	return (struct open_stack){ &open->items[place], end - place };
}

void open_calls_keep(struct open_calls *open,
		     bool (*matches)(const struct open_call *scope, const char *text),
		     const char *text)
{
	size_t count = 0;

	FOR_EACH_OPEN_STACK(stack, open) {
		bool is_kept = false;

		for (size_t i = 0; !is_kept && i < stack.count; i++)
			is_kept = matches(&stack.scopes[i], text);
		if (is_kept) {
			memmove(&open->items[count], stack.scopes,
				stack.count * sizeof(*stack.scopes));
			count += stack.count;
		}
	}
	open->count = count;
}
