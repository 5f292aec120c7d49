#!/usr/bin/env bats
# Threads cost their process nothing, and get the same clock whatever the daemon is doing.

load ../harness
load library

THREADS=$PROGRAMS/library_threads

setup() {
	unset CYCLESTAT_TIMEOUT_MS
	perf_is_open || require_root
}

# Where there is a PMU, the daemon would choose cycles.
start() {
	start_daemon --clock cputicks "$@"
}

keep_busy() {
	for _ in 1 2 3 4; do
		spawn sh -c 'while :; do :; done'
	done
}

# A job sleeps for longer than half of them may take.
one_row_of() {
	shows "stat(\"job\") | .clock == \"cputicks\" and .count == $1 and ms(.p50) < $2" 'drops == 0'
}

@test "2,000 threads at once give one row, on a busy machine" {
	skip_if_sanitized "so many threads take too much memory"
	start
	keep_busy
	"$THREADS" burst 2000
	one_row_of 2000 10
}

@test "so do 100 forks at once, and 200 short runs" {
	start
	keep_busy
	"$THREADS" forks 100
	seq 200 | xargs -P 8 -I @ "$THREADS" one_nap
	one_row_of 300 1
}

@test "and threads in a PID namespace" {
	require_root
	start
	unshare --pid --fork "$THREADS" burst 100
	one_row_of 100 10
}

