# Stopping, crashing and starting again.
load ../harness
load daemon

start_keeper() {
	mkdir -p "$CYCLESTAT_DIR/ipc"
	launch_daemon "$PROGRAMS/daemon_keeper" cyclestatd "$@"
}

# Sets BROKER and COLLECTOR, once both are up under the keeper.
find_halves() {
	"$ROGUE" refusals >/dev/null 2>&1 && BROKER=$(child_of "$DAEMON_PID") &&
		COLLECTOR=$(child_of "$BROKER")
}

# strike N: one of four ways to end the daemon.
strike() {
	eventually find_halves
	case $1 in
	0) kill -TERM "$BROKER" ;;
	1) kill -KILL "$BROKER" ;;
	2) kill -KILL "$COLLECTOR" ;;
	3) kill -KILL "$COLLECTOR" "$BROKER" ;;
	esac
	eventually has_ended "$BROKER"
	eventually has_ended "$COLLECTOR"
}

@test "if either half is killed, the other ends" {
	start_daemon
	local collector status=0
	collector=$(child_of "$DAEMON_PID")
	kill_daemon
	eventually has_ended "$collector"
	start_daemon
	kill -KILL "$(child_of "$DAEMON_PID")"
	wait "$DAEMON_PID" || status=$?
	DAEMON_PID=
	((status == 1))
	grep 'collector was ended by signal 9' "$DAEMON_LOG"
}

@test "exited processes, totals and resets survive a crash without systemd" {
	start_daemon --exited-count 4
	"$CLIENT" children 10
	cyclestatctl reset
	"$CLIENT" children 20
	local before
	before=$(dumped .entries)
	kill -KILL "$(child_of "$DAEMON_PID")"
	wait "$DAEMON_PID" || true
	start_daemon --exited-count 4
	is "$before" dumped .entries
	is 90 "$ROGUE" lifetime
}

step_and_ask() {
	kill -USR1 "$1"
	dumped '.entries[].notes // []'
}

@test "without systemd a running program keeps its figures, and is found again" {
	start_daemon
	spawn "$CLIENT" steps 100
	local pid=$!
	soon 100 samples
	stop_daemon
	start_daemon
	is '["running",100]' dumped '.entries[] | [.state, .stats[].count]'
	soon '[]' step_and_ask "$pid"
	finish "$pid"
	# It recorded a hundred of each number up to some N.
	is true dumped '.entries[].stats[] | .count == 100 * .max and .sum == .count * (.max + 1) / 2'
}

@test "a program that is killed while no daemon runs keeps what was read, with a note" {
	start_daemon
	spawn "$CLIENT" steps 100
	local pid=$!
	soon 100 samples
	stop_daemon
	kill -KILL "$pid"
	start_daemon
	soon '["exited",100]' dumped '.entries[] | [.state, .stats[].count]'
	dumped '.entries[].notes' | grep 'samples may be missing'
	is 100 samples --since yesterday
}

@test "if the daemon crashed too, the program keeps what history had of it" {
	start_daemon
	spawn "$CLIENT" steps 100
	local pid=$!
	soon 100 samples --since yesterday
	kill -KILL "$(child_of "$DAEMON_PID")"
	wait "$DAEMON_PID" || true
	kill -KILL "$pid"
	start_daemon
	soon '["exited",100]' dumped '.entries[] | [.state, .stats[].count]'
	is 100 samples --since yesterday
}

@test "a journal that is cut short or spoilt stops nothing" {
	start_daemon
	"$CLIENT" brief 10
	is 10 samples
	stop_daemon
	printf '\x50\0\0\0\2' >>"$CYCLESTAT_DIR/state/journal"
	start_daemon
	is 10 samples
	stop_daemon
	printf '\1\0\0\0\2' >>"$CYCLESTAT_DIR/state/journal"
	start_daemon
	is 10 samples
	grep 'journal.bad' "$DAEMON_LOG"
}

# What a later release might write: a change of type 127, and then a total of the program x. Each
# \xf0\1 is a number with the tag 60: a drop reason, a row's total and a field of the record.
@test "unknown changes, fields and drop reasons in the journal alter no figure" {
	start_daemon
	"$CLIENT" brief 10
	local before
	soon '"exited"' dumped '.entries[].state'
	before=$(dumped .entries)
	stop_daemon
	{
		printf '\3\0\0\0\x7f\4\1'
		printf '\x25\0\0\0\2\4\2\x0a\x15\1x\0\x35\x18\6\x15\1x\x32\xf0\1\3\0'
		printf '\x3a\5\1c\x0c\2\x1e\x54\5\xf0\1\x09\0\0\0\xf0\1\7'
	} >>"$CYCLESTAT_DIR/state/journal"
	start_daemon
	is "$before" dumped .entries daemon_client
	is '[{"unknown":3},5]' dumped '.entries[] | [.dropped, .stats[].value]' x
	[[ ! -e $CYCLESTAT_DIR/state/journal.bad ]]
}

