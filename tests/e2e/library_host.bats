#!/usr/bin/env bats
# The program is never harmed.

load ../harness
load library

HOST=$PROGRAMS/library_host
SIGNALS=$PROGRAMS/library_signals

# silently COMMAND...: it succeeds, and prints nothing.
silently() {
	run -0 "$@"
	[[ -z $output ]]
}

# calls_between_marks SCENARIO...: the names of the system calls that it makes there.
calls_between_marks() {
	strace -o trace "$HOST" "$@"
	grep -q '"end"' trace
	# The program reads CLOCK_MONOTONIC, which is a system call on some machines.
	sed '1,/"begin"/d; /"end"/,$d; /^clock_gettime/d; s/(.*//' trace
}

@test "errno is kept and nothing is printed, whatever is wrong with the daemon" {
	silently "$HOST" everything
	CYCLESTAT_DIR=/dev/null silently "$HOST" everything
	CYCLESTAT_DIR=$(printf '/%05000d' 0) silently "$HOST" everything
	start_daemon
	silently "$HOST" everything
	kill -STOP "$DAEMON_PID"
	CYCLESTAT_TIMEOUT_MS=45 silently "$HOST" everything
	kill_daemon
	silently "$HOST" everything
}

@test "there is no thread, signal handler or blocked signal" {
	start_daemon
	diff <(CYCLESTAT=off "$HOST" footprint) <("$HOST" footprint)
}

@test "recording makes no system call" {
	skip_if_sanitized "it does not run under strace"
	start_daemon
	calls_between_marks record_for_a_while 200 >calls
	run -1 grep -vx gettid calls
	# A switch that the kernel fails to trace costs a poll. Polling throughout costs thousands.
	(($(wc -l <calls) < 50))
}

@test "nor does it with no daemon" {
	skip_if_sanitized "it does not run under strace"
	calls_between_marks record_for_a_while 1100 >calls
	diff /dev/null calls
}

# members_of GROUP: systemd's, with the groups inside it spelt out.
members_of() {
	local name
	for name in $(systemd-analyze syscall-filter "$1" | sed '1d; /#/d'); do
		if [[ $name == @* ]]; then members_of "$name"; else echo "$name"; fi
	done
}

@test "the manual lists the system calls of set-up, and @system-service allows them" {
	skip_if_sanitized "it does not run under strace"
	sed '1,/^\.Ss System calls/d' "$SOURCE_DIR/man/cyclestat.3" | sed '1,/^\.Bd/d; /^\.Ed/,$d' |
		tr ' ' '\n' >listed
	start_daemon
	CYCLESTAT_DIR=../run CYCLESTAT_EVENTS=page-faults calls_between_marks alone >calls
	grep -q memfd_create calls
	run -1 grep -vxFf listed calls
	members_of @system-service >allowed
	run -1 grep -vxFf allowed listed
}

@test "a hung daemon costs threads that want counters one wait of under 50 ms" {
	skip_if_sanitized "it does not run under strace"
	unset CYCLESTAT_TIMEOUT_MS
	start_daemon
	kill -STOP "$DAEMON_PID"
	CYCLESTAT_EVENTS=page-faults strace -f -o trace -e trace='/poll|select|sleep' "$HOST" threads_in_turn
	sed -En 's/.*tv_sec=([0-9]+), tv_nsec=([0-9]+).*/\1 \2/p' trace |
		awk '$1 || $2 { print; waits++; ns = $1 * 1e9 + $2 } END { exit waits > 1 || ns >= 50e6 }'
	grep -q Timeout trace
}

@test "a daemon that dies in mid-request costs the program nothing" {
	local pid
	start_daemon
	kill -STOP "$DAEMON_PID"
	CYCLESTAT_EVENTS=page-faults CYCLESTAT_TIMEOUT_MS=600000 spawn "$HOST" everything
	pid=$!
	eventually grep -q '^State:.S' "/proc/$pid/status"
	kill_daemon
	eventually has_ended "$pid"
	wait "$pid"
}

@test "descriptors that the program closed and reused are left alone, and no sample is lost" {
	local pid
	require_root
	spawn "$HOST" reuse_descriptors
	pid=$!
	eventually test -e ready
	start_daemon
	comes_to_show 'count("growth 299") > 0' 'drops == 0'
	touch stop
	wait "$pid"
	# The first use, the thread's and the child's are beyond the loop's.
	shows 'count("scope") == count("growth 299") + 3'
}

@test "a threaded program that closed them still reaches a later daemon" {
	local pid
	spawn "$HOST" close_beside_a_thread
	pid=$!
	eventually test -e ready
	start_daemon
	touch stop
	wait "$pid"
	comes_to_show 'count("scope") == 2'
}

@test "the library never stands in for a closed standard stream" {
	start_daemon
	"$HOST" closed_streams
	shows 'count("scope") == 1'
}

@test "with a 10 kHz signal handler, recorded plus dropped equals the calls" {
	local calls=0 first_us
	start_daemon
	# The first signal comes before, during or after the thread's own first use.
	for first_us in 1 30 300; do
		timeout 60 "$SIGNALS" contest "$first_us" >samples
		calls=$((calls + $(<samples)))
	done
	shows "([stats.count] | add) + drops == $calls" 'drops == drops("reentered")' \
		'stat("sevens") | .sum == 7 * .count'
}

