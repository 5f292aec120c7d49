#!/usr/bin/env bats
# Regions of known length, on cputicks. A hypervisor can only add time, so the bounds are on the
# least sample or the median.

load ../harness
load library

@test "1 ms of work and 20 ms asleep read about 1 ms, and 21 ms elapsed" {
	start_daemon_with_cputicks
	as_nobody "$PROGRAMS/library_timing" work_and_sleep
	shows 'stat("work") | .clock == "cputicks" and .count == 9' \
		'stat("work") | ms(.min) > 0.95 and ms(.p50) < 1.5' \
		'stat("elapsed") | .clock == "ticks" and ms(.min) > 20.9'
}

@test "the same holds under an unprivileged cyclestatctl run" {
	perf_is_open || skip_for_hardware "this kernel keeps perf from ordinary users"
	as_nobody cyclestatctl run --clock cputicks -o dump.json -- \
		"$PROGRAMS/library_timing" work_and_sleep
	holds 'stat("work") | .clock == "cputicks" and ms(.min) > 0.95 and ms(.p50) < 1.5'
}

@test "sharing a CPU moves the median of 10 ms of work by under 5%" {
	start_daemon_with_cputicks
	"$PROGRAMS/library_timing" shared_cpu
	shows 'stat("shared").p50 / stat("alone").p50 | within(0.95; 1.05)' \
		'stat("elapsed").sum > 1.2 * (stat("alone").sum + stat("shared").sum)'
}

@test "a short region is right after a long sleep, and after a long run" {
	start_daemon_with_cputicks
	"$PROGRAMS/library_timing" after_sleeping_and_running
	for name in "after a sleep" "after a run" "first switch after a run"; do
		shows "stat(\"$name\") | .count == 5 and (ms(.min) | within(0.19; 0.3))"
	done
}

@test "a region with more switches than the kernel's log holds is right too" {
	start_daemon_with_cputicks
	"$PROGRAMS/library_timing" many_switches
	shows 'stat("interrupted").switches >= 600' \
		'(stat("interrupted") | ms(.sum)) * 1e6 / stat("CPU time").sum | within(0.8; 1.5)' \
		'stat("interrupted").sum < 0.6 * stat("elapsed").sum'
}

@test "a thread keeps its clock when the daemon is killed" {
	local pid
	start_daemon_with_cputicks
	spawn "$PROGRAMS/library_timing" outlive_the_daemon
	pid=$!
	eventually test -e ready
	kill_daemon
	touch go
	eventually test -e finished
	start_daemon
	touch stop
	wait "$pid"
	comes_to_show 'stat("work") | .clock == "cputicks" and ms(.min) > 0.95 and ms(.p50) < 1.5'
}

@test "the cost of an empty region is known on each clock" {
	start_daemon_with_cputicks
	"$PROGRAMS/library_totals" regions 1000
	CYCLESTAT_CLOCK=ticks "$PROGRAMS/library_totals" regions 1000
	shows 'rows("region") | length == 2 and all(.overhead | type == "number")'
}

@test "a thread's clock never goes back" {
	start_daemon_with_cputicks
	"$PROGRAMS/library_timing" never_back
	shows 'stat("clock").clock == "cputicks"'
}

@test "self times add up through recursion, longjmp and a pause" {
	start_daemon_with_cputicks
	"$PROGRAMS/library_timing" nested
	shows '([stats | select(.name != "last") | .self // 0] | add) == stat("outer").sum' \
		'stat("outer") | ms(.self) > 14.5 and ms(.sum - .self) > 39.5' \
		'stat("recurse") | .count == 3 and .self == .max' \
		'all(stat("finished", "paused", "meanwhile"); .count == 1 and .self == .sum)' \
		'count("abandoned") == 0' 'drops == 0' \
		'(.entries[0].thread_time.cputicks - stat("outer").sum) * 1000 / stat("outer").hz > 9.5'
}

@test "a phase that is open at exit takes what its regions left" {
	start_daemon_with_cputicks
	"$PROGRAMS/library_timing" phase_open_at_exit
	shows 'stat("phase") | .count == 1 and (ms(.sum) | within(9.5; 19.5))'
}
