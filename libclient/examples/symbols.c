/* CACAO's macros, as its call sites use them: interns the words of standard input. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ENABLE_CYCLES_STATS
#include <cyclestat/cacao.h>

#define BUCKETS 64

/* clang-format off */
CYCLES_STATS_DECLARE(intern_overhead, 20, 10)
CYCLES_STATS_DECLARE(intern_found, 20, 25)
CYCLES_STATS_DECLARE(intern_new, 20, 100)
/* clang-format on */

struct interned {
	struct interned *next;
	char text[];
};

static struct interned *buckets[BUCKETS];

static struct interned **bucket_of(const char *text)
{
	unsigned hash = 0;

	while (*text)
		hash = hash * 31 + (unsigned char)*text++;
	return &buckets[hash % BUCKETS];
}

static const struct interned *intern(const char *text)
{
	CYCLES_STATS_DECLARE_AND_START_WITH_OVERHEAD;
	struct interned **bucket = bucket_of(text);
	struct interned *symbol;
	size_t size = strlen(text) + 1;

	for (symbol = *bucket; symbol; symbol = symbol->next) {
		if (!strcmp(symbol->text, text)) {
			CYCLES_STATS_END_WITH_OVERHEAD(intern_found, intern_overhead);
			return symbol;
		}
	}
	symbol = malloc(sizeof(*symbol) + size);
	if (!symbol)
		return NULL; /* a region may be abandoned */
	memcpy(symbol->text, text, size);
	symbol->next = *bucket;
	*bucket = symbol;
	CYCLES_STATS_END_WITH_OVERHEAD(intern_new, intern_overhead);
	return symbol;
}

int main(void)
{
	char word[64];

	while (scanf("%63s", word) == 1)
		if (!intern(word))
			err(1, "%s", word);
	CYCLES_STATS_PRINT_OVERHEAD(intern_overhead, stdout);
	CYCLES_STATS_PRINT(intern_found, stdout);
	CYCLES_STATS_PRINT(intern_new, stdout);
	return 0;
}