# The journal has totals, tagged runs, exited processes and a running one that was reset. Beside it
# is what 0.1.0 made of it. Whether the running one's PID is in use here decides what is left out.
@test "the state that 0.1.0 left opens whole, and again once it is rewritten" {
	local expected figures='.entries | map(del(.state, .notes[1], .paths, .open,
		.stats[].slow, .stats[].deviation_binned))'
	expected=$(jq -c "$figures" "$SOURCE_DIR/tests/data/journal1.json")
	start_daemon
	stop_daemon
	cat "$SOURCE_DIR/tests/data/journal1" >"$CYCLESTAT_DIR/state/journal"
	for _ in 1 2; do
		start_daemon --exited-age 40000d
		is true dumped "($figures | sort) == ($expected | sort)"
		is 248 "$ROGUE" lifetime
		stop_daemon
	done
	start_daemon
	is 60 "$ROGUE" tagged 2748
}

@test "with an fd store an idle program, and its reset, survive every kind of end" {
	start_keeper
	spawn "$CLIENT" steps 100
	local pid=$! id
	soon 100 samples
	cyclestatctl reset
	kill -USR1 "$pid"
	soon 100 samples
	id=$(dumped '.entries[].id')
	for way in 0 1 2 3; do
		strike "$way"
		is "[$id,\"running\",200,[]]" dumped '.entries[] | [.id, .state, .stats[].sum, .notes // []]'
	done
	kill -STOP "$DAEMON_PID"
	strike 3
	kill -KILL "$pid"
	kill -CONT "$DAEMON_PID"
	soon '["exited",200]' dumped '.entries[] | [.state, .stats[].sum]'
	is 200 "$ROGUE" lifetime
}

@test "with an fd store, a process that dies between two daemons shows where it was" {
	start_keeper
	touch hang
	spawn "$PROGRAMS/hung" recovers
	local pid=$!
	eventually test -e hung
	eventually test -e "$CYCLESTAT_DIR/$pid.txt"
	strike 0
	eventually find_halves
	kill -STOP "$DAEMON_PID"
	strike 3
	kill -KILL "$pid"
	wait "$pid" || true
	kill -CONT "$DAEMON_PID"
	soon '["cut off",true,3]' dumped '.entries[].open[] | select(.thread == "hung") |
		[.state, .at_least, (.scopes | length)]'
}

descriptors() {
	find "/proc/$COLLECTOR/fd" -mindepth 1 | wc -l
}

# chaos WAY...: ends the daemon in those ways while programs come and go.
chaos() {
	local ways=("$@") totals='[.entries[].stats[]] | [(map(.count) | add), (map(.sum) | add)]'
	start_keeper --exited-count 16 --history-slice 20ms
	eventually find_halves
	local idle
	idle=$(descriptors)
	RANDOM=${TEST_SEED:-1}
	spawn "$PROGRAMS/daemon_chaos" "$RANDOM" "$ROGUE" refusals >recorded
	local chaos=$!
	for _ in $(seq "${CHAOS_STRIKES:-16}"); do
		sleep "0.0$((RANDOM % 10))"
		strike "${ways[RANDOM % $#]}"
	done
	touch enough
	wait "$chaos"
	is "$(<recorded)" dumped "$totals"
	is "$(<recorded)" dumped "$totals" --since yesterday
	soon 0 dumped '[.entries[] | select(.state == "running")] | length'
	eventually find_halves
	eventually test "$(descriptors)" -le $((idle + 2))
	soon 32 files_in "$CYCLESTAT_DIR/exited"
	is 0 files_in "$CYCLESTAT_DIR"
	strike 0
	eventually find_halves
	is 3 cat stored # the socket and the link
}

@test "chaos: every sample is counted exactly once, and nothing piles up" {
	chaos 0 2
}

# A broker that is killed takes with it the HELLO that it holds just then, which only a program that
# is still running can make good. These are, since they wait for their counters.
@test "chaos: so it is if the broker is killed too" {
	CYCLESTAT_EVENTS=page-faults chaos 0 1 2 3
}
