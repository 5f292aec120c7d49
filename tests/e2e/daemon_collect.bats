# Collecting, publishing and resetting.
# shellcheck disable=SC2016 # The commands expand their own variables.
load ../harness
load daemon

@test "a running process is dumped and published, and its files follow its changes" {
	start_daemon
	spawn "$CLIENT" steps 100
	local pid=$!
	soon 100 samples_in "$CYCLESTAT_DIR/$pid.json"
	is "[$pid,$UID,\"daemon_client\",\"running\"]" dumped '.entries[] | [.pid, .uid, .name, .state]'
	kill -USR1 "$pid"
	soon 200 samples_in "$CYCLESTAT_DIR/$pid.json"
	grep -E '^v .* 200 ' "$CYCLESTAT_DIR/$pid.txt"
}

@test "after kill -9 the samples are there, and the files move to exited/" {
	start_daemon
	spawn "$CLIENT" steps 101
	local pid=$!
	soon 101 samples_in "$CYCLESTAT_DIR/$pid.json"
	kill -KILL "$pid"
	soon '"exited"' dumped '.entries[].state'
	soon 101 samples_in "$CYCLESTAT_DIR/exited/$(dumped '.entries[].id' | tr -d '"').json"
	is 0 files_in "$CYCLESTAT_DIR"
}

@test "a process that execs has exited, though its PID lives on" {
	start_daemon
	spawn "$CLIENT" execs
	soon '["exited",5]' dumped '.entries[] | [.state, .stats[].count]'
	kill -0 $!
}

@test "programs that were gone before the daemon saw them count with their siblings" {
	start_daemon
	kill -STOP "$DAEMON_PID"
	for _ in 1 2 3; do
		CYCLESTAT_TIMEOUT_MS=1 "$CLIENT" brief 10
	done
	kill -CONT "$DAEMON_PID"
	"$CLIENT" brief 10
	is '[4,40]' dumped '.entries[] | [.processes, .stats[].count]' --by program
}

@test "a process is counted once, however many segments and HELLOs it takes" {
	start_daemon
	"$ROGUE" moves
	is 30 dumped '.entries[].dropped.misuse'
}

@test "a late HELLO for a segment that is already in the totals adds nothing" {
	start_daemon --exited-bytes 0
	"$ROGUE" repeats
	is '[null,10]' dumped '.entries[] | [.pid, .dropped.misuse]'
}

@test "a segment that grows throughout is never refused" {
	start_daemon
	spawn "$CLIENT" grows
	local pid=$!
	until has_ended "$pid"; do
		"$ROGUE" lifetime >/dev/null
	done
	is 400000 "$ROGUE" lifetime
	is "" "$ROGUE" refusals
}

@test "with short workers, some killed, the totals never fall and the directory is bounded" {
	start_daemon --exited-count 20
	spawn "$CLIENT" children 500
	local pid=$! last=0 now
	until has_ended "$pid"; do
		now=$("$ROGUE" lifetime)
		((now >= last))
		last=$now
	done
	is '[500,1500,374250]' dumped '.entries[] | [.processes, .stats[].count, .stats[].sum]' \
		--by program
	is 21 dumped '.entries | length'
	soon 40 files_in "$CYCLESTAT_DIR/exited"
}

@test "exited processes age into their program's total" {
	start_daemon --exited-age 1s
	"$CLIENT" brief 10
	soon '[null,10]' dumped '.entries[] | [.pid, .stats[].count]'
	is 0 files_in "$CYCLESTAT_DIR/exited"
}

switches() {
	cat "/proc/$DAEMON_PID"/task/*/status "/proc/$(child_of "$DAEMON_PID")/status" |
		awk '/ctxt_switches/ { sum += $2 } END { print sum }'
}

is_asleep() {
	local before
	before=$(switches)
	sleep 2.2
	is "$before" switches
}

@test "with no clients left, nothing wakes the daemon" {
	start_daemon
	"$CLIENT" brief 10
	soon 2 files_in "$CYCLESTAT_DIR/exited"
	eventually is_asleep
}

@test "a symlink where a file goes is replaced, and its target is unchanged" {
	start_daemon
	echo precious >target
	chmod 666 target
	spawn bash -c 'ln -s "$PWD/target" "$CYCLESTAT_DIR/$$.json"; exec "$CLIENT" steps 10'
	soon 10 samples_in "$CYCLESTAT_DIR/$!.json"
	is precious cat target
}

@test "with the file system full dump answers, and the files return with the room" {
	require_namespaces
	mkdir "$CYCLESTAT_DIR"
	# The mount is the daemon's alone, so others go through its root.
	spawn unshare --mount sh -c 'mount -t tmpfs -o size=1m,mode=755 none "$CYCLESTAT_DIR" &&
		exec cyclestatd' 2>"$DAEMON_LOG"
	DAEMON_PID=$!
	CYCLESTAT_DIR=/proc/$DAEMON_PID/root$CYCLESTAT_DIR
	eventually test -S "$CYCLESTAT_DIR/ipc/socket"
	run ! cp /dev/zero "$CYCLESTAT_DIR/filler"
	"$CLIENT" wide 50
	spawn "$CLIENT" steps 10
	eventually grep 'files not written' "$DAEMON_LOG"
	is 5010 samples
	rm "$CYCLESTAT_DIR/filler"
	soon 10 samples_in "$CYCLESTAT_DIR/$!.json"
	soon 2 files_in "$CYCLESTAT_DIR/exited"
	(($(stat -c %s "$CYCLESTAT_DIR/state/journal") > 10000))
}

@test "reset starts afresh, but the totals for Prometheus go on" {
	start_daemon --exited-count 1
	"$CLIENT" children 3
	spawn "$CLIENT" steps 100
	local pid=$!
	soon 109 samples
	cyclestatctl reset
	is 0 samples
	soon 0 samples_in "$CYCLESTAT_DIR/$pid.json"
	kill -USR1 "$pid"
	soon '[100,2,2]' dumped '.entries[].stats[] | [.count, .min, .max]'
	finish "$pid"
	"$CLIENT" children 2
	is 106 samples
	is 215 "$ROGUE" lifetime
}

@test "reset takes PIDs and names, and fails on one that matches nothing" {
	start_daemon
	CYCLESTAT_NAME=one "$CLIENT" brief 1
	CYCLESTAT_NAME=two "$CLIENT" brief 20
	spawn "$CLIENT" steps 300
	soon 321 samples
	cyclestatctl reset one $!
	is 20 samples
	run -1 cyclestatctl reset three
	[[ $output == *"'three'"* ]]
}

@test "submitted rows replace the last, and share the files of their process" {
	start_daemon
	spawn "$CLIENT" steps 100
	local pid=$!
	"$ROGUE" submits "$pid"
	soon 102 samples_in "$CYCLESTAT_DIR/$pid.json"
	finish "$pid"
	soon '["exited","exited"]' dumped '[.entries[].state]'
	is 102 samples
}
