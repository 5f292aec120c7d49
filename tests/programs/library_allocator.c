/* A program whose own malloc records, and which fails if the library calls it meanwhile. */
#include <stdbool.h>

#include "tests/programs/scenario.h"

static _Alignas(max_align_t) char arena[16 << 20];
static size_t used;
static __thread bool inside;

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
void *malloc(size_t size)
{
	if (inside)
		abort();
	inside = true;

	size_t room = (size / sizeof(max_align_t) + 2) * sizeof(max_align_t);
	size_t start = __atomic_fetch_add(&used, room, __ATOMIC_RELAXED);

	if (start + room > sizeof(arena))
		abort();
	{
		CYCLESTAT_FUNCTION();
		cyclestat_allocated(cyclestat_get_pool("heap"), size);
	}
	inside = false;
	return &arena[start];
}

/* The arena is never reused, so it is all zeros. */
void *calloc(size_t count, size_t size)
{
	return malloc(count * size);
}

void *realloc(void *old, size_t size)
{
	void *new = malloc(size);

	return old ? memmove(new, old, size) : new;
}

/* glibc calls this as a thread ends, after the last destructor. */
void free(void *memory)
{
	(void)memory;
	cyclestat_count(cyclestat_get_counter("frees"), 1);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static void *allocate(void *unused)
{
	for (int i = 0; i < 100; i++) {
		void *volatile memory = malloc(100);

		free(memory);
	}
	return unused;
}

static void *do_nothing(void *unused)
{
	return unused;
}

static void churn_threads(void)
{
	long pages = resident_pages();

	for (int i = 0; i < 300; i++)
		in_threads(1, do_nothing, NULL);
	REQUIRE(resident_pages() - pages < 100);
}

int main(void)
{
	pthread_key_t key;

	/* glibc allocates room for a thread's keys after the 32nd. */
	for (int i = 0; i < 40; i++)
		pthread_key_create(&key, NULL);
	in_threads(4, allocate, NULL);
	churn_threads();
	if (!fork())
		_exit(allocate(NULL) != NULL);

	int status;

	REQUIRE(wait(&status) > 0 && status == 0);
	REQUIRE(figures_of(cyclestat_get("malloc")).count >= 400);
	return cyclestat_print(stdout) < 0;
}
