#include "libclient/switch_log.h"

struct switch_record {
	struct perf_event_header header;
	uint64_t time_ns;
};

/* The reader is running, so each record of its leaving has one of its return after it. */
#define PAIR_SIZE (2 * (uint32_t)sizeof(struct switch_record))

static const volatile struct switch_record *record_at(const struct switch_log *log, uint32_t place)
{
	return (const volatile void *)((const volatile char *)log->page + log->page_size +
				       (place & (log->page_size - 1)));
}

static uint64_t time_of_return_before(const struct switch_log *log, uint32_t place)
{
	return record_at(log, place - (uint32_t)sizeof(struct switch_record))->time_ns;
}

/* The kernel fills the page in when it is mapped, and whenever the thread comes back. */
struct log_position switch_log_start(const struct switch_log *log)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC_RAW);
	uint32_t head = *switch_log_word(log);

	return (struct log_position){
		.head = head,
		.back_at_ns = head ? time_of_return_before(log, head) : now_ns,
		.ran_ns = (uint64_t)log->page->offset,
	};
}

static void add_up_records(const struct switch_log *log, uint32_t from, struct absence *absence)
{
	for (uint64_t i = 0; i < absence->switches; i++, from += PAIR_SIZE) {
		const volatile struct switch_record *left = record_at(log, from);
		uint64_t off_ns =
			saturating_sub(time_of_return_before(log, from + PAIR_SIZE), left->time_ns);

		absence->off_ns += off_ns;
		if (left->header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT)
			absence->preempted_ns += off_ns;
	}
}

struct absence switch_log_read(const struct switch_log *log, struct log_position *position)
{
	struct log_position from = *position;
	uint32_t head = *switch_log_word(log);
	struct absence absence = { .switches = (head - from.head) / PAIR_SIZE };

	if (head == from.head)
		return absence;
	*position = (struct log_position){ head, time_of_return_before(log, head),
					   (uint64_t)log->page->offset };
	/*
	 * The records give the time off on one clock. If the ring has wrapped, what is left is a
	 * difference of two clocks, whose drift grows with the time since the last reading.
	 */
	if (head - from.head <= log->page_size)
		add_up_records(log, from.head, &absence);
	else
		absence.off_ns = saturating_sub(position->back_at_ns - from.back_at_ns,
						position->ran_ns - from.ran_ns);
	return absence;
}
