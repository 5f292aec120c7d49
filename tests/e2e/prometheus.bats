#!/usr/bin/env bats
# The Prometheus format, judged by Prometheus itself.

load ../harness
load serve
load synthetic

setup() {
	require_tools curl prometheus promtool
	read -ra FEATURES < <(sed -n 's/^prometheus --/--/p' "$SOURCE_DIR/docs/prometheus.md")
	DASHBOARD=$SOURCE_DIR/grafana/dashboard.json
}

# export_snapshot EXPRESSION [JQ_OPTION...]: leaves the text in ./metrics.
export_snapshot() {
	synthesize snapshot.json "$@"
	cyclestatctl dump --file snapshot.json --format prometheus >metrics
	promtool check metrics <<<"$(<metrics)"
	[ -z "$(grep -v '^#' metrics | sed 's/ [^ ]*$//' | sort | uniq -d)" ]
}

# has FAMILY LABELS VALUE, for the program "app".
has() {
	grep -Fx "cyclestat_$1{program=\"app\",uid=\"1000\"${2:+,$2}} $3" metrics
}

query() {
	fetch --fail "http://$PROMETHEUS/api/v1/query" --data-urlencode "query=$1" | jq .data.result
}

# value QUERY CONDITION
value() {
	query "$1" | jq -e "length == 1 and (.[0].value[1] | tonumber | $2)"
}

# Scrapes the targets, with the configuration that the manual gives.
start_prometheus() {
	local targets
	targets=$(printf '"%s", ' "$@")
	# shellcheck disable=SC2016 # The backticks are Markdown's.
	sed -n '/^```yaml/,/^```/{/^```/!p}' "$SOURCE_DIR/docs/prometheus.md" |
		sed -e "s|/etc/prometheus/cyclestat.token|$PWD/token|" \
			-e "s|targets: .*|targets: [${targets%, }]|" >prometheus.yml
	echo 'global: {scrape_interval: 500ms}' >>prometheus.yml
	spawn prometheus "${FEATURES[@]}" --config.file prometheus.yml --storage.tsdb.path tsdb \
		--web.listen-address 127.0.0.1:0 2>prometheus.log
	eventually grep -q 'msg="Listening on"' prometheus.log
	PROMETHEUS=$(sed -n 's/.*msg="Listening on" address=\([^ ]*\).*/\1/p' prometheus.log)
	eventually value 'sum(count_over_time(cyclestat_series_limit[1m]) >= bool 2)' ". == $#"
}

@test "each clock has a family in its base unit, and every kind of figure is there" {
	export_snapshot 'snapshot([process("app"; [
		(timed("a"; [999, 1000, 1100]) | on_cycles) + {self: 7},
		(timed("a"; [10]) | on_cycles) + {clock: "cycles:u"},
		timed("a"; [54000]) + {hz: 54e6, switches: 2, off_ns: 3e9, wait_ns: 5e8, sleep_ns: 25e8,
			unwatched: 0, work: 9, work_unit: "rows", dropped: {backwards: 4},
			events: {"page-faults": {total: 6, samples: 1}}},
		timed("a"; [2e12]) + {clock: "ticks"},
		measured("size"; "bytes"; [0, 5]), counter("hits"; 11),
		{name: "heap", kind: "pool", allocs: 3, frees: 4, alloc_bytes: 30, free_bytes: 40,
			net_bytes: -10, peak_bytes: 20}]) + {dropped: {limit: 8}}])'
	has region_cycles_bucket 'stat="a",le="500"' 0
	has region_cycles_bucket 'stat="a",le="1000"' 2
	has region_cycles_sum 'stat="a"' 3099
	has self_cycles_total 'stat="a"' 7
	has region_user_cycles_count 'stat="a"' 1
	has region_cpu_seconds_bucket 'stat="a",le="0.0005"' 0
	has region_cpu_seconds_bucket 'stat="a",le="0.001"' 1
	has region_cpu_seconds_sum 'stat="a"' 0.001
	has region_elapsed_seconds_bucket 'stat="a",le="100"' 0
	has region_elapsed_seconds_bucket 'stat="a",le="+Inf"' 1
	has switches_total 'stat="a",clock="cputicks"' 2
	has off_cpu_seconds_total 'stat="a",clock="cputicks"' 3
	has wait_seconds_total 'stat="a",clock="cputicks"' 0.5
	has sleep_seconds_total 'stat="a",clock="cputicks"' 2.5
	has work_total 'stat="a",clock="cputicks",unit="rows"' 9
	has events_total 'stat="a",clock="cputicks",event="page-faults"' 6
	has dropped_samples_total 'stat="a",clock="cputicks",reason="backwards"' 4
	has dropped_samples_total 'reason="limit"' 8
	has values_bucket 'stat="size",unit="bytes",le="1"' 1
	has counted_total 'stat="hits"' 11
	has pool_net_bytes 'stat="heap"' -10
	has pool_peak_bytes 'stat="heap"' 20
	# What was not measured is absent, not zero.
	run -1 grep 'wait_seconds_total.*clock="ticks"' metrics

	local family
	while read -r _ _ family _; do
		grep -q "\`$family\`" "$SOURCE_DIR/docs/prometheus.md"
	done < <(grep '^# TYPE' metrics)
}

