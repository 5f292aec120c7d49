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

@test "it takes no arguments" {
	run -2 cyclestatctl status now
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

@test "it names what the settings decide" {
	start_daemon --bpf=no --clock=ticks --counter-group=root
	run -0 as_nobody cyclestatctl status
	grep -E '^ticks +default, as set' <<<"$output"
	explains BPF settings "bpf = yes"
	((EUID != 0)) || explains cputicks group counter-group
}

# refused_with ERRNO CAUSE REMEDY
refused_with() {
	launch_daemon "$PROGRAMS/without_perf" "$1" cyclestatd
	run -0 cyclestatctl status
	explains cycles "$2" "$3"
	"$PROGRAMS/off_cpu_work" busy
	shows 'stat("work") | .clock == "ticks" and .count == 15 and .sleep_ns == null'
}

@test "ENOENT from perf_event_open is explained, and timing goes on" {
	refused_with ENOENT "no such counter" "virtual PMU"
}

@test "EACCES from perf_event_open is explained, and timing goes on" {
	refused_with EACCES perf_event_paranoid "as root"
}

@test "EPERM from perf_event_open is explained, and timing goes on" {
	refused_with EPERM seccomp container
}
