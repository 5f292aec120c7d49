#include "tests/bench/loops.h"

#include <cyclestat.h>
#include <unistd.h>

#ifdef WITH_HDR
#include <hdr/hdr_histogram.h>
#endif

#define CHOICE (inputs.choices[i % SCRIPT_LENGTH])
#define VALUE (inputs.values[i % SCRIPT_LENGTH])

static __thread uint64_t plain_counter __attribute__((tls_model("initial-exec")));

__attribute__((noinline)) void count_by_call(void)
{
	plain_counter++;
}

/* `own` is a histogram that no other thread writes to. */
#define LOOP_WITH_HISTOGRAM(name, ...)                                                   \
	void name(long times)                                                            \
	{                                                                                \
		struct hdr_histogram *own = inputs.own_histograms[gettid() != getpid()]; \
                                                                                         \
		for (long i = 0; i < times; i++) {                                       \
			__VA_ARGS__;                                                     \
		}                                                                        \
	}

/* clang-format off */
LOOP(stamp, KEEP(timer_read()))
LOOP(stamps, BETWEEN_STAMPS(); KEEP(value))
LOOP(scope, CYCLESTAT_SCOPE("empty"))
LOOP(span, struct cyclestat_span region = cyclestat_begin(inputs.stats[0]); cyclestat_end(&region))
LOOP(now_and_record, uint64_t start = cyclestat_now();
	cyclestat_record(inputs.stats[1], cyclestat_now() - start))
LOOP(lap, cyclestat_lap(i + 1 < times ? inputs.stats[8 + i % 8] : NULL))
LOOP(record, cyclestat_record(inputs.stats[2], VALUE))
LOOP(count, cyclestat_count(inputs.counter, 1))
LOOP(plain_count, (*(volatile uint64_t *)&plain_counter)++)
LOOP(called_count, inputs.count_by_call())

LOOP(work, some_work((uint32_t)i))
LOOP(stamps_work, BETWEEN_STAMPS(some_work((uint32_t)i)); KEEP(value))
LOOP(scope_work, CYCLESTAT_SCOPE("work"); some_work((uint32_t)i))

LOOP(span_work, struct cyclestat_span region = cyclestat_begin(inputs.stats[3]);
	some_work((uint32_t)i); cyclestat_end(&region))

LOOP(many_spans, struct cyclestat_span region = cyclestat_begin(inputs.stats[CHOICE]);
	cyclestat_end(&region))

#ifdef WITH_HDR
LOOP_WITH_HISTOGRAM(hdr, BETWEEN_STAMPS(); hdr_record_value(own, (int64_t)value))
LOOP(hdr_atomic, BETWEEN_STAMPS(); hdr_record_value_atomic(inputs.histograms[1], (int64_t)value))
LOOP_WITH_HISTOGRAM(hdr_work, BETWEEN_STAMPS(some_work((uint32_t)i));
	hdr_record_value(own, (int64_t)value))
LOOP(hdr_atomic_work, BETWEEN_STAMPS(some_work((uint32_t)i));
	hdr_record_value_atomic(inputs.histograms[3], (int64_t)value))
LOOP(hdr_record_atomic, hdr_record_value_atomic(inputs.histograms[4], (int64_t)VALUE))
LOOP(many_hdr, BETWEEN_STAMPS(); hdr_record_value(inputs.histograms[CHOICE], (int64_t)value))
#endif
/* clang-format on */
