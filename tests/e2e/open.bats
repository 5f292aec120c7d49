# Open calls: a request that hangs, and where a process was when it ended.
load ../harness
load daemon

STACKS='[.entries[].open[] | [.thread, (.scopes | map(.name[:4]))]] | sort'
BOTH_STACKS='[["hung",["main","requ","db \u001b"]],["idler",["idle"]]]'
OVERDUE='[.entries[].open[].scopes[] | select(.overdue) | .name[:2]]'
REQUEST='.entries[].open[].scopes[] | select(.name == "request")'
FATES='.entries[0] | [.state, .signal, (.open | map([.state, .signal, .at_least]) | unique[])]'

now_ns() {
	echo "${EPOCHREALTIME/[.,]/}000"
}

# start SCENARIO: sets PID.
start() {
	spawn "$PROGRAMS/hung" "$1"
	PID=$!
	eventually test -e served
	eventually test -e "$CYCLESTAT_DIR/$PID.txt"
}

# The request begins between BEFORE and AFTER.
hang() {
	BEFORE=$(now_ns)
	touch hang
	eventually test -e hung
	AFTER=$(now_ns)
}

# lasted_until EARLIEST LATEST: the request's time is as of a moment between those.
lasted_until() {
	is true dumped "$REQUEST | .elapsed_ns | debug |
		. >= ($1 - $AFTER) * 0.99 and . <= ($2 - $BEFORE) * 1.01"
}

file_shows_hang() {
	grep -Eq ' request .*overdue$' "$CYCLESTAT_DIR/$PID.txt"
}

file_shows_no_hang() {
	! grep -q overdue "$CYCLESTAT_DIR/$PID.txt"
}

# Before Linux 6.15 the kernel tells only of a zombie, and only to one who may trace it.
kernel_keeps_status() {
	printf '%s\n' 6.15 "$(uname -r)" | sort -VC
}

@test "a hung request shows although nothing is recorded, and a main loop does not" {
	local earliest
	start_daemon
	start recovers
	soon '[]' dumped "$OVERDUE"
	run -0 cyclestatctl dump
	[[ $output != *'open for'* ]]
	cyclestatctl dump --details | grep -E '^[0-9]+ idler +idle loop +[0-9.]+[mu]?s$'
	hang
	eventually file_shows_hang
	is "$BOTH_STACKS" dumped "$STACKS"
	soon '["re","db"]' dumped "$OVERDUE"
	earliest=$(now_ns)
	cyclestatctl dump -o hung.json
	is true jq "$REQUEST | .elapsed_ns | . >= ($earliest - $AFTER) * 0.99 and
		. <= ($(now_ns) - $BEFORE) * 1.01" hung.json
	run -0 cyclestatctl dump --file hung.json
	echo "$output"
	[[ $output == *'Open for unusually long:'*"$PID hung  main loop"*'    db \x1b[2J'* ]]
	[[ $output != *idler* ]]

	# It is judged by all of the stat's calls, whatever part of them is asked for.
	cyclestatctl reset
	is '["re","db"]' dumped "$OVERDUE"
	is '["re","db"]' dumped "$OVERDUE" --interval 1ms
	is "[$PID,$PID]" dumped '[.entries[].open[].pid]' --by program
	is '["idler"]' dumped '[.entries[].open[].thread]' --stat 'idle*'
	is true dumped '[.entries[] | [.thread] == [.open[].thread]] | all' --by thread
	is '[]' dumped '[.entries[].open[]]' --since -1h

	stop_daemon
	start_daemon
	soon '["re","db"]' dumped "$OVERDUE"
	eventually file_shows_hang
	touch go
	eventually file_shows_no_hang
}

@test "the time of a scope that is still open is not said to be in no scope" {
	start_daemon
	start recovers
	soon 1 eval "cyclestatctl dump $PID | grep -c '^(in open scopes, or none)'"
}

@test "a main loop whose own stat is called inside it has no limit" {
	start_daemon
	spawn "$PROGRAMS/hung" interprets
	soon '[true,null]' dumped '.entries[] | [.stats[0].count > 0, .open[].scopes[].limit_ns]'
}

