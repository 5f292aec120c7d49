# What the daemon's tests share.

CLIENT=$PROGRAMS/daemon_client
ROGUE=$PROGRAMS/daemon_rogue
SAMPLES='[.entries[].stats[].count] | add // 0'

# A loaded machine must not make a program start without the daemon.
export CYCLESTAT_TIMEOUT_MS=5000 CLIENT ROGUE

# dumped FILTER [ARGUMENT...]: what jq makes of a dump. ASK is a prefix for the tool.
dumped() {
	"${ASK[@]}" cyclestatctl dump --format json "${@:2}" | jq -c "$1"
}

# is EXPECTED COMMAND...
is() {
	local actual
	actual=$("${@:2}")
	[[ $actual == "$1" ]] || {
		echo "expected $1, but got $actual" >&2
		return 1
	}
}

# soon EXPECTED COMMAND...
soon() {
	eventually is "$@" 2>/dev/null || is "$@"
}

samples() {
	dumped "$SAMPLES" "$@"
}

# samples_seen_by UID [ARGUMENT...]
samples_seen_by() {
	local ASK=(as_user "$1")
	samples "${@:2}"
}

samples_in() {
	jq "$SAMPLES" "$1"
}

# spawn_as UID COMMAND...
spawn_as() {
	spawn setpriv --reuid "$1" --regid "$1" --clear-groups "${@:2}"
}

child_of() {
	pgrep -P "$1"
}

finish() {
	kill -TERM "$1"
	wait "$1"
}

files_in() {
	find "$1" -maxdepth 1 -type f | wc -l
}

require_namespaces() {
	require_root
	unshare --pid --mount --fork true || skip "needs namespaces"
}