attachments() {
	cat "/proc/$DAEMON_PID"/fdinfo/* 2>/dev/null | grep -c '^link_id:' || true
}

is_detached() {
	(($(attachments) == 0))
}

@test "BPF is attached only while a program runs, and the next gets the same clock" {
	require_root
	start
	is_detached
	spawn "$THREADS" busy_threads 1
	local pid=$!
	comes_to_show 'stat("job").sleep_ns > 1.5e9'
	run ! is_detached
	touch stop
	wait "$pid"
	eventually is_detached
	"$THREADS" one_nap
	shows 'stat("job").clock == "cputicks"'
}

@test "a program near its limit can still open files" {
	start
	prlimit --nofile=1024 "$THREADS" near_the_limit
	one_row_of 200 1000
}

@test "a process holds three descriptors and locks nothing, whatever its threads" {
	require_root
	start
	spawn "${AS_NOBODY[@]}" prlimit --memlock=65536 "$THREADS" busy_threads 100 4>&-
	local pid=$!
	comes_to_show 'stat("job") | .clock == "cputicks" and .count - .unwatched > 2000'
	(($(find "/proc/$pid/fd" -lname 'socket:*' -o -lname '/memfd:*' -o -lname 'anon*' | wc -l) == 3))
	run -1 grep perf_event "/proc/$pid/maps"
	(($(grep -cE '^Vm(Lck|Pin):\s+0 kB' "/proc/$pid/status") == 2))
}

@test "nobody waits for cputicks, even on a daemon that hangs" {
	skip_if_sanitized "it does not run under strace"
	start
	kill -STOP "$DAEMON_PID"
	strace -f -o trace -e trace='/poll|select' "$THREADS" burst 5
	run -1 grep 'poll\|select' trace
	kill -CONT "$DAEMON_PID"
	one_row_of 5 10
}

@test "a hung daemon leaves its users free to pass descriptors" {
	skip_if_sanitized "it starts too slowly"
	start
	kill -STOP "$DAEMON_PID"
	seq 1100 | CYCLESTAT_TIMEOUT_MS=0 as_nobody xargs -P 4 -I @ "$THREADS" one_nap
	as_nobody prlimit --nofile=1024 "$THREADS" passes_a_descriptor
	kill -CONT "$DAEMON_PID"
	eventually grep 'queue may have been full' "$DAEMON_LOG"
}

@test "a restart, a crash and a hang lose and mislabel nothing" {
	start
	spawn "$THREADS" hot_and_asleep >count
	local pid=$!
	comes_to_show 'count("hot") > 1e6'
	stop_daemon
	start
	comes_to_show 'count("hot") > 2e6'
	kill_daemon
	start
	kill -STOP "$DAEMON_PID"
	sleep 0.2
	kill -CONT "$DAEMON_PID"
	touch stop
	wait "$pid"
	shows "stat(\"hot\") | .clock == \"cputicks\" and .count == $(<count)" 'drops == 0' \
		'stat("through") | .clock == "cputicks" and ms(.sum) < 100'
}

@test "a program that starts before the daemon takes its clock when it comes" {
	spawn "$THREADS" busy_threads 2
	eventually test -e ready
	start
	comes_to_show '[rows("job")[].clock] == ["cputicks", "ticks"]' 'drops == 0'
}

@test "a busy program whose daemon stays away stops paying for cputicks, until it returns" {
	require_root
	start
	spawn "$THREADS" hot_and_asleep >count
	local pid=$! before
	comes_to_show 'count("hot") > 1e6'
	stop_daemon
	sleep 6.5
	start
	comes_to_show 'rows("hot") | length == 2'
	before=$(query 'rows("hot")[] | select(.clock == "cputicks").count')
	comes_to_show "rows(\"hot\")[] | select(.clock == \"cputicks\").count > $before"
	touch stop
	wait "$pid"
	shows "count(\"hot\") == $(<count)" 'drops == 0'
}

outlive_a_restart() {
	start
	spawn "$THREADS" sandboxed "$@"
	local pid=$!
	eventually test -e ready
	kill_daemon
	start
	dump
	comes_to_show "count(\"job\") > $(query 'count("job") // 0') + 40"
	touch stop
	wait "$pid"
}

@test "a worker that may not open a socket is reconnected all the same" {
	skip_if_sanitized "its runtime makes system calls of its own"
	require_root
	outlive_a_restart
	shows 'stat("last") | .clock == "cputicks" and .off_ns > 19e6'
}

@test "and is unharmed if it has also closed every descriptor" {
	skip_if_sanitized "its runtime makes system calls of its own"
	require_root
	outlive_a_restart closed
	shows 'stat("last") | .clock == "cputicks" and ms(.sum) < 10'
}

@test "an idle program is found again after both halves crash" {
	start
	spawn "$PROGRAMS/daemon_client" steps 100
	local pid=$!
	comes_to_show '[stats.count] == [100]'
	kill -KILL "$(pgrep -P "$DAEMON_PID")"
	kill_daemon || true
	start
	kill -KILL "$pid"
	comes_to_show '[stats.count] == [100]' '.entries[0] | .state == "exited" and .notes == []'
}

@test "so is one that has closed every descriptor" {
	require_root
	start
	spawn "${AS_NOBODY[@]}" "$THREADS" close_all
	local pid=$!
	eventually test -e ready
	stop_daemon
	start
	touch go
	eventually test -e "done"
	kill -KILL "$pid"
	comes_to_show 'stat("region").count == 400'
}

@test "one that closes them before its answer comes is invited to call again" {
	require_root
	start
	spawn "$THREADS" close_all_at_once
	eventually grep -q 'bpf-map' "/proc/$!/maps"
}

@test "but stays away if it has entered a sandbox since" {
	skip_if_sanitized "its runtime makes system calls of its own"
	start
	spawn "$THREADS" sandboxed_when_told
	local pid=$!
	eventually test -e ready
	stop_daemon
	start
	touch go
	wait "$pid"
}

@test "a program whose main thread has ended is found again" {
	require_root
	start
	spawn "$THREADS" main_thread_ends
	local pid=$!
	comes_to_show 'count("job") > 10'
	kill -KILL "$(pgrep -P "$DAEMON_PID")"
	kill_daemon || true
	start
	dump
	comes_to_show "stat(\"job\") | .count - .unwatched > $(query 'count("job") // 0') + 40"
	touch stop
	wait "$pid"
}

@test "a sleep through a crash is not taken for work in a time namespace" {
	require_root
	unshare --time true || skip "this kernel has no time namespaces"
	start
	mkfifo fifo
	spawn unshare --time --monotonic=-2 --fork --kill-child "$THREADS" sleeps_until_told
	local pid=$!
	eventually test -e ready
	kill_daemon
	start
	timeout 60 tee fifo </dev/null
	wait "$pid"
	shows 'stat("through") | .clock == "cputicks" and ms(.sum) < 100'
}

@test "workers that are forked in a chroot are counted, also after a restart" {
	require_root
	start
	for restarts in 0 1; do
		spawn "$THREADS" workers_in_a_chroot
		local pid=$!
		eventually test -e ready
		((restarts == 0)) || { stop_daemon && start; }
		touch go
		wait "$pid"
		rm ready go
	done
	one_row_of 60 2
}

@test "a child of vfork spoils none of its parent's regions" {
	skip_if_sanitized "its runtime does not survive that"
	start
	"$THREADS" vforks
	"$THREADS" vfork_first
	shows 'stat("spawn") | .count == 4 and ms(.max) < 100' '(count("helper") // 0) + drops == 5'
}

@test "a segment that is paged out loses nothing" {
	start
	"$THREADS" paged_out
	shows '[stats.count] | add == 100'
}

# The median leaves out the rounds from which a hypervisor took time, which only cputicks includes.
same_share_of_cpu_time() {
	CYCLESTAT_TIMEOUT_MS=10000 "$THREADS" round_trips >ratios
	shows '[stat("short", "long") | [.clock, .count]] == [["cputicks", 1020], ["cputicks", 102]]'
	jq -es 'sort | .[length / 2 | floor] | debug | 0.95 <= . and . <= 1.05' ratios
}

@test "short and long regions get the same share of the same work" {
	start
	same_share_of_cpu_time
}

@test "and so they do without BPF" {
	start --bpf=no
	same_share_of_cpu_time
}
