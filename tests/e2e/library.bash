# What the library's end-to-end tests share. Load it after the harness.

# On a busy machine the daemon may need longer than a program would usually wait.
export CYCLESTAT_TIMEOUT_MS=10000

# shellcheck disable=SC2016 # These are jq's variables.
JQ_DEFINITIONS='
	def stats: .entries[].stats[];
	def rows($name): [stats | select(.name == $name)];
	def stat($name): rows($name) | if length == 1 then .[0] else error("\($name): \(length) rows") end;
	def count($name): rows($name) | map(.count) | add;
	def drops($reason): [.entries[] | ., .stats[] | .dropped[$reason] // 0] | add;
	def drops: [.entries[] | ., .stats[] | .dropped[]] | add // 0;
	def ms(figure): figure * 1000 / .hz;
	def within($low; $high): $low <= . and . <= $high;
'

# query FILTER [OPTION...]: applies it to the last dump.
query() {
	jq -e "${@:2}" "$JQ_DEFINITIONS $1" dump.json
}

# shellcheck disable=SC2120 # The options are optional.
dump() {
	cyclestatctl dump --format json "$@" >dump.json
}

# holds FILTER...: each is true of the last dump.
holds() {
	local filter
	# jq is slow to start, so it takes them one by one only to explain a failure.
	query "$(printf '[%s] == [true] and ' "$@") true" >/dev/null && return
	for filter; do
		query "$filter" >/dev/null || echo "not so: $filter"
	done
	query '.entries[] | {name, notes, dropped, thread_time}, (.stats[:20][] |
		{name, clock, hz, count, sum, min, p50, max, self, value, dropped, unwatched, wait_ns, sleep_ns}) | tojson' -r
	return 1
}

# shows FILTER...: each is true of a fresh dump of each program's totals.
shows() {
	dump --by program && holds "$@"
}

# The same, for `eventually`.
comes_to_show() {
	eventually shows "$@" >/dev/null 2>&1 || shows "$@"
}

# Whether an unprivileged daemon can count its user's threads.
perf_is_open() {
	(($(cat /proc/sys/kernel/perf_event_paranoid) <= 2))
}

start_daemon_with_cputicks() {
	perf_is_open || require_root
	export CYCLESTAT_CLOCK=cputicks
	start_daemon
}

skip_if_sanitized() {
	[[ -z ${SANITIZER:-} ]] || skip "sanitizer: $1"
}

STATIC_LIBRARY=$BUILD_DIR/libclient/libcyclestat.a

# link_statically SOURCE OPTION...
link_statically() {
	${CC:-cc} -I "$SOURCE_DIR/libclient/include" "$@" "$STATIC_LIBRARY"
}
