/*
 * In the manner of USEARCH: phases, a timer that pauses, counters and a pool account for a whole
 * run. It finds where mutated reads came from in a made-up genome.
 */
#include <err.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include <cyclestat.h>

#define GENOME_SIZE 200000
#define READS 2000
#define READ_SIZE 100
#define WORD_SIZE 8
#define MISMATCHES_MAX 3

/* A place where a word occurs. */
struct hit {
	struct hit *next;
	size_t position;
};

static uint8_t genome[GENOME_SIZE]; /* bases, from 0 to 3 */
static struct hit *hits_of_word[1 << 2 * WORD_SIZE];
static struct cyclestat *index_pool, *search_time, *candidates, *tries;

static size_t word_at(const uint8_t *bases)
{
	size_t word = 0;

	for (size_t i = 0; i < WORD_SIZE; i++)
		word = word << 2 | bases[i];
	return word;
}

static void build_index(void)
{
	CYCLESTAT_FUNCTION();
	for (size_t position = 0; position + WORD_SIZE <= GENOME_SIZE; position++) {
		struct hit **list = &hits_of_word[word_at(&genome[position])];
		struct hit *hit = malloc(sizeof(*hit));

		if (!hit)
			err(1, "index");
		cyclestat_allocated(index_pool, sizeof(*hit));
		*hit = (struct hit){ .next = *list, .position = position };
		*list = hit;
	}
}

static void free_index(void)
{
	for (size_t word = 0; word < 1 << 2 * WORD_SIZE; word++) {
		for (struct hit *hit; (hit = hits_of_word[word]); free(hit)) {
			hits_of_word[word] = hit->next;
			cyclestat_freed(index_pool, sizeof(*hit));
		}
	}
}

static bool aligns(const uint8_t *read, size_t start)
{
	CYCLESTAT_FUNCTION();
	int mismatches = 0;

	for (size_t i = 0; i < READ_SIZE && mismatches <= MISMATCHES_MAX; i++)
		mismatches += read[i] != genome[start + i];
	return mismatches <= MISMATCHES_MAX;
}

/* One sample for each read, which leaves out the time spent aligning. */
static bool search(const uint8_t *read)
{
	struct cyclestat_span timer;
	uint64_t tried = 0;
	bool found = false;

	cyclestat_enter(&timer, search_time);
	for (size_t at = 0; !found && at + WORD_SIZE <= READ_SIZE; at += WORD_SIZE) {
		const struct hit *hit = hits_of_word[word_at(&read[at])];

		for (; hit && !found; hit = hit->next) {
			if (hit->position < at || hit->position - at + READ_SIZE > GENOME_SIZE)
				continue;
			cyclestat_pause(&timer);
			found = aligns(read, hit->position - at);
			cyclestat_resume(&timer);
			tried++;
		}
	}
	cyclestat_leave(&timer);
	cyclestat_count(candidates, tried);
	cyclestat_record(tries, tried);
	return found;
}

static void make_read(uint8_t *read)
{
	memcpy(read, &genome[random() % (GENOME_SIZE - READ_SIZE)], READ_SIZE);
	for (int i = 0; i < MISMATCHES_MAX; i++)
		read[random() % READ_SIZE] ^= 1;
}

int main(void)
{
	uint8_t read[READ_SIZE];
	int found = 0;

	index_pool = cyclestat_get_pool("index");
	search_time = cyclestat_get("search");
	candidates = cyclestat_get_counter("candidates");
	tries = cyclestat_get_values("tries per read", "alignments");

	cyclestat_background(cyclestat_get("make genome"));
	for (size_t i = 0; i < GENOME_SIZE; i++)
		genome[i] = (uint8_t)(random() % 4);
	build_index();

	cyclestat_background(cyclestat_get("make reads"));
	for (int i = 0; i < READS; i++) {
		make_read(read);
		found += search(read);
	}

	cyclestat_background(cyclestat_get("clean up"));
	free_index();
	printf("found %d of %d reads\n", found, READS);
	cyclestat_background(NULL);
	return cyclestat_print(stdout) < 0;
}