@test "no names make duplicate series or broken text" {
	# shellcheck disable=SC2016 # The variable is jq's.
	export_snapshot 'snapshot([
		process("app"; [timed($names[]; [1000]), timed("a"; [54]) + {hz: 54e6},
			timed("a"; [1000]) + {work_unit: "rows"}]),
		process("app"; [timed("a"; [1000])]) + {service: ""},
		process($names[]; [counter(""; 1)])])' \
		--argjson names '["a", "", "a\"} 1\n", "a\\", "a\\xff", "a\\x5cxff", "a\n", "a\\n", "é"]'
	has region_cpu_seconds_count 'stat="a"' 4
	has region_cpu_seconds_sum 'stat="a"' 0.000004
	[ "$(grep -c '^cyclestat_region_cpu_seconds_count' metrics)" = 9 ]
}

@test "ticks of an unknown rate are counted, not guessed; PIDs appear only on request" {
	export_snapshot 'once([timed("a"; [1, 2]) + {hz: null}])'
	has dropped_samples_total 'stat="a",clock="cputicks",reason="unknown_rate"' 2
	run -1 grep -e _seconds -e pid= metrics
	cyclestatctl dump --file snapshot.json --format prometheus --by process | grep 'pid="1"'
}

# humps COUNT FAST SLOW: microseconds, four in five of them within 20% of FAST, and the rest of SLOW.
humps() {
	awk -v count="$1" -v fast="$2" -v slow="$3" 'BEGIN { for (i = 0; i < count; i++)
		printf "%.3f\n", (i % 5 ? fast : slow) * (0.8 + 0.4 * i / count) }'
}

# Two daemons, each with a server given these options, whose programs have different timer rates.
# Their requests are in ./first and ./second.
start_two_hosts() {
	start_daemon
	track "$DAEMON_PID"
	start_server "$@"
	FIRST=$ADDRESS
	humps 5000 310 26200 | tee first | "$PROGRAMS/every_kind" - 2445405123

	export CYCLESTAT_DIR=$CYCLESTAT_DIR-2
	start_daemon
	start_server "$@"
	humps 3000 350 23000 | tee second | "$PROGRAMS/every_kind" - 54000000
	cyclestatctl dump --format json | grep -q '"hz": *54000000'
	start_prometheus "$FIRST" "$ADDRESS"
}

# quantiles_within TOLERANCE HISTOGRAM FILE...: against the requests themselves.
quantiles_within() {
	local share exact
	for share in 0.5 0.9 0.99; do
		exact=$(jq -s "sort | .[length * $share | ceil - 1] / 1e6" "${@:3}")
		echo "$share: $exact, $(query "histogram_quantile($share, $2) / $exact - 1" | jq '.[].value[1]')"
		value "histogram_quantile($share, $2)" ". / $exact - 1 | fabs < $1"
	done
}

@test "native quantiles of two humps are within 3%, also over hosts with different timer rates" {
	local requests='cyclestat_region_elapsed_seconds'
	start_two_hosts
	quantiles_within 0.03 "$requests{instance=\"$FIRST\"}" first
	quantiles_within 0.03 "$requests{instance=\"$ADDRESS\"}" second
	quantiles_within 0.03 "sum($requests)" first second
	# Each program also records one request of 0.
	value "histogram_count(sum($requests))" '. == 8002'
	value "histogram_sum(sum($requests))" ". * 1e6 / $(jq -s add first second) - 1 | fabs < 1e-4"

	# A rate covers only what came later, though that adds buckets among the earlier ones.
	humps 2000 2900 21000 | tee later | "$PROGRAMS/every_kind" - 54000000
	eventually value "histogram_count(sum($requests))" '. == 10003'
	quantiles_within 0.03 "sum(rate(${requests}[1m]))" later
}

@test "text scrapes keep classic buckets, which add up over hosts and can be made finer" {
	local requests='cyclestat_region_elapsed_seconds'
	FEATURES=()
	start_two_hosts --buckets 40
	quantiles_within 0.03 "sum by (le) (${requests}_bucket)" first second
	value "sum(${requests}_count)" '. == 8002'
	value "sum(${requests}_bucket{le=\"0.01\"})" '. == 6402'
	value "sum(${requests}_sum)" ". * 1e6 / $(jq -s add first second) - 1 | fabs < 1e-4"
}

