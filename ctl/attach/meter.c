#include "ctl/attach/meter.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ctl/attach/complain.h"
#include "ctl/attach/memory.h"

#define QUICKLY_REMOVED_MAX 50

static int print_warning(enum libbpf_print_level level, const char *format, va_list arguments)
{
	return level == LIBBPF_WARN ? vfprintf(stderr, format, arguments) : 0;
}

static struct attach_settings settings_for(const struct probe_clock *clock,
					   const struct target_process *process)
{
	struct stat pidns = { 0 };

	fstatat(process->proc_fd, "ns/pid", &pidns, 0);
	return (struct attach_settings){
		.pidns_device = pidns.st_dev,
		.pidns_inode = pidns.st_ino,
		.tick_scale = ((clock->hz << TICK_SCALE_BITS) + NS_PER_SECOND / 2) / NS_PER_SECOND,
		.reads_pmu = clock_counts_cycles(clock->id),
		.counts_off_cpu = clock->id == CLK_TICKS,
	};
}

static size_t site_count(const struct meter *meter)
{
	return meter->plan->probe_count + (size_t)2 * DECOY_COUNT;
}

static bool load(struct meter *meter, const struct target_process *process)
{
	uint32_t functions = (uint32_t)meter->plan->function_count + DECOY_COUNT;
	struct attach_bpf *bpf = meter->bpf = attach_bpf__open();

	if (!bpf)
		return false;
	bpf->rodata->settings = settings_for(&meter->clock, process);
	bpf_map__set_max_entries(bpf->maps.sites, (uint32_t)site_count(meter));
	bpf_map__set_max_entries(bpf->maps.totals, functions);
	bpf_map__set_max_entries(bpf->maps.bins, functions);
	if (meter->uprobes.in_bulk) {
		bpf_program__set_expected_attach_type(bpf->progs.on_probe, UPROBE_MULTI);
		/* Kernels this recent can allocate safely from any probe. */
		bpf_map__set_map_flags(bpf->maps.calls, BPF_F_NO_PREALLOC);
		bpf_map__set_map_flags(bpf->maps.paths, BPF_F_NO_PREALLOC);
		bpf_map__set_map_flags(bpf->maps.threads, BPF_F_NO_PREALLOC);
	}
	if (attach_bpf__load(bpf) || attach_bpf__attach(bpf))
		return false;
	meter->uprobes.program_fd = bpf_program__fd(bpf->progs.on_probe);
	for (uint32_t cpu = 0; cpu < meter->clock.cpu_count; cpu++)
		if (meter->clock.counters[cpu] >= 0 &&
		    bpf_map_update_elem(bpf_map__fd(bpf->maps.counters), &cpu,
					&meter->clock.counters[cpu], BPF_ANY))
			return false;
	return true;
}

static bool describe_sites(struct meter *meter)
{
	void *sites = mmap(NULL, site_count(meter) * sizeof(struct site), PROT_READ | PROT_WRITE,
			   MAP_SHARED, bpf_map__fd(meter->bpf->maps.sites), 0);

	if (sites == MAP_FAILED)
		return false;
	meter->sites = sites;
	for (size_t i = 0; i < meter->plan->probe_count; i++)
		meter->sites[i] = meter->plan->probes[i].site;
	meter->budget = (struct probe_budget){
		.plan = meter->plan,
		.sites = sites,
		.calls_seen = must(calloc(site_count(meter), sizeof(uint64_t))),
	};
	meter->bpf->bss->generation = meter->generation = 1;
	return true;
}

static bool is_native(const struct plan *plan)
{
	for (size_t i = 0; i < plan->function_count; i++) {
		if (plan->functions[i].module->isa != native_isa) {
			complain("%s is not built for the same machine and word size as this tool",
				 plan->functions[i].module->path);
			return false;
		}
	}
	return true;
}

static int note_first_bias(struct dl_phdr_info *object, size_t size, void *bias)
{
	(void)size;
	*(uint64_t *)bias = object->dlpi_addr;
	return 1;
}

bool meter_open(struct meter *meter)
{
	static const char path[] = "/proc/self/exe";

	libbpf_set_print(print_warning);
	probe_clock_prepare(&meter->clock);
	if (!native_isa) {
		complain("attach supports only x86-64, arm64 and 32-bit ARM");
		return false;
	}
	meter->self = module_open(open(path, O_RDONLY | O_CLOEXEC), path, -1);
	if (!meter->self) {
		complain("cannot read %s; is /proc mounted?", path);
		return false;
	}
	dl_iterate_phdr(note_first_bias, &meter->self->bias);
	uprobes_prepare(&meter->uprobes, meter_locate(meter, (uintptr_t)unused_decoy));
	return true;
}

bool meter_start(struct meter *meter, const struct target_process *process, const struct plan *plan,
		 enum clock_id clock)
{
	meter->plan = plan;
	raise_descriptor_limit();
	if (!is_native(plan) || !probe_clock_open(&meter->clock, clock))
		return false;
	if (site_count(meter) >> SITE_INDEX_BITS) {
		complain("these functions need too many probes");
		return false;
	}
	/* A bulk link finds a process's memory through its main thread. */
	meter->uprobes.in_bulk &= process->task == process->pid;
	if (!load(meter, process) || !describe_sites(meter)) {
		complain("cannot load the BPF programs: %m");
		explain("They need Linux 5.15, CONFIG_BPF_EVENTS, and root with all its "
			"capabilities.");
		return false;
	}
	family_add(&meter->family, process->pid, process->task);
	if (!meter_calibrate(meter))
		return false;
	/* A child may end meanwhile, which is no failure. */
	if (!meter_follow_forks(meter) && meter->family.count == 1)
		return false;
	meter->bpf->bss->enabled = true;
	return true;
}

static bool is_same_link(const struct uprobe_link *link, const void *fd)
{
	return link->fd == *(const int *)fd;
}

/* Removing one probe waits for every running BPF program, which is all that the report needs. */
void meter_stop(struct meter *meter)
{
	struct uprobes *uprobes = &meter->uprobes;

	meter->bpf->bss->enabled = false;
	if (uprobes->in_bulk)
		uprobes_remove(uprobes);
	else
		uprobes_remove_if(uprobes, is_same_link, &(int){ uprobes->links->fd });
	meter->has_stopped = true;
}

void meter_close(struct meter *meter)
{
	fflush(stdout); /* the report must not wait for the probes' removal */
	if (meter->uprobes.link_count > QUICKLY_REMOVED_MAX)
		complain("removing %zu probes, which this kernel does one at a time",
			 meter->uprobes.link_count);
	uprobes_remove(&meter->uprobes);
	if (meter->sites)
		munmap((void *)meter->sites, site_count(meter) * sizeof(struct site));
	free(meter->budget.calls_seen);
	family_clear(&meter->family);
	attach_bpf__destroy(meter->bpf);
	probe_clock_close(&meter->clock);
	if (meter->self)
		module_free(meter->self);
	*meter = (struct meter){ 0 };
}
