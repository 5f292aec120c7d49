#!/usr/bin/env bash
# What the daemon costs when idle, with up to 1,000 busy processes, and over 10,000 short runs.
set -euo pipefail

# The runtime directory belongs on a tmpfs, as /run is.
scratch=$(mktemp -d /dev/shm/cyclestat-bench.XXXXXX)
crowds=()
daemon=
trap 'kill "${crowds[@]}" $daemon; wait; rm -rf "$scratch"' EXIT
cd "$scratch"
export PATH=$BUILD_DIR/ctl:$BUILD_DIR/daemon:$PATH
PATH=$BUILD_DIR/tests/bench/.libs:$BUILD_DIR/tests/programs/.libs:$PATH
export LD_LIBRARY_PATH=$BUILD_DIR/libclient/.libs CYCLESTAT_DIR=$scratch/run
export CYCLESTAT_TIMEOUT_MS=2000

await() {
	until "$@"; do
		kill -0 $!
		sleep 0.05
	done
}

# show WHAT EXPRESSION UNIT [TARGET]
show() {
	awk "BEGIN { printf \"%-58s %9.2f %-7s%s\n\", \"$1\", $2, \"$3\", \"${4:+(target $4)}\" }"
}

# sum FILE PROGRAM: adds up what awk finds in that file of both halves.
sum() {
	awk "$2"' END { printf "%.0f\n", sum }' "/proc/$daemon/$1" "/proc/$collector/$1"
}

# shellcheck disable=SC2016 # These are awk's.
{
	switches() { sum status '/ctxt_switches/ { sum += $2 }'; }
	own_kib() { sum status '/^RssAnon/ { sum += $2 }'; }
	cpu_ns() { sum schedstat '{ sum += $1 }'; }
}

# median_us ROUNDS COMMAND...
median_us() {
	local round began
	for ((round = 0; round < $1; round++)); do
		began=${EPOCHREALTIME/[.,]/}
		"${@:2}" >/dev/null
		echo $((${EPOCHREALTIME/[.,]/} - began))
	done | sort -n | sed -n "$(($1 / 2 + 1))p"
}

peak_kib() {
	{ command time -f %M "$@" >/dev/null; } 2>&1
}

add_processes() {
	rm -f ready
	busy "$1" scopes >ready &
	crowds+=($!)
	await test -s ready
}

share_of_core() {
	local before
	sleep 1
	before=$(cpu_ns)
	sleep "$1"
	echo "($(cpu_ns) - $before) / $1 / 1e7"
}

oldest_file_seconds() {
	for _ in {1..30}; do
		find run -maxdepth 1 -name '*.json' -printf "$EPOCHREALTIME %T@\n"
		sleep 0.1
	done | awk '$1 - $2 > most { most = $1 - $2 } END { print most }'
}

# seconds_to_renew COUNT SECONDS: at the rate of the last so many.
seconds_to_renew() {
	echo "$1 * $2 / $(find run -maxdepth 1 -name '*.json' -newermt "-$2 seconds" | wc -l)"
}

cyclestatd &
daemon=$!
await test -S run/ipc/socket
collector=$(pgrep -P "$daemon")
sleep 0.5
before=$(switches)
sleep 3
show "wake-ups in 3 s with no clients" "$(switches) - $before" "" 0

for runs in 2000 8000; do
	daemon_client children "$runs"
	sleep 2
	memory[runs]=$(own_kib)
	files[runs]=$(du -sk --exclude=state run | cut -f1)
done
count=$(cyclestatctl dump --by program --format json | jq '.entries[].stats[].count')
show "10,000 short runs: samples missing" "30000 - $count" "" 0
show "  memory, beside that after 2,000" "${memory[8000]} / ${memory[2000]}" x flat
show "  files, beside those after 2,000" "${files[8000]} / ${files[2000]}" x flat
cyclestatctl reset

add_processes 1
one=$(pgrep -P $!)
alone=$(median_us 101 cyclestatctl dump "$one")
add_processes 49
show "50 busy processes: age of the oldest file" "$(oldest_file_seconds)" s 2
show "  daemon's share of a core" "$(share_of_core 4)" %

for size in 100 1000; do
	add_processes $((size == 100 ? 50 : 900))
	table[size]=$(median_us 5 cyclestatctl dump)
	programs[size]=$(median_us 5 cyclestatctl dump --by program)
	peak[size]=$(peak_kib cyclestatctl dump)
done
# The first slice has all that they recorded as they started, and the journal's growth is uneven.
sleep 10
show "1,000 busy processes: daemon's share of a core" "$(share_of_core 20)" % 3
show "  time to renew all their files" "$(seconds_to_renew 1000 20)" s
show "  daemon's own memory" "$(own_kib) / 1024" MiB 64
show "  dump of one, beside its time alone ($alone us)" \
	"$(median_us 101 cyclestatctl dump "$one") / $alone" x 1.5
ps_line_us="$(median_us 5 ps aux) / $(ps aux | wc -l)"
show "  table, per line, beside ps aux" \
	"${table[1000]} / $(cyclestatctl dump | wc -l) / ($ps_line_us)" x 0.5
show "  the same per stat, which takes several lines" "${table[1000]} / 22000 / ($ps_line_us)" x
show "  table ($((table[1000] / 1000)) ms), beside that of 100" \
	"${table[1000]} / ${table[100]}" x 10
show "  its memory ($((peak[1000] / 1024)) MiB), beside that of 100" \
	"${peak[1000]} / ${peak[100]}" x 10
show "  table by program ($((programs[1000] / 1000)) ms), beside that of 100" \
	"${programs[1000]} / ${programs[100]}" x 10
