# Running, waiting and asleep, as the BPF programs tell them apart.
# shellcheck disable=SC2016
load profile

expect_whole() {
	expect "(stat(\"$1\") | ns) as \$running | stat(\"$1.elapsed\") | ns as \$elapsed |
		\$running + .wait_ns + .sleep_ns | near(\$elapsed; \$elapsed * 0.02)"
}

expect_naps() {
	expect_stat "$1" '.count == 5 and .switches >= 5 and (ns | near(5 | ms; 500000)) and
		(.sleep_ns | near(100 | ms; 2 | ms)) and (.slowest.sleep_ns | near(20 | ms; 1 | ms))'
	expect_whole "$1"
}

# expect_waiting PREFIX [STEP...]: runs beside a busy process, after those steps.
expect_waiting() {
	local waited
	guest_spawn bob CYCLESTAT=off known_work work:100000
	# A wait may fall at any point, so read the kernel's count on both sides of each stamp.
	mapfile -t waited < <(record "$1" known_work "${@:2}" first=loop:1 \
		waited shared=waited,work:100,waited waited)
	expect_stat shared ".wait_ns > (50 | ms) and .sleep_ns == 0 and (ns | near(100 | ms; 2 | ms)) and
		.wait_ns >= $((waited[2] - waited[1])) * 0.99 and
		.wait_ns <= $((waited[3] - waited[0])) * 1.01"
	expect_whole shared
}

# bats test_tags=all,compat,large-pages,x86
@test "a region that sleeps shows its time asleep" {
	record known_work 5*nap=work:1,sleep:20
	expect_naps nap
}

# bats test_tags=all,compat,large-pages,x86
@test "a region that shares its CPU shows the wait that the kernel counted" {
	expect_waiting ''
}

# bats test_tags=all,large-pages,x86
@test "so do a late thread's regions, in a PID namespace of its own" {
	local contained='unshare --user --map-root-user --pid --fork --mount-proc'
	record "$contained" known_work first=loop:1 sleep:100 thread 5*nap=work:1,sleep:20
	expect '.ns_pid == 1'
	expect_naps nap
	NAME+=-shared expect_waiting "$contained" first=loop:1 thread
}

# bats test_tags=arm64-again,armv7-once,x86
@test "and those of a program that has outlived the daemon" {
	begin known_work 5*before=work:1,sleep:20 stop 12*settle=sleep:200 5*after=work:1,sleep:20 stop
	guest systemctl restart cyclestatd
	proceed
	dump
	expect_naps before
	expect_naps after
}

# bats test_tags=arm64,x86
@test "a slow call names the system call that it slept in" {
	record known_work doze:1 doze:1 doze:1 doze:100
	expect_stat doze '.slow[0].syscall == "clock_nanosleep"'
}

# bats test_tags=arm64-once
@test "without BPF, timing goes on and the split is unknown" {
	configure_daemon bpf=no
	record known_work 5*nap=work:1,sleep:20
	expect_stat nap '.count == 5 and (.off_ns | near(100 | ms; 2 | ms)) and
		.wait_ns == null and .sleep_ns == null'
}
