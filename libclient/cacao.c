/* What the CYCLES_STATS_* macros call. */
#define ENABLE_CYCLES_STATS
#include <cyclestat/cacao.h>
#include <errno.h>

#include "common/report/report.h"
#include "libclient/arena.h"
#include "libclient/process.h"
#include "libclient/readout.h"
#include "libclient/settings.h"
#include "libclient/shard_lookup.h"

/* The median of the last stat that was printed as the overhead, in halves. */
static uint64_t overhead;

static struct cyclestat *stat_of(struct cyclestat_cacao *declared)
{
	struct cyclestat *stat = ACQUIRE(declared->stat);

	if (likely(stat))
		return stat;
	stat = cyclestat_get_linear(declared->name, declared->nbins, declared->divisor);
	if (stat_refusal(stat) != DROP_REENTERED)
		PUBLISH(declared->stat, stat);
	return stat;
}

static void mark_as_overhead(const struct cyclestat *stat)
{
	uint32_t offset = stat->index && process_is_ready() ? stat_record(stat) : 0;
	struct segment_stat *record = offset ? arena_at(offset) : NULL;

	if (record && !LOAD(record->is_overhead))
		STORE(record->is_overhead, true);
}

void cyclestat_cacao_count(struct cyclestat_cacao *declared, enum cyclestat_cacao_role role,
			   uint64_t value)
{
	struct cyclestat *stat = stat_of(declared);
	struct segment_shard *shard;

	/* These are differences of stamps, and only those from two clocks can be negative. */
	if (likely(value <= INT64_MAX))
		cyclestat_record(stat, value);
	else if ((shard = thread_shard(thread_get(), stat, KIND_TIME)))
		shard_drop(shard, DROP_BACKWARDS);
	if (role == CYCLESTAT_CACAO_OVERHEAD)
		mark_as_overhead(stat);
}

static int print_stat(const struct cyclestat *stat, enum cyclestat_cacao_role role, FILE *out)
{
	struct entry entry = { 0 };
	int error = readout(stat, &entry);

	if (!error && role == CYCLESTAT_CACAO_OVERHEAD) {
		mark_as_overhead(stat);
		STORE(overhead, report_cacao_median(readout_best_row(&entry)));
	}
	for (size_t i = 0; !error && i < entry.row_count; i++)
		error = report_cacao_row(out, &entry.rows[i],
					 role == CYCLESTAT_CACAO_OVERHEAD ? 0 : LOAD(overhead));
	entry_clear(&entry);
	return error;
}

int cyclestat_cacao_print(struct cyclestat_cacao *declared, enum cyclestat_cacao_role role,
			  FILE *out)
{
	struct cyclestat *stat = stat_of(declared);

	if (LOAD(settings.off))
		return 0;
	if (!out || stat_refusal(stat) != NOT_DROPPED)
		return -EINVAL;

	struct printing printing = printing_begin();
	int error = print_stat(stat, role, out);

	printing_end(printing);
	return error;
}
