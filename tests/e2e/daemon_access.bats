# Who may see what, and what a bad client costs the others.
load ../harness
load daemon

@test "a user sees, reads and resets only their own; root and the group see all" {
	require_root
	start_daemon --user 3000 --group 3001 --exited-count 1
	as_user 1001 "$CLIENT" children 3
	spawn_as 1001 "$CLIENT" steps 100
	local file=$CYCLESTAT_DIR/$!.json
	spawn_as 1002 "$CLIENT" steps 2000
	soon 2109 samples
	is 109 samples_seen_by 1001
	is 2000 samples_seen_by 1002
	is 2000 as_user 1002 "$ROGUE" lifetime
	is 2109 samples_seen_by 3001
	is 2109 setpriv --reuid 1003 --regid 1003 --groups 7,3001 "$ROGUE" lifetime

	eventually test -e "$file"
	soon 2 files_in "$CYCLESTAT_DIR/exited"
	for file in "$file" "$CYCLESTAT_DIR"/exited/*; do
		as_user 1001 test -r "$file"
		as_user 3001 test -r "$file"
		run ! as_user 1002 cat "$file"
		run ! as_user 1001 test -w "$file"
		run ! as_user 1001 rm -f "$file"
	done
	run ! as_user 3001 cat "$CYCLESTAT_DIR/state/journal"

	run -1 as_user 1003 cyclestatctl reset daemon_client
	as_user 1002 cyclestatctl reset
	is 109 samples
	run -1 as_user 1001 "$ROGUE" submits $$
	[[ $output == *"not permitted"* ]]
}

# status_of PID FIELD
status_of() {
	awk -v field="$2:" '$1 == field { print $2 }' "/proc/$1/status"
}

@test "the broker keeps five capabilities, and the collector none" {
	require_root
	start_daemon --user 3000
	local collector held
	collector=$(child_of "$DAEMON_PID")
	# CAP_BPF, CAP_PERFMON, CAP_SYS_ADMIN and CAP_SYS_PTRACE, as far as this machine has them.
	held=$(printf %016x $((0xc000280004 & 0x$(status_of $$ CapPrm))))
	is "$held" status_of "$DAEMON_PID" CapPrm
	is "$held" status_of "$DAEMON_PID" CapBnd
	for set in CapPrm CapEff CapInh CapAmb; do
		is 0000000000000000 status_of "$collector" "$set"
	done
	for pid in "$DAEMON_PID" "$collector"; do
		is 3000 status_of "$pid" Uid
		is 1 status_of "$pid" NoNewPrivs
	done
	is "" find "/proc/$collector/fd" -lname '*perf_event*' -o -lname '*bpf*'
}

@test "the daemon works without privilege" {
	start_daemon_as_nobody
	spawn "${AS_NOBODY[@]}" "$CLIENT" steps 10
	soon 10 samples_in "$CYCLESTAT_DIR/$!.json"
	is 10 samples
}

@test "what is not a properly sealed memfd is refused" {
	start_daemon
	"$ROGUE" unsealed
	is "3 segments refused: not a sealed memfd" "$ROGUE" refusals
	grep 'not a sealed memfd' "$DAEMON_LOG"
	is 0 dumped '.entries | length'
}

@test "so is one of huge pages" {
	start_daemon
	run "$ROGUE" huge_pages
	((status != 77)) || skip_for_hardware "huge pages"
	is "1 segments refused: not a sealed memfd" "$ROGUE" refusals
}

@test "sockets that linger when they are closed hold nobody up" {
	start_daemon
	local collector
	collector=$(child_of "$DAEMON_PID")
	# So that the daemon's references are the last.
	kill -STOP "$collector" "$DAEMON_PID"
	spawn "$ROGUE" lingers
	eventually test -e sent
	kill -CONT "$DAEMON_PID"
	"$CLIENT" brief 10
	kill -CONT "$collector"
	is 10 samples
	is "1 segments refused: not a sealed memfd" "$ROGUE" refusals
}

@test "a segment of a newer version is refused as that" {
	start_daemon
	"$ROGUE" newer
	is "1 segments refused: from a newer libcyclestat" "$ROGUE" refusals
}

@test "a segment of an older version is refused, with the remedy" {
	start_daemon
	"$ROGUE" older
	cyclestatctl status | grep '1 segments refused: from an older.*restart or relink the program'
}

@test "a huge sparse segment is refused, and none of it is allocated" {
	start_daemon
	"$ROGUE" sparse
	is "1 segments refused: malformed" "$ROGUE" refusals
}

@test "a client that scribbles during dumps is refused visibly, and the others are unharmed" {
	start_daemon
	spawn "$CLIENT" steps 10
	CYCLESTAT_NAME=scribbler spawn "$CLIENT" scribbles
	soon 50010 samples
	touch scribble
	until [[ -e scribbled ]]; do
		is 10 dumped '.entries[] | select(.name == "daemon_client") | .stats[].count'
	done
	is '["refused: malformed"]' dumped '.entries[].notes' scribbler
	is 10 samples
}

@test "garbage requests are answered with an error, and change nothing" {
	start_daemon
	"$CLIENT" brief 10
	as_nobody "$ROGUE" babbles
	is 10 samples
}

@test "a client that never reads a large reply holds nobody up" {
	start_daemon
	spawn "$CLIENT" wide_and_waits 3000
	eventually test -e recorded
	spawn "$ROGUE" never_reads 2
	eventually test -e asked
	"$CLIENT" brief 1
	is 300001 "$ROGUE" lifetime
}

@test "too many requests at once are refused for that user alone" {
	require_root
	start_daemon
	spawn_as 1001 "$ROGUE" never_asks 40
	soon "8 requests refused: too many at once" "$ROGUE" refusals
	run -1 as_user 1001 cyclestatctl dump
	[[ $output == *"too many of your requests"* ]]
	is 0 as_user 1002 "$ROGUE" lifetime
	kill $!
	soon 0 as_user 1001 "$ROGUE" lifetime
}

@test "one user may have over 4,096 processes" {
	(($(ulimit -Hn) >= 10000)) || skip "needs 10,000 descriptors"
	start_daemon
	spawn "$ROGUE" crowds 4100
	PATIENCE=120 eventually test -e crowded
	is '[4100,4100]' dumped '.entries[] | [.processes, .dropped.misuse]' --by program
}

@test "past the limits on processes and memory only that user is refused" {
	require_root
	start_daemon --user-processes 3 --user-segment-bytes 1M
	spawn_as 1001 "$ROGUE" crowds 5
	eventually test -e crowded
	as_user 1002 "$CLIENT" wide 2000
	spawn_as 1003 "$CLIENT" steps 10
	soon 10 samples
	is "2 processes refused: too many (user-processes)" as_user 1001 "$ROGUE" refusals
	as_user 1002 "$ROGUE" refusals | grep 'too much memory'
	is "" as_user 1003 "$ROGUE" refusals
}

@test "one user's exits do not push another's into the totals" {
	require_root
	start_daemon --exited-count 4
	as_user 1001 "$CLIENT" brief 1
	as_user 1002 "$CLIENT" children 20
	is 1 dumped '[.entries[] | select(.uid == 1001 and .pid != null)] | length'
}

@test "past the limit on programs, the stalest total becomes a count of drops" {
	start_daemon --exited-bytes 0 --user-programs 3
	for name in a b c a d; do
		CYCLESTAT_NAME=$name "$CLIENT" brief 10
	done
	local totals='[["(other programs)",20],["a",20],["d",10]]'
	is "$totals" dumped '[.entries[] | [.name, .dropped.limit // .stats[].count]] | sort'
	"$ROGUE" refusals | grep '^2 totals dropped'
	kill_daemon
	start_daemon --exited-bytes 0 --user-programs 3
	is "$totals" dumped '[.entries[] | [.name, .dropped.limit // .stats[].count]] | sort'
}

@test "a total that grows without end counts drops, and pushes out no other" {
	start_daemon --exited-bytes 0 --user-total-bytes 16K
	CYCLESTAT_NAME=modest "$CLIENT" brief 10
	for _ in {1..6}; do
		"$CLIENT" wide 10
	done
	local dropped
	dropped=$(dumped '.entries[].dropped.limit' daemon_client)
	((dropped >= 2000 && dropped + $(samples daemon_client) == 6000))
	is 10 samples modest
}

@test "one user's files stay within half of file-bytes" {
	start_daemon --file-bytes 64K
	spawn "$CLIENT" wide_and_waits 100
	eventually grep 'files not written' "$DAEMON_LOG"
	spawn "$CLIENT" steps 10
	soon 10 samples_in "$CYCLESTAT_DIR/$!.json"
	is 2 files_in "$CYCLESTAT_DIR"
}
