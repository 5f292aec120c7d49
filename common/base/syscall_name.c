#include "common/base/syscall_name.h"

#include <stddef.h>
#include <sys/syscall.h>

const char *syscall_name(uint32_t number)
{
	static const struct {
		uint32_t number;
		const char *name;
	} calls[] = {
#include "common/base/syscalls.inc"
	};

	for (size_t i = 0; i < sizeof(calls) / sizeof(*calls); i++)
		if (calls[i].number == number)
			return calls[i].name;
	return NULL;
}
