#!/usr/bin/env bats
# Slow calls, from the program's threads to `cyclestatctl slow`.

load ../harness
load daemon
load library

SHOP=$PROGRAMS/shop
SECRETS='[.entries[].stats[].slow[]?.tags[] | select(startswith("secret")) | .[7:8]] | sort | add'

# shellcheck disable=SC2016 # These are jq's variables.
JQ_DEFINITIONS+='
	def calls($stat; $tag): [stat($stat).slow[] | select(.tags[0] == $tag)];
	def inside($name): .inside[] | select(.name == $name);
	def each($tag; condition): calls("request"; $tag) |
		(map(.tags[1]) | unique | length) == 4 and length == 4 and all(condition);
'

# The odd sleep whose wake-up the kernel does not trace is only known to be off the CPU.
faults_are_found() {
	dump "$1"
	holds 'count("request") == 100000' \
		'each("sleep"; inside("db").off_ns >= 190e6 and inside("lock").elapsed_ns < 190e6)' \
		'each("lock"; inside("lock").off_ns >= 190e6)' \
		'each("loop"; inside("parse").run_ns >= 50e6)' \
		'each("crowd"; inside("render") | .elapsed_ns >= 149e6 and .wait_ns > .elapsed_ns / 4)' \
		'each("retries"; .left_out > 0 and (.children[] | select(.name == "send").count) == 2000)'
	cyclestatctl slow "$1" --stat request --format trace >trace.json
	jq -r '.traceEvents[].args | select(.why) | "\(.tags[0]): \(.why)"' trace.json >verdicts
	cat verdicts
	is 4 grep -cE '^sleep: db: .*(asleep in (clock_)?nanosleep|off the CPU).*, usually [0-9]' verdicts
	is 4 grep -cE '^lock: lock: .*(asleep in futex|off the CPU).*, usually [0-9]' verdicts
	is 4 grep -c '^loop: parse: ' verdicts
	is 4 grep -c '^crowd: render: .*waiting for a CPU' verdicts
	is 4 grep -c '^retries: send: 2,000 calls in .*, usually 1\(;\|$\)' verdicts
	grep -q 'asleep in futex' verdicts
}

# ask_for_call TURN
ask_for_call() {
	touch "$1"
	eventually test -e "$1.done"
}

@test "20 slow requests among 100,000 are found with tag and cause, also after kill -9" {
	require_root
	start_daemon_with_cputicks
	spawn "$SHOP" faults
	local pid=$!
	PATIENCE=120 eventually test -e "done"
	faults_are_found "$pid"
	kill -KILL "$pid"
	soon '["exited"]' dumped '[.entries[].state]'
	faults_are_found "$pid"
	cyclestatctl slow >table
	is 3 grep -c "^request took .* in shop $pid, thread " table
	is 3 grep -c '^> ' table
	(($(wc -l <table) < 70))
	cyclestatctl dump --details | grep -A6 '^slowest' | grep -E '^lock +([0-9]{3}ms|[0-9.]+s) +[0-9.]+[nu]s '
}

@test "warm-up hides no later call, and a change of regime does not flood" {
	start_daemon_with_cputicks
	cyclestatctl run -o dump.json -- "$SHOP" warm_up end
	holds 'calls("step"; "late") | length == 1'
	cyclestatctl run -o dump.json -- "$SHOP" new_regime end
	# Of 1,000, with room for 51. One that lost its CPU is slow in any regime.
	holds '[calls("step"; "early", "late") | length] == [1, 1]' \
		'calls("step"; "regime") | map(select(.elapsed_ns < 400e3)) | length <= 12'
}

@test "each call is in one slice, and in the total, over a reset, a restart and an exit" {
	local options=(--history-slice 50ms --exited-count 1) edge
	start_daemon "${options[@]}"
	spawn "$SHOP" on_demand
	local pid=$!
	ask_for_call 1
	soon '"1"' dumped "$SECRETS" --since -1h
	cyclestatctl reset
	is null dumped "$SECRETS"
	sleep 0.15
	samples --since -1h
	edge=@${EPOCHREALTIME/,/.}
	sleep 0.15
	samples --since -1h
	ask_for_call 2
	soon '"12"' dumped "$SECRETS" --since -1h
	stop_daemon
	start_daemon "${options[@]}"
	soon '"2"' dumped "$SECRETS" "$pid"
	ask_for_call 3
	kill -KILL "$pid"
	soon '["exited"]' dumped '[.entries[].state]'
	"$CLIENT" children 1
	soon '[null]' dumped '[.entries[].pid]' shop
	is '"23"' dumped "$SECRETS"
	is '"123"' dumped "$SECRETS" --since -1h
	is '"1"' dumped "$SECRETS" --until "$edge"
	is '"23"' dumped "$SECRETS" --since "$edge"
	cyclestatctl slow --since "$edge" --details shop | grep "^step took .* in shop $pid, "
}

@test "tags stay text, and reach only those who may see the process" {
	require_root
	start_daemon --history-slice 50ms
	spawn "$SHOP" on_demand
	local pid=$! window
	ask_for_call 1
	soon '"1"' dumped "$SECRETS" --since -1h
	cyclestatctl slow --details | grep -F '"secret 1 <b>\x1b[2J""'
	cyclestatctl slow --format trace |
		jq -e '[.traceEvents[].args.tags[0]?] | index("secret 1 <b>\u001b[2J\"")'
	kill -KILL "$pid"
	eventually compgen -G "$CYCLESTAT_DIR/exited/*.json"
	for window in '' --since=-1h; do
		as_nobody cyclestatctl slow --format json ${window:+"$window"} >>seen
		cyclestatctl dump --format prometheus ${window:+"$window"} >>seen
	done
	cat "$CYCLESTAT_DIR"/exited/* >>seen
	as_nobody grep -rs secret "$CYCLESTAT_DIR" >>seen || true
	grep -q step seen
	run ! grep secret seen
}

@test "slow says what is wrong with a request" {
	local empty=$SOURCE_DIR/tests/data/version1.json
	run -0 cyclestatctl slow --file "$empty"
	[[ $output == *"no slow call was kept"* ]]
	run -1 cyclestatctl slow --file "$empty" nobody
	run -1 cyclestatctl slow --file "$empty" --stat nothing
	run -2 cyclestatctl slow --file "$empty" --since -1h
	run -2 cyclestatctl slow --format csv
	jq '.entries[0].stats[0].slow = [{inside: [{name: "db", depth: 2}]}]' "$empty" >damaged.json
	run -1 cyclestatctl slow --file damaged.json
	[[ $output == *'"depth" does not follow'* ]]
}
