#!/usr/bin/env bats
# Every sample is recorded or dropped, once, and reaches the daemon.

load ../harness
load library

TOTALS=$PROGRAMS/library_totals

@test "four threads of 10 million samples give exactly 40 million" {
	local each=10000000
	[[ -z ${SANITIZER:-} ]] || each=100000
	start_daemon
	"$TOTALS" four_threads $each
	shows "stat(\"shared\") | .count == 4 * $each and .sum == 499.5 * .count" \
		'stat("shared") | .min == 0 and .max == 999' 'drops == 0'
}

@test "after kill -9 every finished sample is there" {
	start_daemon
	run -137 "$TOTALS" killed 12345
	shows 'count("region") == 12345' 'stat("counter").value == 5'
}

all_threads_stand_still() {
	! grep -qs '^State:.[^TZ]' /proc/"$1"/task/*/status
}

@test "a dump is coherent and never falls, while threads record, are stopped and are killed" {
	local pid seen=1 signal error
	start_daemon
	spawn nice "$TOTALS" busy
	pid=$!
	comes_to_show 'count("busy") > 0'
	for signal in CONT STOP CONT STOP CONT KILL; do
		kill -"$signal" "$pid"
		# A writer that outruns the reader leaves the sum of its latest samples an estimate.
		error=0.001
		if [[ $signal != CONT ]]; then
			eventually all_threads_stand_still "$pid"
			error=0
		fi
		shows "stat(\"busy\") | .count >= $seen and .count == ([.bins[][2]] | add)" \
			"stat(\"busy\") | (.sum / ([.bins[] | .[0] * .[2]] | add) - 1 | fabs) <= $error"
		seen=$(query 'count("busy")')
	done
}

@test "1e8 samples take no more memory than a few, and all appear once a daemon starts" {
	local samples=100000000
	[[ -z ${SANITIZER:-} ]] || samples=100000
	spawn "$TOTALS" before_the_daemon $samples
	eventually test -e ready
	start_daemon
	touch go
	comes_to_show "count(\"early\") == $samples"
	# The program records a hundred times a second, and may take two seconds to come.
	holds 'count("late") <= 200'
}

@test "a program comes back to a new daemon by itself, and is counted once" {
	start_daemon
	spawn "$TOTALS" before_the_daemon 1000
	touch go
	comes_to_show 'count("early") == 1000'
	kill_daemon
	start_daemon
	comes_to_show 'count("early") == 1000'
}

@test "a program that exits before the daemon has accepted it is counted" {
	start_daemon
	kill -STOP "$DAEMON_PID"
	CYCLESTAT_TIMEOUT_MS=45 "$TOTALS" regions 7
	kill -CONT "$DAEMON_PID"
	comes_to_show 'count("region") == 7'
}

@test "a span that changes thread is right if it is elapsed, and otherwise dropped" {
	start_daemon
	"$TOTALS" across_threads
	shows 'stat("elapsed") | .count == 1 and ms(.min) >= 19.9' \
		'stat("plain") | .count == 0 and .dropped == {other_thread: 1}'
}

@test "each misuse is counted once, and spoils nothing" {
	start_daemon
	"$TOTALS" misuse
	shows 'stat("ended twice") | .count == 1001 and .dropped == {misuse: 1}' \
		'all(stat("resumed while running", "left late"); .dropped == {misuse: 1})' \
		'count("outer") == 1' 'drops("misuse") == 13' 'drops == 13' \
		'[stats | .count // .value // .allocs] | add == 1002'
}

@test "8,191 stats are kept, and the samples of any more are counted" {
	start_daemon
	"$TOTALS" many_stats 9000
	shows '[stats | select(.count == 1)] | length == 8191' 'drops("limit") == 809'
}

@test "the totals stay exact as the segment grows, and when it can grow no more" {
	skip_if_sanitized "its runtime needs a larger file"
	start_daemon
	"$TOTALS" wide_stats 200
	shows '[stats.count] | add == 20000' 'drops == 0'
	CYCLESTAT_NAME=full prlimit --fsize=200000 "$TOTALS" wide_stats 200
	dump full
	holds '([stats.count] | add) + drops("limit") == 20000' 'drops | within(1; 19999)'
}

@test "a new trial leaves the daemon's totals alone, and reports give the trimmed mean" {
	start_daemon
	"$TOTALS" trials
	shows 'stat("kernel") | .count == 30 and .sum == 12900' \
		'stat("kernel") | .trimmed_mean == 100 and .discarded == 1'
}

@test "odd names reach the daemon, and stay text in the program's own table" {
	start_daemon
	LC_ALL=C.UTF-8 "$TOTALS" odd_names >table
	iconv -f UTF-8 -t UTF-8 table >/dev/null
	run ! grep -q $'\033' table
	grep -qF '%s%n "quoted"' table
	shows '[stats.count] == [1, 1, 1, 1, 1]' 'count("") == 1' \
		'[stats.name | select(test("^é{100}[^\ufffd]+$"))] | length == 1' \
		'stat("long unit").unit | test("^é{11}~")'
}

@test "a reset inside a window takes nothing from it, and the deviation stays exact" {
	local dump
	start_daemon
	spawn "$TOTALS" two_bursts
	CYCLESTAT_RUN=1f spawn "$TOTALS" two_bursts
	eventually shows 'count("bursts") == 200'
	cyclestatctl dump --format json --interval 2s >window.json &
	dump=$!
	eventually grep -q nanosleep "/proc/$dump/wchan"
	kill -STOP "$dump"
	cyclestatctl reset
	touch go
	comes_to_show 'count("bursts") == 300'
	kill -CONT "$dump"
	wait "$dump"
	local exact='[.entries[].stats[] | [.count, .deviation]] == [[150, 28.723], [150, 28.723]]'
	jq -en "input | $exact" window.json
	dump
	holds "$exact"
}

@test "a window leaves out a program's earlier processes, whether or not run began them" {
	start_daemon
	"$TOTALS" regions 100
	CYCLESTAT_RUN=1f "$TOTALS" regions 30
	eventually shows 'count("region") == 130' '.entries[0].state == "exited"'
	cyclestatctl reset
	cyclestatctl dump --format json --interval 50ms | jq -en 'input | .entries == []'
}
