#include "libclient/schedstat.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libclient/process.h"

/* So that a burst of threads cannot use up the program's descriptors. */
#define READERS_MAX 4

/* libc's wrappers are cancellation points. */
static bool read_file(char *text, size_t size)
{
	long fd = -1, length = 0;

	if (__atomic_add_fetch(&process->schedstat_readers, 1, __ATOMIC_RELAXED) <= READERS_MAX)
		fd = syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/schedstat",
			     O_RDONLY | O_CLOEXEC);
	if (fd >= 0) {
		length = syscall(SYS_read, fd, text, size);
		syscall(SYS_close, fd);
	}
	__atomic_sub_fetch(&process->schedstat_readers, 1, __ATOMIC_RELAXED);
	return length > 0;
}

/* The file holds the time run, the time waited, and the returns to a CPU; or zeroes. */
bool schedstat_read(uint64_t *wait_ns, uint64_t *switches)
{
	uint64_t fields[3] = { 0 };
	char text[80] = "";
	size_t field = 0;

	if (!read_file(text, sizeof(text) - 1))
		return false;
	for (const char *next = text; *next && field < 3; next++) {
		if (*next >= '0')
			fields[field] = fields[field] * 10 + (uint64_t)(*next - '0');
		else
			field++;
	}
	*wait_ns = fields[1];
	*switches = fields[2];
	return *switches;
}
