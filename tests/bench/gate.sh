#!/usr/bin/env bash
# How well diff judges zlib at its default settings, unprivileged, with 10 runs a side.
set -euo pipefail

comparisons=${COMPARISONS:-20}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Another user may be unable to enter the build directory.
cp -P "$BUILD_DIR"/{ctl/cyclestatctl,daemon/cyclestatd,tests/programs/.libs/zlib_gate} \
	"$BUILD_DIR"/libclient/.libs/libcyclestat.so* "$scratch"
cat "$SOURCE_DIR"/common/*.c >"$scratch/text"
chmod -R a+rwX "$scratch"
cd "$scratch"
export PATH=$scratch:$PATH LD_LIBRARY_PATH=$scratch CYCLESTAT_DIR=$scratch/run

as_nobody=()
((EUID != 0)) || as_nobody=(setpriv --reuid 65534 --regid 65534 --clear-groups)

# record FILE PERCENT_SLOWER
record() {
	"${as_nobody[@]}" cyclestatctl run --repeat 10 -o "$1" -- zlib_gate text "$2" 2>log ||
		{ cat log >&2 && exit 1; }
}

false_alarms=0 caught=0
for ((i = 0; i < comparisons; i++)); do
	record same.json 0
	record old.json 0
	record slow.json 10
	cyclestatctl diff old.json same.json >same.txt || {
		false_alarms=$((false_alarms + 1))
		cat same.txt
	}
	cyclestatctl diff old.json slow.json >slow.txt && status=0 || status=$?
	if ((status == 1)) && grep -q '^inflate .* regressed$' slow.txt; then
		caught=$((caught + 1))
	else
		cat slow.txt
	fi
done

echo "The last comparison, in which inflate does 10% more:"
cat slow.txt
echo
printf '%-24s %3d in %d   (target: %s)\n' \
	"false alarms" "$false_alarms" "$comparisons" "at most 1 in 20" \
	"10% slowdowns caught" "$caught" "$comparisons" "at least 18 in 20"
