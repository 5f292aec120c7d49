#include "libclient/counter.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libclient/kept_fd.h"
#include "libclient/settings.h"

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
 * At most one part runs. Its enabled time less the running times of all is how long the thread has
 * run uncounted, less however long it ran before that part was opened.
 */
struct coverage {
	uint32_t part;
	uint32_t missed_ns;
};

/* So each part is compared with itself. A signal handler that comes in between only adds a gap. */
static uint32_t count_gaps(struct counter *counter, struct coverage coverage)
{
	for (uint32_t i = 0; !counter->has_counted && i < counter->part_count; i++)
		counter->missed_ns[i] = coverage.missed_ns;
	if (counter->missed_ns[coverage.part] != coverage.missed_ns)
		counter->gaps++;
	compiler_barrier();
	counter->missed_ns[coverage.part] = coverage.missed_ns;
	counter->has_counted = true;
	return counter->gaps;
}

/* The pages of the parts that do not run stand as of when they stopped. */
static struct clock_source gather_parts(const struct counter *counter, struct coverage *coverage)
{
	struct clock_source source = { .word = &counter->parts[0].page->lock,
				       .offset = counter->base };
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
			coverage->part = i;
		}
	}
	coverage->missed_ns = (uint32_t)missed;
	return source;
}

static uint32_t sum_of_locks(const struct counter *counter)
{
	uint32_t sum = 0;

	for (uint32_t i = 0; i < counter->part_count; i++)
		sum += counter->parts[i].page->lock;
	return sum;
}

struct clock_source counter_source(struct counter *counter, uint32_t *gaps)
{
	struct coverage coverage = { 0 };
	struct clock_source source;

	for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
		uint32_t locks = sum_of_locks(counter);

		source = gather_parts(counter, &coverage);
		if (sum_of_locks(counter) == locks)
			break;
		source.index = 0;
	}
	*gaps = source.index ? count_gaps(counter, coverage) : counter->gaps;
	return source;
}

static struct count read_pages(struct counter *counter)
{
	struct count count = { 0 };

	for (int attempt = 0; !count.is_counting && attempt < READ_ATTEMPTS; attempt++) {
		struct clock_source source = counter_source(counter, &count.gaps);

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
static struct count read_files(struct counter *counter)
{
	struct part_totals earlier[PMUS_MAX] = { { 0 } };
	struct part_totals totals[PMUS_MAX];
	struct count count = { .value = counter->base };
	struct coverage coverage = { 0 };
	uint32_t running_parts = 0;

	if ((counter->part_count > 1 && !read_parts(counter, earlier)) ||
	    !read_parts(counter, totals))
		return count;
	for (uint32_t i = 0; i < counter->part_count; i++) {
		count.value += totals[i].value;
		coverage.missed_ns -= (uint32_t)totals[i].running_ns;
		if (totals[i].running_ns != earlier[i].running_ns) {
			coverage.part = i;
			coverage.missed_ns += (uint32_t)totals[i].enabled_ns;
			running_parts++;
		}
	}
	count.is_counting = running_parts == 1;
	if (count.is_counting)
		count.gaps = count_gaps(counter, coverage);
	return count;
}

static struct count read_count(struct counter *counter)
{
	if (!counter->by_read)
		return read_pages(counter);

	int saved_errno = errno;
	struct count count = read_files(counter);

	errno = saved_errno;
	return count;
}

/* A timer that states no rate is the TSC or counts nanoseconds, and is never far below 1 GHz. */
static bool is_possible(uint64_t cycles, uint64_t ticks)
{
	uint64_t hz = settings.timer_is_usable ? timer_stated_hz() : 0;
	uint64_t ns_per_tick = hz ? (NS_PER_SECOND + hz - 1) / hz : 1;

	return cycles <= TRUSTED_CYCLES || cycles / (CYCLES_PER_NS_MAX * ns_per_tick) <= ticks;
}

/* The clock goes on from beyond every stamp that was believed, and what spans this is dropped. */
static void step_over(struct counter *counter, struct count *count, uint64_t last_value)
{
	counter->base += last_value + TRUSTED_CYCLES - count->value;
	*count = (struct count){ last_value + TRUSTED_CYCLES, ++counter->gaps, true };
}

/* The timer is read on the lenient side of each count, so that an interrupt is never a leap. */
static struct count read_clock(struct counter *counter)
{
	uint64_t last_ticks = LOAD(counter->last_ticks), last_value = LOAD(counter->last_value);
	uint64_t ticks = ticks_now();
	struct count count = read_count(counter);
	uint64_t cycles = count.value - last_value;

	if (!count.is_counting)
		return count;
	if (last_ticks && !is_possible(cycles, saturating_sub(ticks, last_ticks)) &&
	    !is_possible(cycles, saturating_sub(ticks_now(), last_ticks)))
		step_over(counter, &count, last_value);
	STORE(counter->last_value, count.value);
	STORE(counter->last_ticks, ticks);
	return count;
}

struct count counter_read(struct counter *counter)
{
	if (!counter->part_count)
		return (struct count){ 0 };
	return counter->is_clock ? read_clock(counter) : read_count(counter);
}

/* One that programs may not read runs all the same. */
enum cause counter_obstacle(const struct counter *counter)
{
	for (uint32_t i = 0; !counter->by_read && i < counter->part_count; i++) {
		const volatile struct perf_event_mmap_page *page = counter->parts[i].page;

		if (page->time_running && page->time_running == page->time_enabled)
			return CAUSE_NO_USER_ACCESS;
	}
	return CAUSE_TAKEN;
}

/* A page keeps its address: code that a signal handler interrupted may be about to read it. */
static void move_part(union counter_part *to, union counter_part *from, bool by_read)
{
	size_t size = (size_t)getpagesize();

	if (by_read) {
		struct kept_fd *old = to->file;

		to->file = from->file;
		from->file = old;
	} else if (mremap((void *)from->page, size, size, MREMAP_MAYMOVE | MREMAP_FIXED,
			  (void *)to->page) != MAP_FAILED) {
		from->page = NULL;
	}
}

void counter_replace(struct counter *counter, struct counter *fresh)
{
	struct count count = counter_read(fresh);

	if (!count.is_counting || fresh->part_count != counter->part_count ||
	    fresh->by_read != counter->by_read)
		return;
	for (uint32_t i = 0; i < counter->part_count; i++)
		move_part(&counter->parts[i], &fresh->parts[i], counter->by_read);
	counter->base = 0;
	counter->has_counted = false;
	step_over(counter, &count, counter->last_value);
}