@test "a signal handler may borrow the thread's lap and phase" {
	start_daemon
	timeout 60 "$SIGNALS" laps 100
	shows 'count("handler") > 0' 'all(stats; .max < 1e12)'
}

@test "a signal handler may fork, and the child return from it" {
	skip_if_sanitized "its runtime takes locks around a fork"
	timeout 100 "$SIGNALS" forks 200
	start_daemon
	timeout 100 "$SIGNALS" forks 200
	shows 'count("child") == 100 * 100'
}

@test "a signal handler may leave the library by longjmp" {
	skip_if_sanitized "its frames are as deep as a signal's"
	start_daemon
	timeout 60 "$SIGNALS" jumps 100
	shows 'stat("sevens") | .sum == 7 * .count and .bins == [[7, 7, .count]]'
}

@test "first use fits on a signal stack of 8 KiB" {
	skip_if_sanitized "its frames are larger"
	start_daemon
	"$SIGNALS" small_stack
	shows 'count("contested") == 1'
}

@test "tight resource limits cost samples at worst" {
	local limit
	skip_if_sanitized "it needs room of its own"
	start_daemon
	for limit in fsize={0,4096,100000,1000000} nofile={4,5,6} memlock=0 as={8,16,64}000000 \
		data=1000000 stack=65536 nproc=1; do
		echo "$limit"
		CYCLESTAT_NAME=$limit as_nobody prlimit "--$limit" "$HOST" alone &>output 3>&- 4>&-
		diff /dev/null output
	done
	shows 'all(.entries[] | select(.name | test("memlock|stack|nproc|as=64")); .stats | length == 309)'
}

@test "a seccomp filter may fail any system call, or all of them" {
	skip_if_sanitized "it makes system calls of its own"
	start_daemon
	silently timeout 100 "$HOST" seccomp
}

@test "a program that no daemon answered opens no socket at exit, once it is in a sandbox" {
	skip_if_sanitized "it makes system calls of its own"
	start_daemon
	kill_daemon # which leaves its socket
	silently "$HOST" enter_a_sandbox
}

has_slots() {
	grep -q bpf-map "/proc/$1/maps"
}

@test "a program that was answered at its limit of descriptors gets its slots later" {
	local pid
	require_root
	start_daemon --clock cputicks
	kill -STOP "$DAEMON_PID"
	spawn prlimit --nofile=64 "$HOST" run_out_of_descriptors
	pid=$!
	eventually test -e ready
	kill -CONT "$DAEMON_PID"
	# With no descriptor for its mailbox's letter either, this goes on through several tries.
	comes_to_show 'count("at the limit") > 300'
	touch go
	eventually has_slots "$pid"
	touch stop
	wait "$pid"
}

# have_slots COUNT PID...
have_slots() {
	local pid count=0
	for pid in "${@:2}"; do
		! has_slots "$pid" || count=$((count + 1))
	done
	((count == $1))
}

# How often the daemon has found it again.
rings_of() {
	local segment
	segment=$(find "/proc/$1/fd" -lname '/memfd:cyclestat*')
	echo $(($(od -An -tu4 -j "$("$HOST" doorbell_offset)" -N4 "$segment") / 2))
}

@test "programs that the daemon has no room for are seldom looked for, and taken in later" {
	local pids=() pid last started=$SECONDS
	require_root
	launch_daemon prlimit --nofile=160 cyclestatd --clock cputicks
	# There is room for 22.
	for _ in {1..24}; do
		spawn "$HOST" keep_recording
		pids+=($!)
	done
	eventually have_slots 22 "${pids[@]}"
	spawn "$HOST" keep_recording
	last=$!
	comes_to_show '.entries[0].processes == 25'
	sleep 1
	run -1 has_slots "$last"
	(($(rings_of "$last") <= SECONDS - started + 1))
	kill "${pids[@]}"
	eventually has_slots "$last"
}

@test "a time namespace that a program made for its children does not shift its own sleeps" {
	local pid
	require_root
	unshare --time true || skip "this kernel has no time namespaces"
	[[ -z ${SANITIZER:-} || $SANITIZER != thread ]] || skip "sanitizer: it starts a thread"
	start_daemon --clock cputicks
	spawn unshare --time --monotonic=-2 --fork --kill-child "$HOST" sleep_after_unshare
	pid=$!
	eventually test -e ready
	kill_daemon
	start_daemon --clock cputicks
	touch stop
	wait "$pid"
	shows 'stat("through") | .clock == "cputicks" and ms(.sum) < 100 and (.off_ns // 0) < 900e9'
}

@test "a set-user-ID program ignores the environment" {
	require_root
	skip_if_sanitized "it cannot be linked statically"
	link_statically "$SOURCE_DIR/tests/programs/library_headers.c" -o setuid
	chown "$NOBODY" setuid
	CYCLESTAT=off ./setuid | grep -x 'scopes: 0'
	chmod u+s setuid
	# A network namespace does not hide a path, so this hides any daemon of the machine's.
	unshare --mount sh -c 'mount -t tmpfs none /run &&
		CYCLESTAT=off CYCLESTAT_REPORT=report ./setuid' | grep -x 'scopes: 1'
	[[ ! -e report ]]
}
