#!/usr/bin/env bash
# How well diff judges four zlib calls, unprivileged and beside two busy loops: by snapshots of ten
# runs (COMPARISONS times), and with --run beside hyperfine (TRIALS times). It fails if --run misses a
# target.
set -euo pipefail

comparisons=${COMPARISONS:-20} trials=${TRIALS:-20}
scratch=$(mktemp -d)
loops=() longest_us=0
trap 'kill "${loops[@]}"; rm -rf "$scratch"' EXIT

# Another user may be unable to enter the build directory.
cp -P "$BUILD_DIR"/{ctl/cyclestatctl,daemon/cyclestatd,tests/programs/.libs/zlib_gate} \
	"$BUILD_DIR"/libclient/.libs/libcyclestat.so* "$scratch"
cat "$SOURCE_DIR"/common/*/*.c >"$scratch/text"
chmod -R a+rwX "$scratch"
cd "$scratch"
export PATH=$scratch:$PATH LD_LIBRARY_PATH=$scratch CYCLESTAT_DIR=$scratch/run

as_nobody=()
((EUID != 0)) || as_nobody=(setpriv --reuid 65534 --regid 65534 --clear-groups)

for _ in 1 2; do
	setpriv --pdeathsig KILL sh -c 'while :; do :; done' &
	loops+=($!)
done

# record FILE PERCENT_SLOWER
record() {
	"${as_nobody[@]}" cyclestatctl run --repeat 10 -o "$1" -- zlib_gate text "$2" 2>log ||
		{ cat log >&2 && exit 1; }
}

# judge LABEL ARGUMENT...: adds a line to the results, which says "inflate" if that regressed.
judge() {
	{ "${as_nobody[@]}" cyclestatctl diff --format json "${@:2}" </dev/null 2>log || true; } >diff.json
	jq -er --arg name "$1" '$name + ": " + .outcome +
		([.stats[] | select(.verdict == "regressed") | " in " + .name] | add // "")' \
		diff.json >>results || { cat log >&2 && exit 1; }
}

# hyperfine gives no verdict, so this takes any rise in its mean that passes Welch's test at 95%.
# race_hyperfine LABEL PERCENT_SLOWER RUNS
race_hyperfine() {
	CYCLESTAT=off "${as_nobody[@]}" hyperfine --shell none --runs "$3" --export-json hyperfine.json \
		'zlib_gate text 0' "zlib_gate text $2" >log 2>&1
	jq -r --arg name "$1" '.results | (.[1].mean - .[0].mean) as $rise |
		(map(.stddev * .stddev / (.times | length)) | add | sqrt) as $noise |
		$name + ": " + if $rise > 1.96 * $noise then "regression" else "pass" end' \
		hyperfine.json >>results
}

# trial LABEL PERCENT_SLOWER
trial() {
	local start=${EPOCHREALTIME/[.,]/} took_us run_us
	judge "diff --run, $1" --threshold 1.5 --time-limit 29s \
		--run 'zlib_gate text 0' "zlib_gate text $2"
	took_us=$((${EPOCHREALTIME/[.,]/} - start))
	((took_us < longest_us)) || longest_us=$took_us
	echo "$(tail -1 results), after $(jq .old_runs diff.json) pairs and $((took_us / 1000)) ms"

	# As many runs as fit in the same time.
	start=${EPOCHREALTIME/[.,]/}
	for _ in 1 2 3 4; do CYCLESTAT=off zlib_gate text 0; done
	run_us=$(((${EPOCHREALTIME/[.,]/} - start) / 4))
	race_hyperfine "hyperfine, $1" "$2" $((took_us / run_us / 2 + 2))
}

for ((i = 0; i < comparisons; i++)); do
	record same.json 0
	record old.json 0
	record slow.json 10
	judge "snapshots, unchanged" old.json same.json
	judge "snapshots by the mean, unchanged" --statistic mean old.json same.json
	judge "snapshots, inflate +10%" old.json slow.json
done
for ((i = 0; i < trials; i++)); do
	trial "unchanged" 0
	trial "inflate +3%" 3
done

echo
sort results | uniq -c

# Whatever fails the build counts as an alarm, but only the right stat as a catch.
caught=$(grep -cx 'diff --run, inflate +3%: regression in inflate' results || true)
alarms=$(grep -cE '^diff --run, unchanged: (regression|trouble)' results || true)
echo "diff --run caught $caught of $trials (target: 18 in 20), with $alarms false alarms (1 in 20)." \
	"The longest trial took $((longest_us / 1000)) ms (30 s)."
((20 * caught >= 18 * trials && 20 * alarms <= trials && longest_us <= 30000000))
