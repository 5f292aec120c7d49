#!/usr/bin/env bats

load ../harness
load library

# explains NAME CAUSE REMEDY: the last output has these under a list with that name.
explains() {
	awk -v RS= -v name="(^|[ \n])$1(,|\n)" '/Cause:/ && $0 ~ name' <<<"$output" >explanation
	grep "Cause: .*$2" explanation
	grep "Remedy: .*$3" explanation
}

@test "with no daemon it says so, and what to do" {
	run -1 --separate-stderr cyclestatctl status
	[[ -z $output && ${stderr:-} == *"not running"*"systemctl start cyclestatd"* ]]
}

@test "a socket that is denied is not taken for a daemon that is not running" {
	start_daemon
	chmod 0 "$CYCLESTAT_DIR/ipc/socket"
	run -1 as_nobody cyclestatctl status
	[[ $output == *"Permission denied"* && $output != *"not running"* ]]
	CYCLESTAT_REPORT=stderr run -0 as_nobody "$PROGRAMS/off_cpu_work" busy
	[[ $output == *"deny cyclestatd's socket"* && $output != *"not running"* ]]
}

@test "it takes only --check" {
	run -2 cyclestatctl status now
	[[ $output == *"'now'"* ]]
	run -2 cyclestatctl status --check now
	[[ $output == *"'now'"* ]]
	run -0 cyclestatctl status --help
}

@test "its default clock is the one that programs get" {
	start_daemon
	run -0 as_nobody cyclestatctl status
	grep -E '^ticks +(available|default) .*[0-9]ns .*Hz$' <<<"$output"
	as_nobody "$PROGRAMS/off_cpu_work" busy
	shows "stat(\"work\").clock == \"$(awk '$2 == "default" { print $1 }' <<<"$output")\""
}

@test "root's daemon has BPF and software events, and explains any clock that it lacks" {
	require_root
	start_daemon
	run -0 cyclestatctl status
	[[ $output == *"BPF tells waiting from sleeping"* && $output != *"only BPF"* ]]
	grep -A1 'cost a system call' <<<"$output" | grep page-faults
	grep -E '^cycles +default' <<<"$output" || explains cycles . .
}

@test "an unprivileged daemon says why it has no BPF" {
	start_daemon_as_nobody
	run -0 as_nobody cyclestatctl status
	explains BPF "may not load" "as root"
}

@test "it names lockdown for what that stops, and for nothing else" {
	require_root
	start_daemon_as_nobody
	run -0 unshare --mount sh -c 'mount -t tmpfs none /sys/kernel && mkdir /sys/kernel/security &&
		echo "none integrity [confidentiality]" >/sys/kernel/security/lockdown && cyclestatctl status'
	explains "uprobes for attach" lockdown integrity
	explains BPF "may not load" "as root"
}

@test "it shows what a clock adds to a context switch and to a new thread" {
	require_root
	start_daemon --bpf=no
	run -0 cyclestatctl status
	grep 'read cost  switch cost  thread cost' <<<"$output"
	grep -E '^cputicks .* (timer|CLOCK_MONOTONIC)( +[0-9.]+[num]s){3} ' <<<"$output"
}

@test "--check passes every available clock, for any user and whatever their settings" {
	start_daemon
	CYCLESTAT=off CYCLESTAT_CLOCK=ticks run -0 as_nobody cyclestatctl status --check
	[[ $output == *"on Linux $(uname -r)"*"Every available clock passed." ]]
	awk '$2 ~ /^(default|available|on)/ && /[0-9]ns/ { print $1 }' <<<"$output" >clocks
	[[ -s clocks ]]
	while read -r clock; do
		grep -E "^$clock +on every CPU .* 0  ok" <<<"$output" >row
		(($(awk '{ print $(NF - 3) - $(NF - 2) }' row) == $(nproc)))
		grep -E "^$clock +from new threads .* 16 +[0-9]+ +0  ok" <<<"$output"
	done <clocks
}

@test "--check fails when the library reads its clocks wrongly" {
	start_daemon
	cp "$(command -v cyclestatctl)" .
	cp "$PROGRAMS/faulty_check" cyclestat-check
	run -1 ./cyclestatctl status --check
	grep -A1 -E '^ticks +across sleep .* FAILED' <<<"$output" | grep 'read [0-9]* ns, where'
	[[ $output == *"The check FAILED"* ]]
}

@test "--check fails when only some CPUs drop their samples" {
	taskset -c 0 true && taskset -c 1 true || skip "no hardware: CPUs 0 and 1"
	start_daemon
	touch backwards-on-odd-cpus
	run -1 taskset -c 0,1 "$PROGRAMS/faulty_check" ticks
	grep -A1 -E '^ticks +on every CPU .* FAILED' <<<"$output" | grep 'began on CPU 1 was dropped'
}

@test "--check reports a test that crashes" {
	start_daemon
	cp "$(command -v cyclestatctl)" .
	printf '#!/bin/sh\nulimit -c 0; kill -ILL $$\n' | install /dev/stdin cyclestat-check
	run -1 ./cyclestatctl status --check
	grep '^ticks  *FAILED.*Illegal instruction' <<<"$output"
}

@test "it names what the settings decide" {
	start_daemon --bpf=no --clock=ticks --counter-group=root
	run -0 as_nobody cyclestatctl status
	grep -E '^ticks +default, as set' <<<"$output"
	explains BPF settings "bpf = yes"
	((EUID != 0)) || explains cputicks group counter-group
}

# refused_with ERRNO CAUSE REMEDY
refused_with() {
	launch_daemon "$PROGRAMS/without_perf" "$1" cyclestatd --bpf=no
	run -0 cyclestatctl status
	explains cycles "$2" "$3"
	"$PROGRAMS/off_cpu_work" busy
	shows 'stat("work") | .clock == "ticks" and .count == 15 and .sleep_ns == null'
}

@test "ENOENT from perf_event_open is explained, and timing goes on" {
	refused_with ENOENT "no such counter" "virtual PMU"
}

@test "with BPF, cputicks needs no perf event" {
	require_root
	launch_daemon "$PROGRAMS/without_perf" EACCES cyclestatd
	"$PROGRAMS/off_cpu_work" sleepy
	shows 'stat("work") | .clock == "cputicks" and .sleep_ns > 0'
}

@test "EACCES from perf_event_open is explained, and timing goes on" {
	refused_with EACCES perf_event_paranoid "as root"
}

@test "EPERM from perf_event_open is explained, and timing goes on" {
	refused_with EPERM seccomp container
}
