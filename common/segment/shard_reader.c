/* Every reading is exactly a shard's first so many samples. docs/segment.md has the reasoning. */
#include "common/segment/shard_reader.h"

#include <errno.h>

/* What a segment that never holds still can cost its reader: some tenths of a second. */
#define REREAD_BYTES_MAX (UINT64_C(1) << 30)
/* What an attempt costs besides its bins, in the time that as many bytes take. */
#define ATTEMPT_BYTES 1024

/* The bank that is not written during a turn. */
struct resting_bank {
	uint64_t turn;
	bool is_whole; /* the turn had not ended when all this had been read */
	struct histogram bins;
	struct segment_totals turn_totals;
};

/* Everything is acquired, so it was all read in this order. */
struct active_bank {
	uint64_t count_before;
	uint64_t batch[BATCH_SIZE];
	struct histogram bins;
	struct segment_totals totals[2];
	uint64_t count_after;
};

struct reading {
	struct walk *walk;
	const struct segment_shard *shard;
	struct layout layout;
	const uint32_t *chunks;
	struct resting_bank resting, rested; /* in the latest turn seen, and in the one before */
	struct active_bank active;
	uint64_t binned, binned_earlier; /* in both banks: at this attempt, and at the last */
};

static struct segment_totals read_totals(const struct segment_totals *cells)
{
	return (struct segment_totals){
		.sum = { ACQUIRE(cells->sum.low), ACQUIRE(cells->sum.high) },
		.squares = { ACQUIRE(cells->squares.low), ACQUIRE(cells->squares.high) },
		.min = ACQUIRE(cells->min),
		.max = ACQUIRE(cells->max),
	};
}

/* Chunks lie far apart and are seldom in the cache, so they are best fetched all at once. */
static void prefetch_chunks(struct segment_view view, const uint32_t *chunks, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		size_t offset = LOAD(chunks[i]);

		if (!offset || offset > view.size - sizeof(struct segment_chunk))
			continue;
		for (size_t line = 0; line < sizeof(struct segment_chunk);
		     line += SEGMENT_ALIGNMENT)
			__builtin_prefetch((const char *)view.base + offset + line);
	}
}

/* Reads the bank that is written during that turn. */
static void read_bins(const struct reading *reading, uint64_t turn, struct histogram *bank)
{
	uint32_t bin_count = layout_bin_count(reading->layout);
	uint32_t chunk_count = shard_chunk_count(KIND_TIME, reading->layout);
	const uint32_t *chunks = reading->chunks + turn % BANK_COUNT * chunk_count;
	struct bin *next = bank->bins;
	uint64_t samples = 0;

	prefetch_chunks(reading->walk->view, chunks, chunk_count);
	for (uint32_t first = 0; first < bin_count; first += CHUNK_BINS) {
		uint32_t offset = ACQUIRE(chunks[first / CHUNK_BINS]);
		const struct segment_chunk *chunk =
			offset ? walk_bytes(reading->walk, offset, sizeof(*chunk)) : NULL;

		for (uint32_t i = 0; chunk && i < CHUNK_BINS; i++) {
			uint64_t count = ACQUIRE(chunk->bins[i]);

			if (!count)
				continue;
			if (first + i >= bin_count ||
			    __builtin_add_overflow(samples, count, &samples)) {
				walk_fail(reading->walk, -EBADMSG);
				return;
			}
			*next++ = (struct bin){ first + i, count };
		}
	}
	bank->count = samples;
	bank->bin_count = (size_t)(next - bank->bins);
}

static void read_resting(struct reading *reading, uint64_t turn)
{
	struct resting_bank bank = { .turn = turn, .bins = reading->rested.bins };

	read_bins(reading, turn + 1, &bank.bins);
	bank.turn_totals = read_totals(&reading->shard->turn_totals);
	bank.is_whole = turn_of(reading->layout, ACQUIRE(reading->shard->count) + 1) == turn;
	reading->rested = reading->resting;
	reading->resting = bank;
}

static void read_active(struct reading *reading, uint64_t turn)
{
	const struct segment_shard *shard = reading->shard;
	struct active_bank *active = &reading->active;

	active->count_before = ACQUIRE(shard->count);
	for (int i = 0; i < BATCH_SIZE; i++)
		active->batch[i] = ACQUIRE(shard->batch[i]);
	read_bins(reading, turn, &active->bins);
	for (int i = 0; i < 2; i++)
		active->totals[i] = read_totals(&shard->totals[i]);
	active->count_after = ACQUIRE(shard->count);
	reading->binned_earlier = reading->binned;
	reading->binned = saturating_add(reading->resting.bins.count, active->bins.count);
}

static bool is_in_bin(uint64_t value, const struct histogram *histogram, size_t place)
{
	return layout_bin(histogram->layout, value) == histogram->bins[place].index;
}

