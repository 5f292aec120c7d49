#include "libclient/counter.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libclient/kept_fd.h"

/* A thread that is being single-stepped is switched out during every attempt. */
#define READ_ATTEMPTS 8

/* What read(2) gives with TOTAL_TIME_ENABLED and TOTAL_TIME_RUNNING. */
struct part_totals {
	uint64_t value, enabled_ns, running_ns;
};

const volatile struct perf_event_mmap_page *perf_map(int fd, size_t pages, enum cause *cause)
{
	void *page = mmap(NULL, pages * (size_t)getpagesize(), PROT_READ, MAP_SHARED, fd, 0);

	if (page == MAP_FAILED)
		*cause = errno == EPERM ? CAUSE_LOCKED_MEMORY : CAUSE_FAILED;
	close(fd);
	return page == MAP_FAILED ? NULL : page;
}

void perf_unmap(const volatile struct perf_event_mmap_page *page, size_t pages)
{
	if (page)
		munmap((void *)page, pages * (size_t)getpagesize());
}

enum cause counter_open(struct counter *counter, const struct granted_counter *granted,
			const int *fds)
{
	enum cause cause = CAUSE_NONE;

	*counter = (struct counter){ .part_count = granted->fd_count, .by_read = granted->by_read };
	for (uint32_t i = 0; i < counter->part_count; i++) {
		if (!counter->by_read)
			counter->parts[i].page = perf_map(fds[i], 1, &cause);
		else if (!(counter->parts[i].file = kept_fd_new(fds[i], true)))
			cause = CAUSE_LIMIT;
	}
	if (cause != CAUSE_NONE)
		counter_close(counter);
	return cause;
}

void counter_close(struct counter *counter)
{
	for (uint32_t i = 0; i < counter->part_count; i++) {
		if (counter->by_read)
			kept_fd_close(counter->parts[i].file);
		else
			perf_unmap(counter->parts[i].page, 1);
	}
	counter->part_count = 0;
}

/*
 * At most one part runs. The others' pages stand as of when they stopped, so their running times
 * and its own add up to its enabled time, unless the thread ran with none of them counting.
 */
static struct clock_source gather_parts(const struct counter *counter, uint32_t *missed_ns)
{
	struct clock_source source = { .word = &counter->parts[0].page->lock };
	uint64_t missed = 0;

	for (uint32_t i = 0; i < counter->part_count; i++) {
		struct page_state state = page_state_read(counter->parts[i].page);

		source.offset += state.offset;
		missed -= state.running_ns;
		if (state.index) {
			source.word = &counter->parts[i].page->lock;
			source.seen = state.lock;
			source.index = state.index;
			source.unused_bits = state.unused_bits;
			missed += state.enabled_ns;
		}
	}
	*missed_ns = (uint32_t)missed;
	return source;
}

static uint32_t sum_of_locks(const struct counter *counter)
{
	uint32_t sum = 0;

	for (uint32_t i = 0; i < counter->part_count; i++)
		sum += counter->parts[i].page->lock;
	return sum;
}

struct clock_source counter_source(const struct counter *counter, uint32_t *missed_ns)
{
	struct clock_source source;

	for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
		uint32_t locks = sum_of_locks(counter);

		source = gather_parts(counter, missed_ns);
		if (sum_of_locks(counter) == locks)
			return source;
	}
	source.index = 0;
	return source;
}

static struct count read_pages(const struct counter *counter)
{
	struct count count = { 0 };

	for (int attempt = 0; !count.is_counting && attempt < READ_ATTEMPTS; attempt++) {
		struct clock_source source = counter_source(counter, &count.missed_ns);

		if (!source.index)
			return (struct count){ 0 };
		count.is_counting = source_read(&source, source.seen, &count.value);
	}
	return count;
}

/* read() itself is a cancellation point, which the program has no reason to expect here. */
static bool read_parts(const struct counter *counter, struct part_totals *totals)
{
	for (uint32_t i = 0; i < counter->part_count; i++) {
		int fd = kept_fd_get(counter->parts[i].file);

		if (fd < 0 || syscall(SYS_read, fd, &totals[i], sizeof(*totals)) != sizeof(*totals))
			return false;
	}
	return true;
}

/* Among several parts, only a second reading shows which is running. */
static struct count read_files(const struct counter *counter)
{
	struct part_totals earlier[PMUS_MAX] = { { 0 } };
	struct part_totals totals[PMUS_MAX];
	struct count count = { 0 };
	uint32_t running_parts = 0;

	if ((counter->part_count > 1 && !read_parts(counter, earlier)) ||
	    !read_parts(counter, totals))
		return count;
	for (uint32_t i = 0; i < counter->part_count; i++) {
		count.value += totals[i].value;
		count.missed_ns -= (uint32_t)totals[i].running_ns;
		if (totals[i].running_ns != earlier[i].running_ns) {
			count.missed_ns += (uint32_t)totals[i].enabled_ns;
			running_parts++;
		}
	}
	count.is_counting = running_parts == 1;
	return count;
}

struct count counter_read(const struct counter *counter)
{
	if (!counter->part_count)
		return (struct count){ 0 };
	if (!counter->by_read)
		return read_pages(counter);

	int saved_errno = errno;
	struct count count = read_files(counter);

	errno = saved_errno;
	return count;
}
