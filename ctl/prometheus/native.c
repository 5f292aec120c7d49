#include "ctl/prometheus/native.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "common/base/saturate.h"
#include "common/report/format.h"

/* By the bin's middle alone: with the row's min or max, samples could move and a count fall. */
static int32_t bucket_of(const struct row *row, uint32_t bin)
{
	struct layout layout = row->histogram.layout;

	if (layout.nbins && bin == layout.nbins)
		return NATIVE_INFINITE;

	double low = (double)layout_bin_low(layout, bin);
	double middle = (low + (double)layout_bin_high(layout, bin)) / 2;

	if (row_has_rate(row))
		middle /= (double)row->hz;
	return (int32_t)ceil(ldexp(log2(middle), NATIVE_SCHEMA));
}

/* The index must be no less than the last one's. */
static void append(struct native *native, struct native_bucket bucket)
{
	size_t count = native->bucket_count;

	if (count && native->buckets[count - 1].index == bucket.index)
		native->buckets[count - 1].count += bucket.count;
	else
		native->buckets[native->bucket_count++] = bucket;
}

int native_add(struct native *native, const struct row *row)
{
	const struct histogram *histogram = &row->histogram;
	const struct native old = *native;
	struct native_bucket *merged =
		calloc(old.bucket_count + histogram->bin_count + 1, sizeof(*merged));
	size_t taken = 0;

	if (!merged)
		return -ENOMEM;
	native->buckets = merged;
	native->bucket_count = 0;
	for (size_t i = 0; i < histogram->bin_count && native->count < INT64_MAX; i++) {
		const struct bin *bin = &histogram->bins[i];
		uint64_t count = min_u64(bin->count, INT64_MAX - native->count);

		native->count += count;
		if (!layout_bin_high(histogram->layout, bin->index)) {
			native->zero_count += count;
			continue;
		}

		int32_t index = bucket_of(row, bin->index);

		while (taken < old.bucket_count && old.buckets[taken].index <= index)
			append(native, old.buckets[taken++]);
		append(native, (struct native_bucket){ index, count });
	}
	while (taken < old.bucket_count)
		append(native, old.buckets[taken++]);
	free(old.buckets);
	return 0;
}

void native_clear(struct native *native)
{
	free(native->buckets);
	*native = (struct native){ 0 };
}
