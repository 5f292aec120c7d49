#!/usr/bin/env bash
# What the library costs: with no daemon, with one, and switched off.
set -euo pipefail

built=$BUILD_DIR/tests/bench
scratch=$(mktemp -d)
children=()
trap '((${#children[@]} == 0)) || kill "${children[@]}"; wait; rm -rf "$scratch"' EXIT

chmod a+rx "$scratch"
mkdir "$scratch/mmv"
export CYCLESTAT_DIR=$scratch/run PCP_TMP_DIR=$scratch

# LTTng's daemon keeps to $LTTNG_HOME for any user but root.
not_root=()
((EUID != 0)) || not_root=(unshare --map-user=1000 --map-group=1000)

start_lttng() {
	local sessiond prefix
	sessiond=$(command -v lttng-sessiond) || return 0
	prefix=${sessiond%/bin/*}
	export LTTNG_HOME=$scratch
	"${not_root[@]}" "$sessiond" --quiet --no-kernel \
		--consumerd64-path "$(find "$prefix"/lib/*/lttng -name lttng-consumerd)" &
	children+=($!)
	until lttng_do create bench --snapshot --no-output 2>/dev/null; do
		kill -0 $!
		sleep 0.1
	done
	lttng_do enable-event --userspace 'bench:*'
	lttng_do start
}

lttng_do() {
	"${not_root[@]}" lttng --quiet --no-sessiond "$@"
}

region() {
	"$@" "$built/region" "$built/.libs/loops.so"
}

setup() {
	"$built/setup" "$built/no_region" "$built/one_region" \
		"$BUILD_DIR/libclient/.libs/libcyclestat.so" "$1"
}

start_daemon() {
	"$BUILD_DIR/daemon/cyclestatd" 2>"$scratch/log" &
	children+=($!)
	until [[ -S $CYCLESTAT_DIR/ipc/socket ]]; do
		kill -0 $!
		sleep 0.05
	done
}

echo "--- With no daemon"
start_lttng
region "${not_root[@]}"
setup 1.3
echo
echo "--- Switched off"
CYCLESTAT=off region
echo
echo "--- With a daemon"
start_daemon
region
setup 1.5 | sed "/^Resident/,\$d" # the daemon shares those pages, which hides their size
echo
echo "--- While the daemon serves one full dump after another"
while "$BUILD_DIR/ctl/cyclestatctl" dump --format json; do :; done >/dev/null 2>&1 &
children+=($!)
setup 1.5 | sed -n '/^A new thread/,/^$/p'