static int merge_banks(struct histogram *into, const struct histogram *one,
		       const struct histogram *other, struct segment_totals totals)
{
	struct histogram merged = { 0 };
	int error =
		one->count ? histogram_copy(&merged, one) ?: histogram_merge(&merged, other) : 0;
	struct histogram both = one->count ? merged : *other;

	if (!error && both.count) {
		both.sum_overflowed = totals.sum.high;
		both.sum = both.sum_overflowed ? UINT64_MAX : totals.sum.low;
		both.has_squares = !both.sum_overflowed;
		both.squares = totals.squares;
		both.min = totals.min;
		both.max = totals.max;

		bool is_sound = both.min <= both.max && is_in_bin(both.min, &both, 0) &&
				is_in_bin(both.max, &both, both.bin_count - 1);

		error = is_sound ? histogram_merge(into, &both) : -EBADMSG;
	}
	histogram_clear(&merged);
	return error;
}

/* The banks that rested in two turns running hold all that came before the second. */
static int merge_turns(struct histogram *into, const struct reading *reading)
{
	const struct resting_bank *resting = &reading->resting, *rested = &reading->rested;

	if (saturating_add(resting->bins.count, rested->bins.count) !=
	    resting->turn << turn_bits(reading->layout))
		return -EBADMSG;
	return merge_banks(into, &resting->bins, &rested->bins, resting->turn_totals);
}

/* The writer began no other batch during the reading, so what is not in the bins is in this one. */
static int merge_with_batch(struct histogram *into, const struct reading *reading)
{
	const struct active_bank *active = &reading->active;
	uint64_t batches = reading->binned / BATCH_SIZE;
	uint64_t binned_of_batch = reading->binned % BATCH_SIZE;
	uint64_t in_batch = active->count_before - batches * BATCH_SIZE;
	struct segment_totals totals = active->totals[batches % 2];

	for (uint64_t i = 0; i < binned_of_batch; i++)
		totals_add(&totals, active->batch[i]);

	int error = merge_banks(into, &reading->resting.bins, &active->bins, totals);

	for (uint64_t i = binned_of_batch; !error && i < in_batch; i++)
		error = histogram_record(into, active->batch[i]);
	return error;
}

/* `count` is from before the banks were read. -EAGAIN if the writer got in the way. */
static int attempt(struct histogram *into, struct reading *reading, uint64_t count)
{
	const struct active_bank *active = &reading->active;
	uint64_t turn = turn_of(reading->layout, count), count_earlier = active->count_before;

	if (!reading->resting.is_whole || reading->resting.turn != turn) {
		read_resting(reading, turn);
		if (reading->resting.is_whole && reading->rested.is_whole &&
		    reading->rested.turn + 1 == turn)
			return reading->walk->error ?: merge_turns(into, reading);
	}
	read_active(reading, turn);
	if (reading->walk->error)
		return reading->walk->error;
	count = active->count_before;
	if (turn_of(reading->layout, count) != turn ||
	    active->count_after / BATCH_SIZE != count / BATCH_SIZE)
		return -EAGAIN;
	if (reading->binned == count - count % BATCH_SIZE)
		return merge_with_batch(into, reading);

	/* A batch that is partly binned can be trusted only if the writer stands still. */
	if (active->count_after != count_earlier || reading->binned != reading->binned_earlier)
		return -EAGAIN;
	if (count % BATCH_SIZE || reading->binned > count || count - reading->binned > BATCH_SIZE)
		return -EBADMSG;
	return merge_with_batch(into, reading);
}

void shard_read_histogram(struct walk *walk, const struct segment_shard *shard, struct bin *scratch,
			  struct histogram *into)
{
	struct layout layout = into->layout;
	size_t bin_count = layout_bin_count(layout);
	size_t chunks_size = sizeof(uint32_t) * BANK_COUNT * shard_chunk_count(KIND_TIME, layout);
	struct reading reading = {
		.walk = walk,
		.shard = shard,
		.layout = layout,
		.chunks = walk_tail(walk, &shard->record, chunks_size),
		.active.bins = { .layout = layout, .bins = scratch },
		.resting.bins = { .layout = layout, .bins = scratch + bin_count },
		.rested.bins = { .layout = layout, .bins = scratch + 2 * bin_count },
	};
	size_t budget = walk->budget;

	while (!walk->error) {
		uint64_t count = ACQUIRE(shard->count);
		int error = count ? attempt(into, &reading, count) : 0;

		if (error == -EAGAIN)
			walk->bytes_reread += ATTEMPT_BYTES + chunks_size + (budget - walk->budget);
		if (error != -EAGAIN || walk->bytes_reread > REREAD_BYTES_MAX) {
			walk_fail(walk, error);
			return;
		}
		walk->budget = budget;
	}
}
