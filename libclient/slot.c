#include "libclient/slot.h"

#include "common/base/saturate.h"
#include "common/clock/perf_page.h"
#include "libclient/link.h"

static const volatile struct sched_slot *find_slot(const volatile struct sched_bucket *bucket,
						   uint32_t owner, uint32_t tid)
{
	for (size_t i = 0; i < SCHED_BUCKET_SLOTS; i++)
		if (bucket->slots[i].owner == owner && bucket->slots[i].tid == tid)
			return &bucket->slots[i];
	return NULL;
}

/* BPF writes a slot only while its thread is not running, so only the compiler needs a barrier. */
const volatile uint32_t *slot_read(struct slot_position *position, uint32_t tid, uint32_t *seen)
{
	if (!position->slot) {
		uint32_t owner = LOAD(daemon_link.slot_owner);
		const volatile struct sched_bucket *bucket =
			&daemon_link.buckets[sched_bucket_index(owner, tid)];

		*seen = bucket->arrivals;
		position->slot = find_slot(bucket, owner, tid);
		if (!position->slot)
			return &bucket->arrivals;
	}
	do {
		*seen = position->slot->switches;
		position->copy = *position->slot;
	} while (position->slot->switches != *seen);
	position->copy.since_ns += (uint64_t)position->copy.clock_offset_ns;
	return &position->slot->switches;
}

/* The earlier copy may hold slot_come_back()'s figures, which BPF's can fall just short of. */
struct off_cpu slot_difference(const struct sched_slot *now, const struct sched_slot *earlier)
{
	struct off_cpu off_cpu = { now->switches - earlier->switches,
				   saturating_sub(now->off_ns, earlier->off_ns), 0, 0 };

	off_cpu.sleep_ns = min_u64(now->sleep_ns - earlier->sleep_ns, off_cpu.off_ns);
	off_cpu.wait_ns = min_u64(saturating_sub(now->wait_ns, earlier->wait_ns),
				  off_cpu.off_ns - off_cpu.sleep_ns);
	return off_cpu;
}

void slot_come_back(struct sched_slot *copy, uint64_t now_ns, uint64_t cpu_ns)
{
	if (copy->state == SCHED_STATE_RUNNING || !copy->cpu_ns)
		return;

	uint64_t off_ns = saturating_sub(now_ns - copy->since_ns, cpu_ns - copy->cpu_ns);

	copy->off_ns += off_ns;
	if (copy->state != SCHED_STATE_BLOCKED)
		copy->wait_ns += off_ns;
}

uint32_t slot_sleep_syscall(const struct sched_slot *copy, uint64_t sleep_ns)
{
	uint64_t end = sched_run_at(copy->sleep_ns), left = sched_run_at(sleep_ns), longest = 0;
	uint32_t syscall = 0;

	for (int i = 0; i < SCHED_SLEEP_RUNS; i++) {
		uint64_t start = copy->sleep_runs[i] & ~SCHED_RUN_SYSCALL;
		uint64_t length = min_u64(end - start, left);

		if (length > longest) {
			longest = length;
			syscall = copy->sleep_runs[i] & SCHED_RUN_SYSCALL;
		}
		left -= length;
		end = start;
	}
	return longest >= left ? syscall : 0;
}
