# History: `cyclestatctl history`, and dump's --since and --until.
load ../harness
load daemon

# All that must add up exactly.
# shellcheck disable=SC2016 # It is jq's.
FIGURES='[.entries[] | .name as $program | .stats[] | select(.count != 0) |
	[$program, .name, .count, .sum, .min, .max, .bins, .value, .self, .off_ns]]'

# sliced FILTER [ARGUMENT...]: what jq makes of the array of slices.
sliced() {
	cyclestatctl history --format json "${@:2}" | jq -sc "$1"
}

now() {
	echo "@${EPOCHREALTIME/,/.}"
}

# step PID TOTAL: has it record more, in a slice of its own.
step() {
	sleep 0.25
	kill -USR1 "$1"
	soon "$2" "$ROGUE" lifetime
}

@test "slices add up to the lifetime's figures, over exits, resets and restarts" {
	start_daemon --history-slice 50ms --exited-count 3
	spawn "$CLIENT" steps 100
	local pid=$!
	soon 100 "$ROGUE" lifetime
	"$CLIENT" children 10
	step "$pid" 230
	stop_daemon
	start_daemon --history-slice 50ms --exited-count 3
	step "$pid" 330
	kill -KILL "$(child_of "$DAEMON_PID")"
	wait "$DAEMON_PID" || true
	start_daemon --history-slice 50ms --exited-count 3
	step "$pid" 430
	"$PROGRAMS/every_kind" 50
	local lifetime
	lifetime=$(dumped "$FIGURES" --by program)
	cyclestatctl reset
	is "$lifetime" dumped "$FIGURES" --since yesterday
	kill -KILL "$pid"
	soon '[]' dumped '[.entries[] | select(.state == "running")]'
	is "$lifetime" dumped "$FIGURES" --since yesterday
	is '[430,true]' sliced '[([.[].entries[].stats[].count] | add), length > 1]' daemon_client
}

@test "windows that meet share no sample, and say what they really cover" {
	start_daemon --history-slice 100ms
	spawn "$CLIENT" steps 100
	local pid=$! edge
	soon 100 samples --since -1h
	sleep 0.25
	# A request brings history up to date, however late the daemon's own rounds are.
	samples --since -1h
	edge=$(now)
	sleep 0.25
	samples --since -1h
	step "$pid" 200
	is '[[1,100]]' dumped '[.entries[].stats[] | [.max, .count]]' --until "$edge"
	is '[[2,100]]' dumped '[.entries[].stats[] | [.min, .count]]' --since "$edge" "$pid"
	is true dumped "(.time_ns - .interval_ns) / 1e9 | . <= ${edge#@} and . > ${edge#@} - 0.11" \
		--since "$edge"
	# It cannot go back further than the daemon does.
	is true dumped '.interval_ns < 600e9' --since yesterday
	for format in table histogram cacao json csv prometheus hdr html tree folded; do
		cyclestatctl dump --since "$edge" --format "$format" 2>said >/dev/null
		grep -E 'this covers .*, from .* to ' said
	done
	cyclestatctl dump --since "$edge" | grep -E '^daemon_client, uid [0-9]+, .*a window of .* up to '
	run -1 cyclestatctl dump --until yesterday
	[[ $output == *"history goes back only to"* ]]
}

SLOW_SLICES='map(select(.entries[0].stats[0] | .p99 / .hz > 0.02))'

