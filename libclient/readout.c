#include "libclient/readout.h"

#include <errno.h>

#include "libclient/arena.h"
#include "libclient/link.h"
#include "libclient/process.h"
#include "libclient/settings.h"
#include "libclient/thread.h"

static struct clock_facts known_facts(void)
{
	struct clock_facts facts = link_clock_facts();

	if (settings.timer_is_usable && (!facts.timer_hz || facts.timer_hz == NS_PER_SECOND))
		facts.timer_hz = timer_hz_since(process->start);
	return facts;
}

int readout(const struct cyclestat *stat, struct entry *entry)
{
	if (!process_prepare())
		return -ENOMEM;

	struct clock_facts facts = known_facts();
	uint32_t record = stat ? stat_record(stat) : 0;
	int error;

	if (stat && !record)
		return -ENOMEM;
	do { /* another thread may make the segment outgrow the view, or outrun the reader */
		entry_clear(entry);
		error = stat ? segment_read_stat(arena_view(), &facts, record, entry)
			     : segment_read(arena_view(), &facts, entry);
	} while (error == -ERANGE || error == -EAGAIN);
	return error;
}

struct row *readout_best_row(const struct entry *entry)
{
	struct row *best = entry->rows;

	for (size_t i = 0; i < entry->row_count; i++) {
		struct row *row = &entry->rows[i];

		if (row->histogram.count && row->clock == current_thread->clocks.clock)
			return row;
		if (row->histogram.count > best->histogram.count)
			best = row;
	}
	return best;
}

struct printing printing_begin(void)
{
	struct printing printing = { .saved_errno = errno };

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &printing.cancel_state);
	return printing;
}

void printing_end(struct printing printing)
{
	pthread_setcancelstate(printing.cancel_state, NULL);
	errno = printing.saved_errno;
}
