#include "tests/bench/peers.h"

#include <stdlib.h>

#ifdef WITH_MMV
#include <pcp/pmapi.h>
/* It needs the one above. */
#include <pcp/mmv_stats.h>
#endif
#ifdef WITH_ORC
#include <orc-test/orcprofile.h>
#endif
#ifdef WITH_PAPI
#include <papi.h>
#endif
#ifdef WITH_LTTNG
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "tests/bench/tracepoint.h"
#endif

/* What projects write by hand: no thread safety, and one linear histogram. */
static volatile struct {
	uint64_t bins[101], count, total, min, max;
} by_hand = { .min = UINT64_MAX };

static void static_counters(long times)
{
	for (long i = 0; i < times; i++) {
		BETWEEN_STAMPS();
		by_hand.bins[value / 10 < 100 ? value / 10 : 100]++;
		by_hand.count++;
		by_hand.total += value;
		if (value < by_hand.min)
			by_hand.min = value;
		if (value > by_hand.max)
			by_hand.max = value;
	}
}

#ifdef WITH_ORC
static OrcProfile profile;

static LOOP(orc, orc_profile_start(&profile); orc_profile_stop(&profile))
#endif

#ifdef WITH_MMV
	static void *mmv_map;
static pmAtomValue *mmv_value;

static LOOP(mmv, mmv_stats_interval_end(mmv_map, mmv_stats_interval_start(mmv_map, mmv_value,
									  "region", NULL)))

	static bool set_up_mmv(void)
{
	mmv_registry_t *registry = mmv_stats_registry("bench", 1, MMV_FLAG_PROCESS);
	pmUnits microseconds = MMV_UNITS(0, 1, 0, 0, PM_TIME_USEC, 0);

	/* Only the script gives it a directory of its own. */
	if (!getenv("PCP_TMP_DIR") || !registry)
		return false;
	mmv_stats_add_metric(registry, "region", 1, MMV_TYPE_ELAPSED, MMV_SEM_COUNTER, microseconds,
			     0, "", "");
	mmv_map = mmv_stats_start(registry);
	mmv_value = mmv_map ? mmv_lookup_value_desc(mmv_map, "region", NULL) : NULL;
	return mmv_value;
}
#endif

#ifdef WITH_PAPI
static LOOP(papi, long long start = PAPI_get_virt_cyc(); KEEP(PAPI_get_virt_cyc() - start))
#endif

#ifdef WITH_LTTNG
	static LOOP(lttng, lttng_ust_tracepoint(bench, edge, 0);
		    lttng_ust_tracepoint(bench, edge, 1))
#endif

		struct peers peers_set_up(void)
{
	struct peers peers = { .static_counters = static_counters };

#ifdef WITH_ORC
	orc_profile_init(&profile);
	peers.orc = orc;
#endif
#ifdef WITH_MMV
	peers.mmv = set_up_mmv() ? mmv : NULL;
#endif
#ifdef WITH_PAPI
	peers.papi = PAPI_library_init(PAPI_VER_CURRENT) == PAPI_VER_CURRENT ? papi : NULL;
#endif
#ifdef WITH_LTTNG
	/* With no session recording it, a tracepoint does nothing. */
	peers.lttng = lttng_ust_tracepoint_enabled(bench, edge) ? lttng : NULL;
#endif
	return peers;
}