@test "a lock incident is found from history alone, and its p99 is within 1%" {
	start_daemon --history-slice 500ms
	spawn "$PROGRAMS/lock_incident" >requests
	local pid=$! from to
	soon true sliced 'length >= 3'
	touch incident
	soon true sliced "$SLOW_SLICES | length >= 2"
	rm incident
	soon true sliced ".[-1:] | $SLOW_SLICES == []"
	touch enough
	wait "$pid"
	cyclestatctl history lock_incident | tee table
	grep -E '^from +length +count +per second +p50 +p99 +max' table
	grep -E 'ms .*############$' table
	read -r from to < <(sliced "$SLOW_SLICES"' | [.[0].time_ns - .[0].interval_ns, .[-1].time_ns] |
		map(. / 1e6 | round / 1e3) | join(" ")' | tr -d '"')
	cyclestatctl dump --since "@$from" --until "@$to" -o incident.json
	cyclestatctl dump --until "@$from" -o before.json
	# Requests come one after another, so the counts tell exactly which are in the window.
	# shellcheck disable=SC2016 # These are jq's.
	jq -e --slurpfile all requests --argjson before "$(samples_in before.json)" '
		.entries[0].stats[0] | (.p99 / .hz * 1e9) as $read |
		((.count * 99 / 100 | ceil) - 1) as $rank | $all[$before:$before + .count] as $during |
		[0, 1] | map(. as $bound | $during | map(.[$bound]) | sort | .[$rank]) | debug |
		$read > 30e6 and $read >= .[0] * 0.99 and $read <= .[1] * 1.01' incident.json
	run -1 cyclestatctl diff --statistic p99 before.json incident.json
}

has_gaps() {
	(($(cyclestatctl history --stat "$2" | grep -cE 's +0$') >= $1))
}

bar_has_sleep() {
	cyclestatctl history --stat "$1" | grep -E ' [0-9.]+m?s  #*-+$'
}

@test "a time in which no call ended has a line, and so has sleep a part of the bar" {
	start_daemon --history-slice 50ms
	touch hang
	spawn "$PROGRAMS/hung" recovers
	eventually has_gaps 1 request
	touch go
	eventually has_gaps 2 request
	eventually bar_has_sleep request
}

@test "a user sees only their own history" {
	require_root
	start_daemon
	as_user 1001 "$CLIENT" brief 10
	spawn_as 1002 "$CLIENT" steps 200
	local pid=$!
	soon 210 samples --since yesterday
	is 10 samples_seen_by 1001 --since yesterday
	is 200 samples_seen_by 1002 --since yesterday
	is 0 samples_seen_by 1003 --since yesterday
	run -1 as_user 1001 cyclestatctl history "$pid"
}

@test "past its limit history is dropped, and no window claims that time, even after a restart" {
	start_daemon --history-slice 50ms --user-history-bytes 32K
	local began
	"$CLIENT" wide 10
	soon 1000 samples --since yesterday
	began=$(dumped '.time_ns - .interval_ns' --since yesterday)
	for _ in {1..20}; do
		"$CLIENT" wide 10
		sleep 0.05
	done
	soon 21000 samples
	cyclestatctl status | grep 'history was cut short'
	for _ in 1 2; do
		is true dumped "($SAMPLES) < 21000 and .time_ns - .interval_ns > $began" --since yesterday
		stop_daemon
		start_daemon --history-slice 50ms --user-history-bytes 32K
	done
}

wakeups() {
	grep ctxt_switches "/proc/$(child_of "$DAEMON_PID")/status"
}

stays_asleep() {
	local before
	before=$(wakeups)
	sleep 1.2
	[[ $(wakeups) == "$before" ]]
}

@test "once its programs have ended, a daemon with history does not wake" {
	start_daemon --history-slice 20ms
	spawn "$CLIENT" steps 10
	soon 10 samples --since yesterday
	finish $!
	eventually stays_asleep
}

@test "every kind of stat has its lines, and names stay text" {
	start_daemon
	"$PROGRAMS/every_kind" 50
	cp "$CLIENT" $'odd\e[2J'
	./$'odd\e[2J' brief 1234
	run -0 cyclestatctl history --percentiles 75
	echo "$output"
	[[ $output == *p75* && $output == *1,234* && $output != *$'\e'* ]]
	is "$(dumped '[.entries[].stats[]] | length' --since yesterday)" grep -c '^from' <<<"$output"
	run -0 cyclestatctl history --stat v
	is 1 grep -c '^from' <<<"$output"
	run -1 cyclestatctl history nobody
	[[ $output == *"nothing that matches was recorded from"* ]]
}

# refused TEXT ARGUMENT...
refused() {
	run -2 cyclestatctl "${@:2}"
	[[ $output == *"$1"* ]]
}

@test "mistakes are named" {
	refused "not 'teatime'" dump --since teatime
	refused 'still to come' history --since +1h
	refused 'later than --since' dump --since -1h --until -2h
	refused 'cannot go with --file' dump --since -1h --file x.json
	refused 'kept by program' dump --since -1h --by process
	refused 'table or json' history --format csv
	run -2 cyclestatd --history-slice 0
	start_daemon --history-age 0
	run -1 cyclestatctl history
	[[ $output == *"keeps no history"* ]]
}
