#!/usr/bin/env bats
# The Prometheus format, judged by Prometheus itself.

load ../harness
load serve
load synthetic

setup() {
	require_tools curl prometheus promtool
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
	spawn prometheus --config.file prometheus.yml --storage.tsdb.path tsdb \
		--web.listen-address 127.0.0.1:0 2>prometheus.log
	eventually grep -q 'msg="Listening on"' prometheus.log
	PROMETHEUS=$(sed -n 's/.*msg="Listening on" address=\([^ ]*\).*/\1/p' prometheus.log)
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

@test "Prometheus adds up two daemons with different tick rates, and runs the manual's queries" {
	local first_address first_dir=$CYCLESTAT_DIR
	start_daemon
	track "$DAEMON_PID"
	start_server
	first_address=$ADDRESS
	"$PROGRAMS/every_kind" 300
	cyclestatctl dump --format json >first.json

	export CYCLESTAT_DIR=$first_dir-2
	start_daemon
	start_server
	"$PROGRAMS/every_kind" 7000 54000000
	"$PROGRAMS/every_kind" 40000 54000000
	cyclestatctl dump --format json >second.json

	start_prometheus "$first_address" "$ADDRESS"
	eventually value 'sum(count_over_time(cyclestat_series_limit[1m]) >= bool 2)' '. == 2'

	# Every request, in seconds and in order.
	jq -s '[.[].entries[].stats[] | select(.name == "request")]
		| if (map(.hz) | unique | length) != 2 then error("one rate") else . end
		| [.[] | .hz as $hz | .bins[] | (.[0] + .[1]) / 2 / $hz + 0 * range(.[2])] | sort' \
		first.json second.json >merged.json
	local requests='cyclestat_region_elapsed_seconds' labels='{stat="request"}' share exact
	value "sum(${requests}_count$labels)" '. == 300'
	value "sum(${requests}_sum$labels)" ". / $(jq add merged.json) - 1 | fabs < 0.005"
	for share in 0.1 0.5 0.6 0.9 0.99; do
		exact=$(jq ".[length * $share | ceil - 1]" merged.json)
		value "histogram_quantile($share, sum by (le) (${requests}_bucket$labels))" \
			"def bucket: . as \$x | [(1, 2, 5) * pow(10; range(-8; 3)) | select(. < \$x)] | length;
			bucket == ($exact | bucket)"
	done

	# Where perf is closed the programs have no clock that tells waiting apart.
	local text count=0 clocks
	clocks=$(jq -r '.entries[].stats[].clock' second.json)
	while IFS= read -r -d '' text; do
		query "$text" >result
		if [[ $text != *cycles* && $clocks == *cputicks* && $text != *wait_seconds* ]]; then
			jq -e 'length > 0' result || { echo "no result: $text" && false; }
		fi
		jq -e 'type == "array"' result
		count=$((count + 1))
	done < <(awk '/^```$/ && on { printf "%c", 0; on = 0 } on; /^```promql/ { on = 1 }' \
		"$SOURCE_DIR/docs/prometheus.md")
	((count >= 8))
}
