# Whatever befalls a counter, the result is right, a labelled fallback or a counted drop.
# shellcheck disable=SC2016
load profile

USER_ACCESS=/proc/sys/kernel/perf_user_access

# take_counters ARGUMENT...: as $RIVAL.
take_counters() {
	RIVAL=$(guest_spawn root take_counters "$@")
	await_stop "$RIVAL"
}

# bats test_tags=all
@test "beside events that take turns, on the thread or on its CPU, no sample is lost" {
	begin CYCLESTAT_CLOCK=cycles:u known_work first=loop:1 stop 5*known=work:20 stop
	take_counters 12 "$PID"
	take_counters 12 any
	proceed
	dump
	expect_stat known '.clock == "cycles:u" and .count == 5 and lost == 0 and
		all(.min, .max; near(20 | ms; 20000))'
}

# bats test_tags=all
@test "while someone else has the counters samples are dropped, and then they resume" {
	begin CYCLESTAT_CLOCK=cycles:u known_work 5*before=work:1 stop 5*during=work:1 stop \
		30*meanwhile=sleep:50 5*after=work:1 stop
	take_counters 8
	proceed
	guest kill -KILL "$RIVAL"
	proceed
	dump
	expect_stat during '.count == 0 and .dropped == {not_counting: 5}'
	expect 'all(stat("before", "after"); .count == 5 and all(.min, .max; near(1 | ms; 5000)))'
}

# bats test_tags=arm64-once,armv7-once
@test "a program that finds the counters taken gets another clock, and says why" {
	take_counters 8
	record CYCLESTAT_CLOCK=cycles known_work 5*known=work:1
	expect_stat known '.clock == "cputicks" and .count == 5 and (ns | near(5 | ms; 100000))'
	expect 'noted("cycles.*other users of the PMU")'
}

# bats test_tags=arm64-once,armv7-once
@test "a daemon that starts while the counters are taken says so, and gives them once they are free" {
	take_counters 8
	guest systemctl restart cyclestatd
	guest_as alice cyclestatctl status | grep 'other users of the PMU'
	guest "kill -KILL $RIVAL; sleep 1"
	record CYCLESTAT_CLOCK=cycles known_work 5*known=work:1
	expect_stat known '.clock == "cycles" and .count == 5'
}

# bats test_tags=arm64
@test "a counter that is not the dedicated one reads as well, in programs of both sizes" {
	take_counters 2
	for arch in arm64 armhf; do
		NAME+=-$arch
		record CYCLESTAT_CLOCK=cycles:u /opt/$arch/known_work 5*once=loop:1000 5*twice=loop:2000
		expect 'stat("once").clock == "cycles:u" and stat("twice").min - stat("once").min == 2000'
	done
}

# bats test_tags=arm64-once
@test "threads beyond the locked-memory allowance record on cputicks" {
	record 'ulimit -l 0; known_work crowd:200'
	expect '[rows("crowd")] | (map(.count) | add) == 200 and all(ns / .count | near(1 | ms; 100000))'
	expect '[rows("crowd").clock] | index("cycles") and index("cputicks")'
	expect 'noted("locked")'
}

# bats test_tags=smp
@test "with user access off, a region on each CPU gets another clock" {
	change "echo 0 >$USER_ACCESS" "echo 1 >$USER_ACCESS"
	for arch in arm64 armhf; do
		NAME+=-$arch
		record /opt/$arch/known_work cpu:0 known=work:1 cpu:1 known=work:1
		expect_stat known '.clock == "cputicks" and .count == 2'
		expect 'noted("does not let programs read")'
	done
}

# bats test_tags=arm64-once
@test "a daemon that starts with user access off says what to do" {
	change "echo 0 >$USER_ACCESS" "echo 1 >$USER_ACCESS"
	guest_spawn root cyclestatd --directory /run/other
	guest_until 'test -S /run/other/ipc/socket'
	guest CYCLESTAT_DIR=/run/other cyclestatctl status | grep perf_user_access
}

# bats test_tags=arm64
@test "when user access is withdrawn, the program goes on and its samples are dropped" {
	begin known_work 1000*known=loop:1000 stop 10*known=loop:1000 stop
	change "echo 0 >$USER_ACCESS" "echo 1 >$USER_ACCESS"
	proceed
	dump
	expect_stat known '.clock == "cycles" and .count == 1000 and .dropped == {not_counting: 10}'
}

# bats test_tags=smp
@test "counting goes on as a CPU goes offline and comes back" {
	local online=/sys/devices/system/cpu/cpu1/online
	begin known_work cpu:1 5*before=work:1 across=work:1,stop,work:1 5*during=work:1 stop \
		cpu:1 5*after=work:1 stop
	change "echo 0 >$online" "echo 1 >$online"
	proceed
	guest "echo 1 >$online"
	proceed
	dump
	expect 'all(stat("before", "during", "after");
		.clock == "cycles" and .count == 5 and (.min | near(1 | ms; 20000)))'
	# The emulator's CPUs take turns on one clock, so each counts some of the other's time.
	expect_stat across '.count == 1 and .sum >= (2 | ms) and .sum < (50 | ms)'
}

# bats test_tags=armv7
@test "a stamp never reads a descriptor that the program has reused" {
	record CYCLESTAT_CLOCK=cycles known_work 5*known=work:1 reuse 5*known=work:1 unread \
		'</etc/passwd'
	expect_stat known '.clock == "cycles" and .count == 5 and .dropped == {not_counting: 5}'
}

# bats test_tags=armv7-once
@test "counters leave the program most of its descriptors" {
	record 'ulimit -n 64; CYCLESTAT_CLOCK=cycles known_work crowd:70 open:48'
	expect '[rows("crowd")] | (map(.count) | add) == 70 and map(.clock) == ["cycles", "cputicks"]'
}
