# For the guest tests that record with tests/programs/known_work, and judge what the daemon says.
# An instruction takes one cycle, which is one nanosecond.
# shellcheck disable=SC2016 # The guest and jq expand what is quoted.

load guest

SERVICE_GROUP=/sys/fs/cgroup/system.slice/cyclestatd.service

# Each test's processes go by a name of their own.
setup() {
	NAME=test$BATS_SUITE_TEST_NUMBER
	SNAPSHOT=$BATS_TEST_TMPDIR/snapshot.json
	guest "test -d $SERVICE_GROUP || systemctl start cyclestatd"
}

teardown() {
	cleanup
	[[ -z ${UNDO:-} ]] || guest "$UNDO"
}

# change SCRIPT UNDO: runs the first now, and the second when the test ends.
change() {
	UNDO="$2; ${UNDO:-}"
	guest "$1"
}

configure_daemon() {
	local file=/etc/cyclestatd.conf restart='systemctl restart cyclestatd'
	change "echo '$1' >$file; $restart" "rm $file; $restart"
}

# dump [ARGUMENT...]: keeps the figures of this test's processes.
dump() {
	guest cyclestatctl dump --format json "$@" "$NAME" >"$SNAPSHOT"
}

# record COMMAND...: runs it as alice, and then dumps.
record() {
	guest_as alice "set -f; export CYCLESTAT_NAME=$NAME; $*"
	dump
}

await_stop() {
	guest_until "grep -q '^State:.T' /proc/$1/status"
}

# begin COMMAND...: starts it as alice, as $PID, and returns once it has stopped itself.
begin() {
	PID=$(guest_spawn alice "CYCLESTAT_NAME=$NAME $*")
	await_stop "$PID"
}

# Lets it go on until it stops itself again.
proceed() {
	guest kill -CONT "$PID"
	await_stop "$PID"
}

# expect CONDITION: a jq expression on the one entry that was dumped.
expect() {
	jq --exit-status '
		def ms: . * 1000000;
		def near($goal; $slack): . != null and . >= $goal - $slack and . <= $goal + $slack;
		def rows($name): .stats[] | select(.name == $name);
		def stat($name): [rows($name)] | if length == 1 then .[0] else error("rows: \(.)") end;
		def ns: if .hz then .sum * 1e9 / .hz else .sum end;
		def lost: [.dropped[]] | add // 0;
		def noted($text): any(.notes[]; test($text));
		.entries | length == 1 and (.[0] | '"$1"')' "$SNAPSHOT" >/dev/null && return
	jq --compact-output '.entries[] | {pid, state, notes, dropped}, (.stats[] | {name, clock, hz,
		count, dropped, min, max, sum, switches, off_ns, wait_ns, sleep_ns, events})' "$SNAPSHOT"
	return 1
}

# expect_stat NAME CONDITION
expect_stat() {
	expect "stat(\"$1\") | $2"
}
