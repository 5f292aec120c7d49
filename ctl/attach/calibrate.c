/*
 * Measures the probes' cost on the tool itself. Between the stamps of an empty function lie the
 * end of one probe and the start of the next: in all, one probe of its entry's kind.
 */
#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include "ctl/attach/complain.h"
#include "ctl/attach/meter.h"

#define ROUNDS 101

#define LABEL(name) ".globl " name "\n.hidden " name "\n" name ":\n"
#define DECOY(name, body, return_instruction)                                                     \
	__asm__(".pushsection .text\n.balign 16\n" MODE ".type " name ", %function\n" LABEL(name) \
			body "\n" LABEL(name "_exit") return_instruction "\n" OWN_MODE            \
									 ".popsection")

#if defined(__thumb__)
#define MODE ".arm\n"
#define OWN_MODE ".thumb\n"
#else
#define MODE
#define OWN_MODE
#endif

#if defined(__x86_64__)
const struct isa *const native_isa = &isa_x86_64;
DECOY("emulated_decoy", "push %rax\npop %rax", "ret");
DECOY("stepped_decoy", "xor %eax, %eax", "ret");
#elif defined(__aarch64__)
const struct isa *const native_isa = &isa_arm64;
DECOY("emulated_decoy", "adr x0, .", "ret");
DECOY("stepped_decoy", "mov x0, 0", "ret");
#elif defined(__arm__)
const struct isa *const native_isa = &isa_arm;
DECOY("emulated_decoy", "b .+4", "bx lr");
DECOY("stepped_decoy", "mov r0, #0", "bx lr");
#else
const struct isa *const native_isa = NULL;
DECOY("emulated_decoy", "", ""); /* never called: every function is refused before that */
DECOY("stepped_decoy", "", "");
#endif

void emulated_decoy(void), stepped_decoy(void);
extern const char emulated_decoy_exit[], stepped_decoy_exit[];

/* In the order of a site's `stepped`. */
static const struct decoy {
	void (*call)(void);
	const char *exit;
} decoys[DECOY_COUNT] = { { emulated_decoy, emulated_decoy_exit },
			  { stepped_decoy, stepped_decoy_exit } };

static int note_first_bias(struct dl_phdr_info *object, size_t size, void *bias)
{
	(void)size;
	*(uint64_t *)bias = object->dlpi_addr;
	return 1;
}

static bool probe_decoys(struct meter *meter)
{
	static const char path[] = "/proc/self/exe";
	struct module *self = module_open(open(path, O_RDONLY | O_CLOEXEC), path, -1);
	struct probe probes[2 * DECOY_COUNT];

	if (!self) {
		complain("cannot read %s", path);
		return false;
	}
	dl_iterate_phdr(note_first_bias, &self->bias);
	for (uint16_t i = 0; i < DECOY_COUNT; i++) {
		struct site site = { .roles = SITE_ENTRY,
				     .entry = ANY_SITE,
				     .function = (uint32_t)meter->plan->function_count + i,
				     .stacked = native_isa->pushed_by_call };

		probes[2 * i] =
			(struct probe){ { self, (uintptr_t)decoys[i].call - self->bias }, site };
		site.roles = SITE_RETURN;
		probes[2 * i + 1] =
			(struct probe){ { self, (uintptr_t)decoys[i].exit - self->bias }, site };
	}

	bool placed = meter_place(meter, getpid(), probes, ARRAY_SIZE(probes),
				  (uint32_t)meter->plan->probe_count);

	module_free(self);
	return placed;
}

/* The decoys' probes stay until the others go, since removing any is slow. */
bool meter_calibrate(struct meter *meter)
{
	if (!probe_decoys(meter))
		return false;
	meter->bpf->bss->enabled = true;
	for (int round = 0; round < DECOY_COUNT * ROUNDS; round++)
		decoys[round / ROUNDS].call();
	meter->bpf->bss->enabled = false;

	for (uint32_t i = 0; i < DECOY_COUNT; i++) {
		struct histogram histogram = { 0 };

		meter_read_histogram(meter, (uint32_t)meter->plan->function_count + i, &histogram);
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
