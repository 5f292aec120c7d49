/*
 * Measures the probes' cost on decoys: empty functions of the tool's own. A decoy's sample holds
 * the end of the entry probe and the start of the exit probe, which add up to one entry probe.
 */
#include <unistd.h>

#include "common/base/saturate.h"
#include "ctl/attach/assembly.h"
#include "ctl/attach/complain.h"
#include "ctl/attach/meter.h"

#define ROUNDS 41

#define DECOY(name, body)                                                                        \
	ASM_FUNCTION(name, body "\n.hidden " name ", " name "_exit\n.globl " name "_exit\n" name \
				"_exit:" RETURN)

#if defined(__x86_64__)
const struct isa *const native_isa = &isa_x86_64;
#define EMULATED "push %rax; pop %rax"
#define STEPPED "xor %eax, %eax"
#define RETURN "ret"
#elif defined(__aarch64__)
const struct isa *const native_isa = &isa_arm64;
#define EMULATED "adr x0, ."
#define STEPPED "mov x0, 0"
#define RETURN "ret"
#elif defined(__arm__)
const struct isa *const native_isa = &isa_arm;
#define EMULATED "b .+4"
#define STEPPED "mov r0, #0"
#define RETURN "bx lr"
#else
const struct isa *const native_isa = NULL; /* so the decoys are never called */
#define EMULATED
#define STEPPED
#define RETURN
#endif

DECOY("emulated_decoy", EMULATED);
DECOY("stepped_decoy", STEPPED);
DECOY("unused_decoy", STEPPED);

void emulated_decoy(void), stepped_decoy(void);
extern const char emulated_decoy_exit[], stepped_decoy_exit[];

/* Indexed as hit_cost[] is, by whether the entry is single-stepped. */
static const struct decoy {
	void (*call)(void);
	const char *exit;
} decoys[DECOY_COUNT] = { { emulated_decoy, emulated_decoy_exit },
			  { stepped_decoy, stepped_decoy_exit } };

static bool probe_decoys(struct meter *meter)
{
	struct probe probes[2 * DECOY_COUNT];

	for (uint32_t i = 0; i < ARRAY_SIZE(probes); i++) {
		const struct decoy *decoy = &decoys[i / 2];
		bool is_exit = i % 2;

		probes[i] = (struct probe){
			.location = meter_locate(meter, is_exit ? (uintptr_t)decoy->exit
								: (uintptr_t)decoy->call),
			.site.roles = is_exit ? SITE_RETURN : SITE_ENTRY,
			.site.function = (uint32_t)meter->plan->function_count + i / 2,
			.site.entry = ANY_SITE,
			.site.stacked = native_isa->pushed_by_call,
			.cookie = (uint32_t)meter->plan->probe_count + i,
		};
		meter->sites[probes[i].cookie] = probes[i].site;
	}
	return uprobes_place(&meter->uprobes, getpid(), probes, ARRAY_SIZE(probes));
}

static uint64_t least_call_ns(const struct decoy *decoy)
{
	uint64_t least = UINT64_MAX;

	for (int round = 0; round < ROUNDS; round++) {
		uint64_t began_ns = clock_ns(CLOCK_MONOTONIC);

		decoy->call();
		least = min_u64(least, clock_ns(CLOCK_MONOTONIC) - began_ns);
	}
	return least;
}

/* The decoys' probes stay until the others go, since removing any is slow. */
bool meter_calibrate(struct meter *meter)
{
	if (!probe_decoys(meter))
		return false;
	meter->bpf->bss->enabled = true;
	for (int i = 0; i < DECOY_COUNT; i++)
		meter->budget.call_ns[i] = least_call_ns(&decoys[i]);
	meter->bpf->bss->enabled = false;

	for (uint32_t i = 0; i < DECOY_COUNT; i++) {
		struct histogram histogram = { 0 };

		meter_read_function(meter, (uint32_t)meter->plan->function_count + i, &histogram,
				    &(struct totals){ 0 });
		if (!histogram.count) {
			complain("a trial probe gave no reading on %s%s",
				 clock_names[meter->clock.id],
				 meter->clock.hz ? ""
						 : "; is the counter taken? Try --clock cputicks");
			return false;
		}
		meter->bpf->bss->hit_cost[i] = histogram_quantile(&histogram, 1, 2);
		histogram_clear(&histogram);
	}
	return true;
}
