#include "common/segment/shard_reader.h"

#include <errno.h>

#include "common/base/saturate.h"

/* From the third on, the bins hold all that any earlier reading saw in the batch. */
#define READ_ATTEMPTS 4
#define SUM_ATTEMPTS 64

struct sums {
	uint64_t batches;
	struct wide_sum of[2];
};

/* Everything is acquired, so it was all read in this order. */
struct shard_reading {
	uint64_t count_before;
	struct sums sums_before;
	uint64_t batch[BATCH_SIZE];
	struct histogram binned; /* with no sum yet */
	struct sums sums_after;
	uint64_t count_after;
};

/* These share a cache line, so even the busiest writer seldom gets between the loads. */
static struct sums read_sums(const struct segment_shard *shard)
{
	struct sums sums;

	for (int attempt = 0; attempt < SUM_ATTEMPTS; attempt++) {
		sums.batches = ACQUIRE(shard->batches_summed);
		for (int i = 0; i < 2; i++) {
			sums.of[i].low = ACQUIRE(shard->sums[i].low);
			sums.of[i].carries = ACQUIRE(shard->sums[i].carries);
		}
		if (ACQUIRE(shard->batches_summed) == sums.batches)
			break;
	}
	return sums;
}

static void read_bins(struct walk *walk, const struct segment_shard *shard,
		      struct histogram *binned)
{
	uint32_t bin_count = layout_bin_count(binned->layout);
	const uint32_t *chunks =
		walk_tail(walk, &shard->record,
			  shard_chunk_count(KIND_TIME, binned->layout) * sizeof(*chunks));

	for (uint32_t first = 0; chunks && first < bin_count; first += CHUNK_BINS) {
		uint32_t offset = ACQUIRE(chunks[first / CHUNK_BINS]);
		const struct segment_chunk *chunk =
			offset ? walk_bytes(walk, offset, sizeof(*chunk)) : NULL;

		for (uint32_t i = 0; chunk && i < CHUNK_BINS; i++) {
			uint64_t count = ACQUIRE(chunk->bins[i]);

			if (!count)
				continue;
			if (first + i >= bin_count ||
			    __builtin_add_overflow(binned->count, count, &binned->count)) {
				walk_fail(walk, -EBADMSG);
				return;
			}
			binned->bins[binned->bin_count++] = (struct bin){ first + i, count };
		}
	}
}

static void take_reading(struct walk *walk, const struct segment_shard *shard,
			 struct shard_reading *reading)
{
	reading->count_before = ACQUIRE(shard->count);
	reading->sums_before = read_sums(shard);
	for (int i = 0; i < BATCH_SIZE; i++)
		reading->batch[i] = ACQUIRE(shard->batch[i]);
	reading->binned.count = 0;
	reading->binned.bin_count = 0;
	read_bins(walk, shard, &reading->binned);
	reading->binned.min = ACQUIRE(shard->min);
	reading->binned.max = ACQUIRE(shard->max);
	reading->sums_after = read_sums(shard);
	reading->count_after = ACQUIRE(shard->count);
}

/* Whether the bins and the batch fit together. `earlier` is what the last attempt's bins held. */
static bool is_settled(const struct shard_reading *reading, uint64_t earlier)
{
	uint64_t count = reading->count_before;
	uint64_t binned = reading->binned.count;

	if (reading->count_after / BATCH_SIZE != count / BATCH_SIZE)
		return false;
	if (binned == count - count % BATCH_SIZE)
		return true;
	/* A batch that is partly binned can be trusted only if the writer stands still. */
	return count % BATCH_SIZE == 0 && binned < count && count - binned <= BATCH_SIZE &&
	       binned == earlier && reading->count_after == count;
}

static uint64_t clamp_to_bin(uint64_t value, struct layout layout, uint32_t bin)
{
	return min_u64(max_u64(value, layout_bin_low(layout, bin)), layout_bin_high(layout, bin));
}

static int merge_binned(struct histogram *into, struct histogram *binned, struct wide_sum sum)
{
	if (!binned->count)
		return 0;

	/* The extremes may come from samples that are not binned yet. */
	binned->min = clamp_to_bin(binned->min, binned->layout, binned->bins[0].index);
	binned->max = clamp_to_bin(binned->max, binned->layout,
				   binned->bins[binned->bin_count - 1].index);
	if (binned->min > binned->max)
		return -EBADMSG;
	binned->sum_overflowed = sum.carries;
	binned->sum = sum.carries ? UINT64_MAX : sum.low;
	return histogram_merge(into, binned);
}

static int merge_settled(struct histogram *into, struct shard_reading *reading)
{
	uint64_t batches = reading->binned.count / BATCH_SIZE;
	uint64_t binned_of_batch = reading->binned.count % BATCH_SIZE;
	uint64_t in_batch = reading->count_before - batches * BATCH_SIZE;
	struct wide_sum sum = reading->sums_after.of[batches % 2];

	for (uint64_t i = 0; i < binned_of_batch; i++)
		wide_sum_add(&sum, reading->batch[i]);

	int error = merge_binned(into, &reading->binned, sum);

	for (uint64_t i = binned_of_batch; !error && i < in_batch; i++)
		error = histogram_add(into, reading->batch[i], 1);
	return error;
}

/* Where every bin is one value wide, or all values are equal, this makes an estimate exact. */
static uint64_t clamp_sum(uint64_t sum, const struct histogram *binned)
{
	uint64_t least = 0, most = 0;

	for (const struct bin *bin = binned->bins; bin < binned->bins + binned->bin_count; bin++) {
		uint64_t low = clamp_to_bin(binned->min, binned->layout, bin->index);
		uint64_t high = clamp_to_bin(binned->max, binned->layout, bin->index);

		least = saturating_add(least, saturating_mul(low, bin->count));
		most = saturating_add(most, saturating_mul(high, bin->count));
	}
	return min_u64(max_u64(sum, least), most);
}

/* The writer outruns the reader, so the sum of the bins lies between the two sums around them. */
static int merge_moving(struct histogram *into, struct shard_reading *reading)
{
	const struct sums *before = &reading->sums_before;
	const struct sums *after = &reading->sums_after;
	struct wide_sum sum = after->of[after->batches % 2];
	uint64_t summed = after->batches * BATCH_SIZE;

	if (reading->binned.count > summed)
		return -EBADMSG;
	if (summed && !sum.carries) {
		bool moved = after->batches > before->batches;
		uint64_t lately = sum.low - (moved ? before->of[before->batches % 2].low : 0);
		uint64_t count = summed - (moved ? before->batches * BATCH_SIZE : 0);
		double excess =
			(double)lately / (double)count * (double)(summed - reading->binned.count);

		sum.low = clamp_sum(saturating_sub(sum.low, saturating_round(excess)),
				    &reading->binned);
	}
	return merge_binned(into, &reading->binned, sum);
}

void shard_read_histogram(struct walk *walk, const struct segment_shard *shard, struct bin *scratch,
			  struct histogram *into)
{
	struct shard_reading reading = { .binned = { .layout = into->layout, .bins = scratch } };
	uint64_t earlier = UINT64_MAX;
	size_t budget = walk->budget;

	for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
		walk->budget = budget;
		take_reading(walk, shard, &reading);
		if (walk->error)
			return;
		if (is_settled(&reading, earlier)) {
			walk_fail(walk, merge_settled(into, &reading));
			return;
		}
		earlier = reading.binned.count;
	}
	walk_fail(walk, merge_moving(into, &reading));
}
