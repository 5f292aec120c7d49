#!/usr/bin/env bash
# Time and memory of diff and of a scrape, at 100 and at 1,000 processes of different programs.
set -euo pipefail

scratch=$(mktemp -d)
children=()
trap '((${#children[@]} == 0)) || kill "${children[@]}"; wait; rm -rf "$scratch"' EXIT
cd "$scratch"
export PATH=$BUILD_DIR/ctl:$BUILD_DIR/daemon:$BUILD_DIR/tests/programs/.libs:$PATH
export LD_LIBRARY_PATH=$BUILD_DIR/libclient/.libs CYCLESTAT_DIR=$scratch/run

# start LOG COMMAND...
start() {
	"${@:2}" 2>"$1" &
	children+=($!)
}

# Waits for a test of the last child's progress.
await() {
	until "$@"; do
		kill -0 $!
		sleep 0.05
	done
}

# Prints the least of five times, in microseconds, and the peak memory in KiB.
measure() {
	local best='' began took
	for _ in 1 2 3 4 5; do
		began=${EPOCHREALTIME/[.,]/}
		command time -f %M -o memory "$@" >/dev/null
		took=$((${EPOCHREALTIME/[.,]/} - began))
		best=$((took < ${best:-took + 1} ? took : best))
	done
	echo "$best $(<memory)"
}

start daemon.log cyclestatd
await test -S "$CYCLESTAT_DIR/ipc/socket"
start serve.log cyclestatctl serve --listen :0 --token-file token --max-series 1000000
await grep -q serving serve.log
server=$!
scrape=(curl -sSf --noproxy '*' --oauth2-bearer "$(<token)" "$(grep -o 'http://.*' serve.log)")

protobuf='application/vnd.google.protobuf;proto=io.prometheus.client.MetricFamily;encoding=delimited'

# measure_scrape NAME TYPE. The memory is the server's peak so far.
measure_scrape() {
	local took
	read -r took _ < <(measure "${scrape[@]}" -H "Accept: $2")
	echo "$1 $took $(awk '/^VmHWM/ { print $2 }' "/proc/$server/status")"
}

started=0
for size in 100 1000; do
	for (( ; started < size; started++)); do
		CYCLESTAT_NAME=worker-$started every_kind $((100 + started))
	done
	cyclestatctl dump -o once.json
	# The same processes, as ten runs of a tenth as many programs.
	jq -c '.entries |= [to_entries[] | .value + {name: "p\(.key / 10 | floor)", run: (.key % 10 + 1)}
		| .stats[].dropped = {}]' once.json >runs.json
	{
		for format in table json html; do
			echo "diff,$format $(measure cyclestatctl diff --format $format runs.json runs.json)"
		done
		measure_scrape text text/plain
		measure_scrape protobuf "$protobuf"
	} >"$size.txt"
	echo "$size processes: $(jq '.entries | length' once.json) entries," \
		"$("${scrape[@]}" | grep -vc '^#') series"
done

paste 100.txt 1000.txt | awk '
	BEGIN { printf "%-11s%9s%9s%7s%11s%9s%7s   (target: about 10 at most)\n",
		"", "100", "1,000", "ratio", "100", "1,000", "ratio" }
	{ sub(/,/, " ", $1)
	  printf "%-11s%7.1fms%7.1fms%7.1f%8.1fMiB%6.1fMiB%7.1f\n",
		$1, $2 / 1e3, $5 / 1e3, $5 / $2, $3 / 1024, $6 / 1024, $6 / $3 }'
