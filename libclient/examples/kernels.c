/* In the manner of Orc's tests: two kernels that average pixels, compared in cycles per byte. */
#include <err.h>
#include <inttypes.h>
#include <string.h>

#include <cyclestat.h>

#define IMAGE_SIZE 65536
#define RUNS 10

typedef void kernel(uint8_t *out, const uint8_t *a, const uint8_t *b, size_t size);

static void average_bytes(uint8_t *out, const uint8_t *a, const uint8_t *b, size_t size)
{
	for (size_t i = 0; i < size; i++)
		out[i] = (uint8_t)((a[i] + b[i]) / 2);
}

/* Eight at a time: the bits in common, and half of those that differ. */
static void average_words(uint8_t *out, const uint8_t *a, const uint8_t *b, size_t size)
{
	for (size_t i = 0; i < size; i += sizeof(uint64_t)) {
		uint64_t x, y;

		memcpy(&x, a + i, sizeof(x));
		memcpy(&y, b + i, sizeof(y));
		x = (x & y) + (((x ^ y) & UINT64_C(0xfefefefefefefefe)) >> 1);
		memcpy(out + i, &x, sizeof(x));
	}
}

static uint8_t left[IMAGE_SIZE], right[IMAGE_SIZE];

static void trial(const char *name, kernel *average, uint8_t *out, size_t size)
{
	struct cyclestat *stat = cyclestat_get_work(name, "byte");
	struct cyclestat_figures figures;

	if (cyclestat_restart(stat) < 0)
		errx(1, "cannot restart %s", name);
	for (int run = 0; run < RUNS; run++) {
		struct cyclestat_span span = cyclestat_begin(stat);

		average(out, left, right, size);
		cyclestat_end_work(&span, size);
	}
	if (cyclestat_read(stat, &figures) < 0 || !figures.count)
		errx(1, "no figures for %s", name);
	printf("%s %6zu bytes: %6.3f +- %5.3f %s per byte (%" PRIu64 " runs, %" PRIu64
	       " discarded)\n",
	       name, size, figures.trimmed_mean / (double)size,
	       figures.trimmed_deviation / (double)size, figures.clock, figures.count,
	       figures.discarded);
}

int main(void)
{
	static uint8_t by_bytes[IMAGE_SIZE], by_words[IMAGE_SIZE];

	for (size_t i = 0; i < IMAGE_SIZE; i++) {
		left[i] = (uint8_t)(i * 7);
		right[i] = (uint8_t)(i / 3);
	}
	for (size_t size = 256; size <= IMAGE_SIZE; size *= 16) {
		trial("average_bytes", average_bytes, by_bytes, size);
		trial("average_words", average_words, by_words, size);
	}
	if (memcmp(by_bytes, by_words, IMAGE_SIZE) != 0)
		errx(1, "the kernels disagree");
	return 0;
}
