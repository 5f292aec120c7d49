#include "common/model/fields.h"

static bool has_self(const struct row *row)
{
	return row->has_self;
}

static bool is_split(const struct row *row)
{
	return row_is_watched(row) && off_cpu_is_split(&row->off_cpu);
}

static bool has_slowest(const struct row *row)
{
	return row->slowest.time_ns;
}

static bool slowest_is_watched(const struct row *row)
{
	return row->slowest.watched;
}

static bool slowest_is_split(const struct row *row)
{
	return row->slowest.watched && off_cpu_is_split(&row->slowest.off_cpu);
}

/* clang-format off */
#define FIELD(number, name, member) \
	.tag = (number), .key = (name), .offset = offsetof(struct row, member), \
	.type = _Generic(((struct row *)0)->member, uint64_t: FIELD_U64, int64_t: FIELD_I64, \
			 uint32_t: FIELD_U32, bool: FIELD_BOOL)
#define METRIC(name, text) .metric = "cyclestat_" name, .help = (text)

#define TIME .kinds = 1 << KIND_TIME, .section = SECTION_TIME
#define OFF_CPU .kinds = 1 << KIND_TIME, .section = SECTION_OFF_CPU
#define SLOWEST .kinds = 1 << KIND_TIME | 1 << KIND_VALUES, .section = SECTION_SLOWEST, \
	.merge = MERGE_SLOWEST
#define RECURSION .kinds = 1 << KIND_TIME, .section = SECTION_RECURSION
#define COUNTER .kinds = 1 << KIND_COUNTER, .section = SECTION_AMOUNTS
#define POOL .kinds = 1 << KIND_POOL, .section = SECTION_AMOUNTS

/*
 * Only append. Unless it says otherwise, a field is a sum and is never null. What was stored before
 * a field existed reads as 0, so give a new one `zero` or `measured` if that would be untrue.
 */
const struct field row_fields[] = {
	{ FIELD(1, NULL, has_self), TIME, .merge = MERGE_MAX },
	{ FIELD(2, "self", self), TIME, .measured = has_self },
	{ FIELD(3, "work", work), TIME, .zero = ZERO_IS_NULL, .has_unit = true,
	  METRIC("work_total", "Units of work that regions reported.") },
	{ FIELD(4, "overhead", overhead), TIME, .merge = MERGE_LEAST_KNOWN, .zero = ZERO_IS_NULL },
	{ FIELD(5, "resolution", resolution), TIME, .merge = MERGE_MAX, .zero = ZERO_IS_NULL },
	{ FIELD(6, "probe_cost", probe_cost), TIME, .zero = ZERO_IS_LEFT_OUT },
	{ FIELD(7, "is_overhead", is_overhead), TIME, .merge = MERGE_MAX,
	  .zero = ZERO_IS_LEFT_OUT },

	{ FIELD(8, "switches", off_cpu.switches), OFF_CPU, .measured = row_is_watched,
	  METRIC("switches_total", "Times that a thread left the CPU inside a region.") },
	{ FIELD(9, "off_ns", off_cpu.off_ns), OFF_CPU, .measured = row_is_watched,
	  .in_seconds = true, METRIC("off_cpu_seconds_total", "Time off the CPU inside regions.") },
	{ FIELD(10, "wait_ns", off_cpu.wait_ns), OFF_CPU, .measured = is_split, .in_seconds = true,
	  METRIC("wait_seconds_total",
		 "Time inside regions that a thread was ready to run but had no CPU.") },
	{ FIELD(11, "sleep_ns", off_cpu.sleep_ns), OFF_CPU, .measured = is_split, .in_seconds = true,
	  METRIC("sleep_seconds_total", "Time inside regions that a thread was blocked.") },
	{ FIELD(12, "unwatched", unwatched), OFF_CPU },

	{ FIELD(13, "value", slowest.value), SLOWEST, .measured = has_slowest },
	{ FIELD(14, "time_ns", slowest.time_ns), SLOWEST, .measured = has_slowest },
	{ FIELD(15, "tid", slowest.tid), SLOWEST, .measured = has_slowest },
	{ FIELD(16, NULL, slowest.watched), SLOWEST },
	{ FIELD(17, "switches", slowest.off_cpu.switches), SLOWEST, .measured = slowest_is_watched },
	{ FIELD(18, "off_ns", slowest.off_cpu.off_ns), SLOWEST, .measured = slowest_is_watched },
	{ FIELD(19, "wait_ns", slowest.off_cpu.wait_ns), SLOWEST, .measured = slowest_is_split },
	{ FIELD(20, "sleep_ns", slowest.off_cpu.sleep_ns), SLOWEST, .measured = slowest_is_split },

	{ FIELD(21, "value", counter), COUNTER,
	  METRIC("counted_total", "A counter that a program keeps.") },
	{ FIELD(22, "allocs", pool.allocs), POOL,
	  METRIC("pool_allocations_total", "Allocations from a pool.") },
	{ FIELD(23, "frees", pool.frees), POOL, METRIC("pool_frees_total", "Frees to a pool.") },
	{ FIELD(24, "alloc_bytes", pool.alloc_bytes), POOL,
	  METRIC("pool_allocated_bytes_total", "Bytes allocated from a pool.") },
	{ FIELD(25, "free_bytes", pool.free_bytes), POOL,
	  METRIC("pool_freed_bytes_total", "Bytes freed to a pool.") },
	{ FIELD(26, "net_bytes", pool.net_bytes), POOL,
	  METRIC("pool_net_bytes",
		 "Bytes allocated and not freed, by running and exited processes.") },
	{ FIELD(27, "peak_bytes", pool.peak_bytes), POOL, .merge = MERGE_MAX,
	  METRIC("pool_peak_bytes", "The most bytes that any one process has held in a pool.") },

	{ FIELD(28, "partial", is_partial), TIME, .merge = MERGE_MAX, .zero = ZERO_IS_LEFT_OUT },
	{ FIELD(29, "ends_at_jump", ends_at_jump), TIME, .merge = MERGE_MAX,
	  .zero = ZERO_IS_LEFT_OUT },

	{ FIELD(30, "recursive", recursive), RECURSION, .zero = ZERO_IS_LEFT_OUT },
};
/* clang-format on */

const size_t row_field_count = ARRAY_SIZE(row_fields);

uint64_t field_get(const struct field *field, const struct row *row)
{
	const void *member = (const char *)row + field->offset;

	if (field->type == FIELD_BOOL)
		return *(const bool *)member;
	return field->type == FIELD_U32 ? *(const uint32_t *)member : *(const uint64_t *)member;
}

bool field_set(const struct field *field, struct row *row, uint64_t value)
{
	void *member = (char *)row + field->offset;

	if (field->type == FIELD_BOOL)
		*(bool *)member = value;
	else if (field->type == FIELD_U32)
		*(uint32_t *)member = (uint32_t)value;
	else
		*(uint64_t *)member = value;
	return field_get(field, row) == value;
}

bool field_is_known(const struct field *field, const struct row *row)
{
	return field_applies(field, row) && (!field->measured || field->measured(row)) &&
	       (field->zero == ZERO_IS_A_VALUE || field_get(field, row));
}
