#!/usr/bin/env bats
# Waiting and sleeping, from the scheduler through the library to the report.

load ../harness
load library

setup() {
	export CYCLESTAT_CLOCK=cputicks
}

# Of 15 regions. The program's own readings of schedstat are in the file kernel_wait.
# The odd sleep whose wake-up the kernel does not trace is in off_ns alone.
split_is_right() {
	local sleep_ms=$1 inside around
	read -r inside around <kernel_wait
	dump --by program
	holds 'count("work") == 15 and count("work elapsed") == 15' \
		"[stat(\"work\", \"work elapsed\") | (.off_ns - .wait_ns) / 15e6 |
			within($sleep_ms * 0.9; $sleep_ms * 1.5 + 0.3)] | all" \
		"[stat(\"work\", \"work elapsed\").sleep_ns / 15e6 >= $sleep_ms * 0.75] | all" \
		"[stat(\"work\", \"work elapsed\").wait_ns |
			within(0.95 * $inside - 8e6; 1.05 * $around + 8e6)] | all" \
		'((stat("work") | ms(.sum)) + stat("work elapsed").off_ns / 1e6) /
			(stat("work elapsed") | ms(.sum)) | within(0.98; 1.02)'
}

# Prints the first CPU that this shell may use.
some_cpu() {
	awk -F '[\t,-]' '/^Cpus_allowed_list/ { print $2 }' /proc/self/status
}

@test "1 ms of work and 20 ms asleep show 20 ms asleep, in the table too" {
	require_root
	start_daemon
	as_nobody "$PROGRAMS/off_cpu_work" sleepy >kernel_wait
	split_is_right 20
	holds 'stat("work") | .switches >= 15 and (.slowest | .off_ns - .wait_ns > 19e6)'
	cyclestatctl dump --details | grep -A2 '^off the CPU .* asleep' | grep -E '^work .* [0-9.]+ms$'
}

@test "so does a region that begins before the daemon has answered" {
	require_root
	start_daemon
	kill -STOP "$DAEMON_PID"
	"$PROGRAMS/off_cpu_work" first_region
	kill -CONT "$DAEMON_PID"
	shows 'stat("first") | .switches >= 1 and .sleep_ns >= 49e6 and (ms(.sum) | within(0.9; 5))'
}

@test "sharing a CPU shows as waiting, as schedstat has it" {
	require_root
	start_daemon
	spawn taskset -c "$(some_cpu)" sh -c 'while :; do :; done'
	as_nobody taskset -c "$(some_cpu)" "$PROGRAMS/off_cpu_work" busy >kernel_wait
	split_is_right 0
	holds 'stat("work").wait_ns > 30e6'
}

@test "the split is kept on ticks" {
	require_root
	start_daemon
	CYCLESTAT_CLOCK=ticks "$PROGRAMS/off_cpu_work" sleepy
	shows 'stat("work") | .clock == "ticks" and .sleep_ns >= 15 * 15e6 and
		((.off_ns - .wait_ns) / 15e6 | within(18; 30))'
}

@test "a late thread in a PID namespace is followed" {
	require_root
	start_daemon
	unshare --pid --fork --mount-proc "${AS_NOBODY[@]}" "$PROGRAMS/off_cpu_work" late_thread \
		>kernel_wait
	split_is_right 20
}

@test "a thread is followed again after the daemon is killed and restarted" {
	require_root
	start_daemon
	spawn "$PROGRAMS/off_cpu_work" sleepy_when_told >kernel_wait
	local program=$!
	eventually test -e started
	kill_daemon
	start_daemon
	touch restarted
	comes_to_show 'stat("meanwhile").sleep_ns > 0'
	touch go
	wait "$program"
	split_is_right 20
}

@test "without BPF, time off the CPU is known but its split is not" {
	perf_is_open || require_root
	start_daemon --bpf=no
	"$PROGRAMS/off_cpu_work" sleepy
	shows 'stat("work") | .switches >= 15 and .off_ns >= 15 * 19e6' \
		'stat("work") | .sleep_ns == null and .wait_ns == null'
}
