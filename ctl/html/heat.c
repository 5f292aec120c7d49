#include "ctl/html/heat.h"

#include <stdlib.h>
#include <time.h>

#include "common/base/buffer.h"
#include "ctl/html/figure.h"

#define BANDS_MAX 24
#define NS_PER_MS 1000000

/* Equal runs of a histogram's bins, from its first in use. An overflow bin is a band alone. */
struct bands {
	struct layout layout;
	uint32_t first, last, width; /* in bins */
	uint32_t count;
	bool overflows;
};

static uint64_t start_of(const struct snapshot *window)
{
	return saturating_sub(window->time_ns, window->interval_ns);
}

static int order_sliced_rows(const void *a, const void *b)
{
	const struct sliced_row *first = a, *second = b;

	return row_compare(first->row, second->row)
		       ?: compare_u64(start_of(first->slice), start_of(second->slice));
}

static bool add_rows(struct sliced_rows *history, size_t *room, const struct snapshot *slice,
		     const struct entry *entry)
{
	for (size_t i = 0; i < entry->row_count; i++) {
		struct sliced_row *rows =
			array_extend(history->rows, history->count, room, sizeof(*rows));

		if (!rows)
			return false;
		history->rows = rows;
		rows[history->count++] = (struct sliced_row){ slice, &entry->rows[i] };
	}
	return true;
}

bool sliced_rows_make(struct sliced_rows *history, const struct snapshot *snapshot,
		      const struct entry *entry)
{
	size_t room = 0;

	*history = (struct sliced_rows){ .snapshot = snapshot };
	for (size_t s = 0; s < snapshot->slice_count; s++) {
		const struct snapshot *slice = &snapshot->slices[s];

		for (size_t i = 0; i < slice->entry_count; i++)
			if (!entry_compare_program(entry, &slice->entries[i]) &&
			    !add_rows(history, &room, slice, &slice->entries[i]))
				return false;
	}
	if (history->count)
		qsort(history->rows, history->count, sizeof(*history->rows), order_sliced_rows);
	return true;
}

/* The place of the first that is not before the row. */
static size_t find_row(const struct sliced_rows *history, const struct row *row)
{
	size_t low = 0, high = history->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (row_compare(history->rows[middle].row, row) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct bands choose_bands(const struct histogram *histogram)
{
	struct bands bands = { .layout = histogram->layout, .first = histogram->bins[0].index };
	size_t count = histogram->bin_count;

	bands.overflows =
		bands.layout.nbins && histogram->bins[count - 1].index == bands.layout.nbins;
	count -= bands.overflows;
	if (count) {
		bands.last = histogram->bins[count - 1].index;
		bands.width = (bands.last - bands.first) / BANDS_MAX + 1;
		bands.count = (bands.last - bands.first) / bands.width + 1;
	}
	bands.count += bands.overflows;
	return bands;
}

static uint32_t band_of(const struct bands *bands, uint32_t index)
{
	if (index > bands->last || !bands->width)
		return bands->count - 1;
	return (uint32_t)saturating_sub(index, bands->first) / bands->width;
}

/* Each band's least and greatest value. */
static void write_bands(FILE *out, const struct bands *bands)
{
	for (uint32_t i = 0; i < bands->count - bands->overflows; i++) {
		uint32_t first = bands->first + i * bands->width;
		uint32_t last = (uint32_t)min_u64(first + bands->width - 1, bands->last);

		html_number(out, layout_bin_low(bands->layout, first));
		html_number(out, layout_bin_high(bands->layout, last));
	}
	if (bands->overflows) {
		html_number(out, layout_bin_low(bands->layout, bands->layout.nbins));
		html_number(out, UINT64_MAX);
	}
}

/* Its start and end in milliseconds from `origin_ns`, and each band's count. */
static void write_slice(FILE *out, const struct bands *bands, const struct sliced_row *sliced,
			uint64_t origin_ns)
{
	const struct histogram *histogram = &sliced->row->histogram;
	uint64_t counts[BANDS_MAX + 1] = { 0 };

	for (size_t i = 0; i < histogram->bin_count; i++)
		counts[band_of(bands, histogram->bins[i].index)] += histogram->bins[i].count;
	html_number(out, saturating_sub(start_of(sliced->slice), origin_ns) / NS_PER_MS);
	html_number(out, saturating_sub(sliced->slice->time_ns, origin_ns) / NS_PER_MS);
	for (uint32_t i = 0; i < bands->count; i++)
		html_number(out, counts[i]);
}

void html_heat_map(FILE *out, const struct sliced_rows *history, const struct row *row)
{
	size_t first = find_row(history, row), end = first;
	uint64_t origin_ns = start_of(history->snapshot);
	time_t origin = (time_t)(origin_ns / NS_PER_MS / 1000);
	struct tm local = { 0 };

	while (end < history->count && !row_compare(history->rows[end].row, row))
		end++;
	if (end == first)
		return;

	struct bands bands = choose_bands(&row->histogram);

	localtime_r(&origin, &local);
	fprintf(out,
		"<div class=heat data-utc-offset=%ld data-start=%s data-length=%s data-bands=\"",
		local.tm_gmtoff, format_integer(origin_ns / NS_PER_MS).text,
		format_integer(max_u64(history->snapshot->interval_ns / NS_PER_MS, 1)).text);
	write_bands(out, &bands);
	fputs("\" data-slices=\"", out);
	for (size_t i = first; i < end; i++)
		write_slice(out, &bands, &history->rows[i], origin_ns);
	fputs("\"></div>", out);
}
