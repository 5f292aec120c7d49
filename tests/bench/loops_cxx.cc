#include <cyclestat.h>

#include "tests/bench/loops.h"

#ifdef WITH_HDR
#include <hdr/hdr_histogram.h>
#endif
#ifdef WITH_PROMETHEUS_CPP
#include <prometheus/histogram.h>
#endif

LOOP(cxx_scope, CYCLESTAT_FUNCTION())

#ifdef WITH_HDR
namespace
{
struct hdr_timer {
	uint64_t start = timer_read();

	~hdr_timer()
	{
		hdr_record_value(inputs.histograms[5], static_cast<int64_t>(timer_read() - start));
	}
};
} // namespace

LOOP(cxx_hdr, hdr_timer timer)
#endif

#ifdef WITH_PROMETHEUS_CPP
void prometheus_cpp(long times)
{
	static prometheus::Histogram histogram({ 16, 32, 64, 128, 256, 512, 1024, 4096, 65536 });

	for (long i = 0; i < times; i++) {
		BETWEEN_STAMPS();
		histogram.Observe(static_cast<double>(value));
	}
}
#endif
