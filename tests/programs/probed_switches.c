/*
 * Feeds attach's scheduler programs events that no program can cause at will, and prints how they
 * count a thread's time off the CPU. Each argument is an event: preempt, block, wake or resume.
 */
#include <bpf/bpf.h>
#include <err.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "bpf/attach.h"

/* It needs the types from bpf/attach.h. */
#include "bpf/attach.skel.h"

static const __u64 task = 8, other_task = 16;

static void fire(const struct bpf_program *program, __u64 first, __u64 second, __u64 third)
{
	__u64 arguments[] = { first, second, third };
	LIBBPF_OPTS(bpf_test_run_opts, options, .ctx_in = arguments,
		    .ctx_size_in = sizeof(arguments));

	if (bpf_prog_test_run_opts(bpf_program__fd(program), &options))
		err(1, "cannot run %s", bpf_program__name(program));
}

static void feed(const struct attach_bpf *bpf, const char *event)
{
	if (!strcmp(event, "wake"))
		fire(bpf->progs.on_wakeup, task, 0, 0);
	else if (!strcmp(event, "resume"))
		fire(bpf->progs.on_switch, false, other_task, task);
	else
		fire(bpf->progs.on_switch, !strcmp(event, "preempt"), task, other_task);
	usleep(100); /* so that no two events have the same time */
}

int main(int argc, char **argv)
{
	struct attach_bpf *bpf = attach_bpf__open();
	struct attach_thread thread = { 0 };

	if (!bpf)
		err(1, "cannot open the programs");
	bpf_program__set_autoload(bpf->progs.on_probe, false);
	bpf_map__set_max_entries(bpf->maps.sites, 1);
	bpf_map__set_max_entries(bpf->maps.totals, 1);
	bpf_map__set_max_entries(bpf->maps.bins, 1);
	if (attach_bpf__load(bpf) ||
	    bpf_map_update_elem(bpf_map__fd(bpf->maps.threads), &task, &thread, BPF_ANY))
		err(1, "cannot load the programs");
	for (int i = 1; i < argc; i++)
		feed(bpf, argv[i]);
	bpf_map_lookup_elem(bpf_map__fd(bpf->maps.threads), &task, &thread);
	printf("switches %llu, missed %llu%s%s\n", thread.off.switches, bpf->bss->missed_returns,
	       thread.off.off_ns > thread.off.wait_ns ? ", slept" : "",
	       thread.off.wait_ns ? ", waited" : "");
	attach_bpf__destroy(bpf);
	return 0;
}
