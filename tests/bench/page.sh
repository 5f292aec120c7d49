#!/usr/bin/env bash
# How long a page of many paths takes to write, and to open in Chromium until it is drawn.
# shellcheck disable=SC2016 # The variables in single quotes are jq's.
set -euo pipefail

SOURCE_DIR=$(realpath "${BASH_SOURCE[0]%/*}/../..")
source "$SOURCE_DIR/tests/e2e/synthetic.bash"
source "$SOURCE_DIR/tests/e2e/html_browser.bash"
export PATH=$BUILD_DIR/ctl:$PATH

scratch=$(mktemp -d)
trap 'stop_browser; rm -rf "$scratch"' EXIT
cd "$scratch"
start_browser "$scratch"
[[ -n ${BROWSER_DIR:-} ]] || { echo "needs chromium" >&2 && exit 77; }

printf '%8s %10s %10s\n' paths 'write, ms' 'open, ms'
for paths in 15000 100000; do
	synthesize paths.json 'timed(""; around(1e4)) as $stat
		| once([$stat + {name: "f\(range(2000))"}]) | .entries[0].paths = [range($paths) | {
			parent: (if . > 0 then (. - 1) / 4 | floor else null end), stat: "f\(. % 2000)",
			clock: "cputicks", count: 1, sum: 1000, self: 1000, switches: 1, off_ns: 500}]' \
		--argjson paths "$paths"
	for _ in 1 2 3; do
		start=${EPOCHREALTIME//[.,]/}
		cyclestatctl dump --file paths.json -o paths.html
		written=$(((${EPOCHREALTIME//[.,]/} - start) / 1000))
		visit paths.html
		expect 'shown(".graph div").length > 100' true
		printf '%8d %10d %10d\n' "$paths" "$written" "$(evaluate 'Math.round(performance.now())')"
	done
done