@test "protobuf has the text's names, labels and figures, and odd histograms too" {
	start_daemon
	start_server --one-off
	# shellcheck disable=SC2016 # The variable is jq's.
	synthesize odd.json 'once([counter($names[]; 7), measured("empty"; "B"; []),
		measured("zero"; "B"; [0, 0, 0, 1]),
		measured("linear"; "B"; [15, 99]) + {layout: {type: "linear", nbins: 5, divisor: 10},
			bins: [[10, 19, 1], [50, "HIGHEST", 1]]},
		timed("a"; [1000]) + {self: 5e8}, timed("a"; [54]) + {hz: 54e6}])' \
		--argjson names '["a=b", "a\"} 1\n", "a\\", "é"]'
	sed -i 's/"HIGHEST"/18446744073709551615/' odd.json # which jq would round
	"$PROGRAMS/submit" odd.json
	start_prometheus "$ADDRESS"
	local line
	scrape | grep -Ev '^#|_(bucket|sum|count)\{' >scalars
	while read -r line; do
		value "${line% *}" ". == ${line##* }"
	done <scalars
	(($(wc -l <scalars) >= 8))
	value 'histogram_count(cyclestat_values{stat="empty"})' '. == 0'
	value 'histogram_quantile(0.5, cyclestat_values{stat="zero"})' '. < 1e-30'
	value 'histogram_quantile(1, cyclestat_values{stat="zero"})' '. == 1'
	value 'histogram_quantile(0.4, cyclestat_values{stat="linear"})' '. > 14 and . < 15'
	value 'histogram_quantile(0.9, cyclestat_values{stat="linear"}) == bool +Inf' '. == 1'
	value 'histogram_count(cyclestat_region_cpu_seconds)' '. == 2'
	stop_server
}

# Gives the daemon a running program with every figure, each that many times over.
submit_everything() {
	# shellcheck disable=SC2016 # The variable is jq's.
	synthesize everything.json 'snapshot([process("app"; [
		(timed("request"; [range($n) | around(3e6)[]]) + {self: (1e6 * $n), switches: $n,
			off_ns: (3 * $n), wait_ns: $n, sleep_ns: (2 * $n), unwatched: 0,
			dropped: {backwards: $n}}
			| ., . + {clock: "ticks"}, on_cycles, on_cycles + {clock: "cycles:u"}),
		counter("hits"; $n),
		{name: "heap", kind: "pool", allocs: $n, frees: $n, alloc_bytes: (3 * $n),
			free_bytes: $n, net_bytes: (2 * $n), peak_bytes: (2 * $n)}])
		+ {state: "running", pid: $pid}])' --argjson n "$1" --argjson pid "$DAEMON_PID"
	"$PROGRAMS/submit" everything.json
}

# Fills in what Grafana would, with everything selected.
expand_variables() {
	# shellcheck disable=SC2016 # The variables are Grafana's.
	sed -E 's/\$__rate_interval/1m/g; s/\$(instance|program|stat)/.*/g'
}

@test "every query of the dashboard and of the manual finds figures" {
	start_daemon
	start_server --one-off
	submit_everything 1
	start_prometheus "$ADDRESS"
	submit_everything 2
	eventually value cyclestat_counted_total '. == 2'

	local text legend count=0
	while IFS=$'\t' read -r text legend; do
		echo "$text"
		# Each result is a number, and has the labels that its legend names.
		query "$text" | jq -e --arg legend "$legend" 'length > 0 and all(.[];
			(.value[1] | test("^[0-9]")) and
			([$legend | scan("{{(\\w+)}}")[]] - (.metric | keys) == []))'
		count=$((count + 1))
	done < <(
		jq -r '.panels[].targets[] | "\(.expr)\t\(.legendFormat)"' "$DASHBOARD" | expand_variables
		awk '/^```$/ && on { print ""; on = 0 } on { printf "%s", $0 } /^```promql/ { on = 1 }' \
			"$SOURCE_DIR/docs/prometheus.md"
	)
	((count >= 35))

	local label
	while read -r label text; do
		fetch --fail --get "http://$PROMETHEUS/api/v1/label/$label/values" \
			--data-urlencode "match[]=$text" | jq -c .data
	done < <(jq -r '.templating.list[] | select(.type == "query") | .query' "$DASHBOARD" |
		expand_variables | sed -E 's/^label_values\((.*), (\w+)\)$/\2 \1/') >choices
	[ "$(jq -sc . choices)" = "[[\"$ADDRESS\"],[\"app\"],[\"heap\",\"hits\",\"request\"]]" ]
}
