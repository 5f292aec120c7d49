#!/bin/bash
# Builds a program against the installed library, and finds its region through the installed
# daemon and tool. PATH and PKG_CONFIG_PATH say where those are.
set -euo pipefail

work=$(mktemp -d /tmp/cyclestat.XXXXXX)
export CYCLESTAT_DIR=$work/run
cyclestatd &
trap 'kill "$!"; wait; rm -rf "$work"' EXIT

# shellcheck disable=SC2046,SC2086 # Each is a list of words.
${CC:-cc} ${SANITIZER_FLAGS:-} -o "$work/app" "$(dirname "$0")/project/app.c" \
	$(pkg-config --cflags --libs cyclestat) -Wl,-rpath,"$(pkg-config --variable libdir cyclestat)"

until [[ -S $CYCLESTAT_DIR/ipc/socket ]]; do
	kill -0 "$!"
	sleep 0.05
done
"$work/app"
report=$(cyclestatctl dump app)
echo "$report"
[[ $report =~ installed\ +1,234\  ]]
