/* An LTTng event for each end of a region. LTTng includes this several times. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER bench
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "tests/bench/tracepoint.h"

#if !defined(BENCH_TRACEPOINT_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define BENCH_TRACEPOINT_H

#include <lttng/tracepoint.h>

LTTNG_UST_TRACEPOINT_EVENT(bench, edge, LTTNG_UST_TP_ARGS(int, is_end),
			   LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(int, is_end, is_end)))

#endif

#include <lttng/tracepoint-event.h>
