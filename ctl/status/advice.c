#include "ctl/status/advice.h"

#include <errno.h>
#include <string.h>

#include "common/clock/counters.h"

#if defined(__x86_64__)
#define ALLOW_USER_ACCESS "write 1 to " PMU_DIRECTORY "/cpu*/rdpmc"
#else
#define ALLOW_USER_ACCESS "set kernel.perf_user_access=1 (Linux 5.17 or later)"
#endif

#define CHOOSE_BY_NAME "to pay that cost, set CYCLESTAT_CLOCK, or clock in the daemon's settings"
#define RUN_AS_SERVICE "run cyclestatd as root: `systemctl start cyclestatd`"

static struct advice advise_on_anything(struct support support)
{
	if (support.cause == CAUSE_RESTRICTED)
		return (struct advice){ cause_texts[CAUSE_RESTRICTED],
					"join the group that counter-group names in its settings" };
	return (struct advice){ support.error ? strerror(support.error) : cause_texts[CAUSE_FAILED],
				"restart cyclestatd, and check its limits on memory and files" };
}

static struct advice advise_on_refusal(struct support support)
{
	if (support.error == EACCES)
		return (struct advice){
			"kernel.perf_event_paranoid forbids it to cyclestatd (EACCES)",
			RUN_AS_SERVICE
		};
	return (struct advice){
		"a seccomp filter or a security module refuses perf_event_open (EPERM)",
		"allow cyclestatd that call; in a container, use the host's daemon instead",
	};
}

struct advice advise_on_counter(struct support support)
{
	switch (support.cause) {
	case CAUSE_NONE:
		return (struct advice){ 0 };
	case CAUSE_NO_PMU:
		if (support.error == ENOSYS)
			return (struct advice){ "the kernel offers no perf events (ENOSYS)",
						"use one that has CONFIG_PERF_EVENTS" };
		return (struct advice){
			cause_texts[CAUSE_NO_PMU],
			"in a virtual machine, turn on its virtual PMU (QEMU: -cpu host,pmu=on)",
		};
	case CAUSE_NOT_PERMITTED:
		return advise_on_refusal(support);
	case CAUSE_NO_USER_ACCESS:
		return (struct advice){ cause_texts[CAUSE_NO_USER_ACCESS],
					ALLOW_USER_ACCESS ", then restart cyclestatd" };
	case CAUSE_IMPLAUSIBLE:
		return (struct advice){
			cause_texts[CAUSE_IMPLAUSIBLE],
			"have the hypervisor or the firmware give this machine a real PMU, then "
			"restart cyclestatd",
		};
	case CAUSE_SLOW:
		return (struct advice){ cause_texts[CAUSE_SLOW], CHOOSE_BY_NAME };
	case CAUSE_SLOW_SWITCH:
		return (struct advice){
			"a hypervisor traps the counter's stop and start at each switch",
			CHOOSE_BY_NAME
		};
	case CAUSE_TAKEN:
		return (struct advice){
			cause_texts[CAUSE_TAKEN],
			"end the program that pins them; cyclestatd tries again by itself"
		};
	default:
		return advise_on_anything(support);
	}
}

struct advice advise_on_event(struct support support, bool has_pmu)
{
	if (has_pmu && support.cause == CAUSE_NO_PMU)
		return (struct advice){ "this CPU's PMU has no such event",
					"none, short of another CPU" };
	return advise_on_counter(support);
}

struct advice advise_on_bpf(struct support support)
{
	if (support.usable)
		return (struct advice){ 0 };
	if (support.cause == CAUSE_NONE)
		return (struct advice){ "the daemon's settings turn BPF off", "set bpf = yes" };
	if (support.error == EXDEV)
		return (struct advice){ "cyclestatd is inside a PID namespace",
					"run it on the host, and mount its ipc directory here" };
	if (support.cause == CAUSE_NOT_PERMITTED)
		return (struct advice){ "cyclestatd may not load BPF programs", RUN_AS_SERVICE };
	if (support.cause == CAUSE_NO_PMU)
		return (struct advice){ "the kernel does not take the BPF programs",
					"use Linux 5.15 or later, with CONFIG_BPF_EVENTS" };
	return advise_on_anything(support);
}

/* It withholds bpf_probe_read_kernel(), which attach's program needs and the daemon's do not. */
struct advice advise_on_lockdown(bool is_locked_down)
{
	if (!is_locked_down)
		return (struct advice){ 0 };
	return (struct advice){ "kernel lockdown keeps BPF from reading the kernel's memory",
				"boot with lockdown=integrity, not lockdown=confidentiality" };
}
