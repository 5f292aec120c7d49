#include "libclient/switch_log.h"

struct switch_record {
	struct perf_event_header header;
	uint64_t time_ns;
};

/* How far the records and the task clock may disagree on where one absence begins and ends. */
#define SWITCH_COST_MAX_NS 2000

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
	uint32_t head = *switch_log_word(log);

	if (!head)
		return (struct log_position){ 0, log->mapped_at_ns, log->page->time_running };
	return (struct log_position){ head, time_of_return_before(log, head),
				      (uint64_t)log->page->offset };
}

static uint64_t add_up_records(const struct switch_log *log, uint32_t from, uint64_t switches)
{
	uint64_t off_ns = 0;

	for (; switches; switches--, from += PAIR_SIZE)
		off_ns += saturating_sub(time_of_return_before(log, from + PAIR_SIZE),
					 record_at(log, from)->time_ns);
	return off_ns;
}

bool switch_log_read(const struct switch_log *log, struct log_position *position,
		     struct off_cpu *off_cpu)
{
	struct log_position from = *position;

	*position = switch_log_start(log);

	uint32_t logged = position->head - from.head;

	off_cpu->switches = logged / PAIR_SIZE;
	if (!off_cpu->switches)
		return !logged;
	/*
	 * The task clock works however often the ring has wrapped, so it judges short regions and
	 * long ones alike. But it drifts from the records' clock, which therefore bound it.
	 */
	off_cpu->off_ns = saturating_sub(position->back_at_ns - from.back_at_ns,
					 position->ran_ns - from.ran_ns);
	if (logged <= log->page_size) {
		uint64_t recorded_ns = add_up_records(log, from.head, off_cpu->switches);
		uint64_t margin_ns = from.head ? off_cpu->switches * SWITCH_COST_MAX_NS : 0;

		off_cpu->off_ns =
			min_u64(max_u64(off_cpu->off_ns, saturating_sub(recorded_ns, margin_ns)),
				recorded_ns + margin_ns);
	}
	return logged % PAIR_SIZE == 0;
}
