# Real counters, against work of a known cost.
# shellcheck disable=SC2016
load profile

# A loop's round is two instructions.
expect_exact_cycles() {
	record CYCLESTAT_CLOCK=cycles:u "$1" 5*once=loop:100000 5*twice=loop:200000
	expect 'all(stat("once", "twice"); .clock == "cycles:u" and .count == 5)'
	expect 'stat("twice").min - stat("once").min == 200000'
	expect_stat once '.min | near(200000; 2000)'
}

# Events are kept as totals, so each try is a stat. A context switch adds the library's response.
expect_exact_instructions() {
	record CYCLESTAT_EVENTS=instructions "$1" once{1..4}=loop:100000 twice{1..4}=loop:200000
	expect '[["once", "twice"][] as $name | [stat("\($name)\(range(1; 5))").events.instructions.total] |
		min] | .[1] - .[0] == 200000 and (.[0] | near(200000; 5000))'
}

expect_no_system_calls() {
	record "$1" first=loop:1 known=loop:1 seccomp 10000*known=loop:1000 exit
	expect_stat known '.clock == "cycles" and .count == 10001 and (.p50 | near(2000; 500))'
}

# bats test_tags=arm64,compat,large-pages
@test "a program with no privilege records cycles, and dump and its file show them" {
	begin known_work 10*known=work:1 stop
	dump
	expect '.uid == 1000 and .state == "running"'
	expect_stat known '.clock == "cycles" and .hz == null and .count == 10 and
		(.p50 | near(1 | ms; 20000))'
	guest_as alice cyclestatctl dump "$PID" | grep -E '^ *known +10 .* cycles'
	guest_until "grep -qE '^ *known +10 .* cycles' /run/cyclestat/$PID.txt"
	guest_as alice cat "/run/cyclestat/$PID.json" >"$SNAPSHOT"
	expect_stat known '.clock == "cycles" and .count == 10'
	run ! guest_as bob cat "/run/cyclestat/$PID.txt"
	[[ $output == *"Permission denied"* ]]
}

# bats test_tags=arm64,compat,large-pages
@test "a sample takes no system call" {
	expect_no_system_calls known_work
}

# bats test_tags=all
@test "a sleep adds almost no cycles" {
	record CYCLESTAT_CLOCK=cycles known_work 5*nap=work:1,sleep:20
	expect_stat nap '.clock == "cycles" and .count == 5 and (.p50 | near(1 | ms; 50000))'
}

# bats test_tags=all,compat,large-pages
@test "loops of N and 2N rounds differ by exactly their cycles" {
	expect_exact_cycles known_work
}

# bats test_tags=all,compat,large-pages
@test "instructions per region are exact" {
	expect_exact_instructions known_work
}

# bats test_tags=arm64
@test "a 32-bit program reads the counters itself, exactly" {
	expect_no_system_calls /opt/armhf/known_work
	NAME+=-cycles expect_exact_cycles /opt/armhf/known_work
	NAME+=-instructions expect_exact_instructions /opt/armhf/known_work
}

# The counter is 32 bits wide, and the kernel restarts it every 2^31.
expect_long_regions() {
	record CYCLESTAT_CLOCK=cycles:u "$1" long=work:4400 2500*short=work:1
	expect_stat long '.clock == "cycles:u" and (.sum | near(4400 | ms; 5000))'
	expect_stat short '.count == 2500 and all(.min, .max; near(1 | ms; 5000))'
}

# bats test_tags=arm64-once,armv7-once
@test "regions are right beyond 2^32 cycles, and as the counter wraps" {
	expect_long_regions known_work
}

# bats test_tags=arm64-once
@test "so are a 32-bit program's" {
	expect_long_regions /opt/armhf/known_work
}

# bats test_tags=armv7
@test "where cycles need a system call, the default is cputicks" {
	record known_work 5*nap=work:1,sleep:20
	expect_stat nap '.clock == "cputicks" and .count == 5 and (ns | near(5 | ms; 250000))'
	guest_as alice cyclestatctl status | grep -E '^cycles +on request '
}

# bats test_tags=armv7-once
@test "the daemon's settings can choose cycles" {
	configure_daemon clock=cycles
	record known_work 5*known=work:1
	expect_stat known '.clock == "cycles" and (.p50 | near(1 | ms; 20000))'
}

# bats test_tags=no-timer
@test "with no timer to read, the default is cycles" {
	record known_work 5*nap=work:1,sleep:20
	expect_stat nap '.clock == "cycles" and .count == 5 and (.p50 | near(1 | ms; 50000))'
	expect_stat nap.elapsed '.clock == "ticks" and .hz == 1e9 and (.p50 | near(21 | ms; 5 | ms))'
}

# bats test_tags=no-timer
@test "with no timer and no daemon, ticks are the kernel's nanoseconds" {
	guest_as alice 'set -f; CYCLESTAT_DIR=/none CYCLESTAT_REPORT=stderr known_work 5*known=work:2' 2>&1 |
		grep -E '^ *known +5 .* 2(\.0+[0-9]?)? ?ms .* ticks'
}

# bats test_tags=arm64,compat,no-timer
@test "status shows that cycles are the default" {
	guest_as alice cyclestatctl status | grep -E '^cycles +default '
}

# bats test_tags=arm64-once,armv7-once,smp
@test "status --check passes" {
	run -0 guest_as alice cyclestatctl status --check
	grep -E '^cycles +across sleep .* 16 +0 +0  ok' <<<"$output"
	grep -E '^cycles:u +beside other events .* 8 +0 +0  ok' <<<"$output"
}

# bats test_tags=arm64-once
@test "status --check fails when the library misreads the counters" {
	guest 'mkdir /tmp/faulty && cp /usr/bin/cyclestatctl /tmp/faulty/ &&
		cp /opt/arm64/faulty_check /tmp/faulty/cyclestat-check'
	run -1 guest_as alice /tmp/faulty/cyclestatctl status --check
	grep -E '^cycles +known work +read\(2\) .* FAILED' <<<"$output"
}

# bats test_tags=arm64-once
@test "the first program after the service starts is on cycles" {
	guest systemctl stop cyclestatd.socket cyclestatd
	guest "systemctl start cyclestatd && su alice -c 'CYCLESTAT_NAME=$NAME known_work first=loop:1000'"
	dump
	expect_stat first '.clock == "cycles" and .count == 1'
}