@test "after kill -9 it shows where each thread was, as of then, also after a restart" {
	local earliest latest kept
	start_daemon
	start recovers
	hang
	earliest=$(now_ns)
	kill -KILL "$PID"
	wait "$PID" || true
	soon '"exited"' dumped '.entries[0].state'
	latest=$(now_ns)
	is "$BOTH_STACKS" dumped "$STACKS"
	# A daemon that got no CPU for a second gives a lower bound.
	[[ $(dumped '.entries[0].open[0].at_least') == null ]] || earliest=0
	lasted_until "$earliest" "$latest"
	if kernel_keeps_status; then
		soon '[9,9,9]' dumped '.entries[0] | [.signal, .open[].signal]'
		eventually grep -rq 'Ended by signal 9 (SIGKILL) in:' "$CYCLESTAT_DIR/exited"
	fi
	cyclestatctl dump | grep -E '^[0-9]+ idler +idle loop'
	kept=$(dumped '.entries[0] | [.signal, .open]')
	kill_daemon
	start_daemon
	is "$kept" dumped '.entries[0] | [.signal, .open]'

	# A total is of processes long gone.
	stop_daemon
	start_daemon --exited-age 1s
	soon '[[null,null,[]]]' dumped '[.entries[] | [.pid, .signal, .open]]'
}

@test "a death that the daemon slept through gives lower bounds" {
	local collector latest
	start_daemon
	start recovers
	hang
	collector=$(child_of "$DAEMON_PID")
	kill -STOP "$collector"
	eventually grep -q '^State:.T' "/proc/$collector/status"
	kill -KILL "$PID"
	wait "$PID" || true
	latest=$(now_ns)
	sleep 2.2
	kill -CONT "$collector"
	soon '["cut off",true]' dumped '.entries[0].open[0] | [.state, .at_least]'
	lasted_until 0 "$latest"
	cyclestatctl dump | grep -E ' request +>='
}

@test "one that spoils its figures as it dies still shows where it was" {
	local collector stats_offset=56
	require_root
	start_daemon
	start recovers
	hang
	collector=$(child_of "$DAEMON_PID")
	kill -STOP "$collector"
	eventually grep -q '^State:.T' "/proc/$collector/status"
	printf '\377\377\377\177' | dd bs=1 seek=$stats_offset conv=notrunc status=none \
		of="$(find "/proc/$PID/fd" -lname '/memfd:cyclestat*')"
	kill -KILL "$PID"
	wait "$PID" || true
	kill -CONT "$collector"
	soon '["exited",["refused: malformed"],"cut off"]' dumped '.entries[0] | [.state, .notes, .open[0].state]'
	is "$BOTH_STACKS" dumped "$STACKS"
}

@test "one that dies while no daemon runs keeps where it was last seen" {
	start_daemon
	start recovers
	hang
	stop_daemon
	kill -KILL "$PID"
	wait "$PID" || true
	start_daemon
	soon '["exited",null,["unseen",null,true]]' dumped "$FATES"
	is "$BOTH_STACKS" dumped "$STACKS"
}

@test "exec is no crash" {
	start_daemon
	start execs
	hang
	touch go
	eventually grep -qx sleep "/proc/$PID/comm"
	soon '["exited",null,["exited",null,true]]' dumped "$FATES"
}

@test "run shows where its command crashed, and the signal" {
	touch hang go
	run -134 cyclestatctl run -- "$PROGRAMS/hung" aborts
	echo "$output"
	[[ $output == *'Ended by signal 6 (SIGABRT) in:'*' hung '*'main loop'*'  request'* ]]
	run -3 cyclestatctl run -- "$PROGRAMS/hung" quits
	[[ $output != *signal* ]]
}

@test "a zombie's signal is known to a daemon of the same user" {
	start_daemon_as_nobody
	touch hang
	# shellcheck disable=SC2016 # It is the inner shell's. sleep never reaps.
	spawn "${AS_NOBODY[@]}" sh -c '"$0" recovers & echo $! >pid; exec sleep 600' "$PROGRAMS/hung"
	eventually grep -qx sleep "/proc/$!/comm"
	eventually test -e hung
	PID=$(<pid)
	track "$PID"
	eventually test -e "$CYCLESTAT_DIR/$PID.txt"
	kill -TERM "$PID"
	soon '"cut off"' dumped '.entries[0].open[0].state'
	cyclestatctl dump
	soon 15 dumped '.entries[0].signal'
}
