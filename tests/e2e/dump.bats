#!/usr/bin/env bats
# cyclestatctl dump, from a saved snapshot and from a daemon.

load ../harness
load synthetic

SAVED=$SOURCE_DIR/tests/data/version1.json
FORMATS=(table histogram cacao json csv prometheus hdr html)

saved() {
	cyclestatctl dump --file "$SAVED" "$@"
}

# Plain `jq -e` passes on empty input.
holds() {
	jq -en "${@:2}" "input | $1"
}

has_naps() {
	cyclestatctl dump --format json --stat nap "$1" | holds '.entries[0].stats[0].count > 0'
}

@test "a version 1 snapshot reads as it always did, within 100 columns" {
	TZ=UTC saved --details >table
	diff "$SOURCE_DIR/tests/data/version1.txt" table
	run ! grep '.\{101\}' table
}

@test "any percentile is to be had, in every format" {
	synthesize ramp.json 'once([measured("size"; "byte"; [range(100) + 1])])'
	local dump=(cyclestatctl dump --file ramp.json --percentiles '75,p95' --percentiles '99.9%, p75')
	for format in table histogram cacao hdr; do
		run -0 "${dump[@]}" --format "$format" --details
		[[ $output =~ mean\ +p75\ +p95\ +p99.9\ +max && $output =~ \ 50.5\ +75\ +95\ +100\ +100\  ]]
	done
	run -0 "${dump[@]}"
	[[ $output =~ mean\ +p75\ +p95\ +p99.9\ +max && $output =~ \ 50.5\ +75\ +95\ +100\ +100\  ]]
	"${dump[@]}" --format histogram | grep -F '; p75 75, p95 95, p99.9 100'
	"${dump[@]}" --format html | grep 'p75 75.*p95 95'
	"${dump[@]}" --format json | holds '.entries[0].stats[0].percentiles == {p75: 75, p95: 95, "p99.9": 100}'
	run -0 "${dump[@]}" --format csv
	[[ ${lines[0]} == *,p75,p95,p99.9 && ${lines[1]} == *,75,95,100 ]]
	run -1 "${dump[@]}" --format prometheus
	[[ $output == *histogram_quantile* ]]
	for list in '' '50,' 101 p500 -1 1e1 99.99999 1,2,3,4,5,6,7,8,9; do
		run -2 saved --percentiles "$list"
		[[ $output == *"--percentiles takes"* ]]
	done
}

@test "a snapshot that went through jq or a Windows editor reads the same" {
	saved >expected
	jq --sort-keys . "$SAVED" >sorted.json
	sed -e '1s/^/\xef\xbb\xbf/' -e 's/$/\r/' sorted.json >notepad.json
	for file in sorted notepad; do
		cyclestatctl dump --file "$file.json" | diff expected -
	done
	cyclestatctl dump --file - <"$SAVED" | diff expected -
}

@test "a snapshot with every key that 0.1.0 wrote opens whole" {
	local whole=$SOURCE_DIR/tests/data/every_key
	cyclestatctl dump --file "$whole.json" --format json |
		sed 's/ "deviation_binned": true,//; s/, "open": \[\]//' |
		sed 's/, *"paths": \[\]//; s/, "slow": \[\]//' | diff "$whole.json" -
	cyclestatctl dump --file "$whole.json" --format csv | diff "$whole.csv" -
}

@test "keys, kinds, clocks and events from a later release change no figure" {
	local figures='.entries[].notes |= map(select(startswith("stats are left out") | not))'
	jq . "$SAVED" | cyclestatctl dump --file - --format json | jq "$figures" >expected
	for addition in '.later = {stats: [{name: 1}], entries: [2]}' \
		'.entries[].later = [{stats: [null]}]' \
		'.entries[].stats[].later = {bins: [1.5, "x"], count: -1}' \
		'.entries[0].stats[0].slowest.later = 7' \
		'.entries[].stats += [{name: "new", kind: "later", bins: "AA", count: 3}]' \
		'.entries[].stats |= [.[0] + {kind: "time", clock: "sundial"}] + .' \
		'.entries[].thread_time.sundial = 5' \
		'.entries[0].stats[0].events.later = {total: 5, samples: 1}'; do
		jq "$addition" "$SAVED" | cyclestatctl dump --file - --format json | jq "$figures" |
			diff expected -
	done
}

@test "a stat that is left out for its clock is noted" {
	jq '.entries[0].stats[0].clock = "ticks."' "$SAVED" | cyclestatctl dump --file - >table
	grep -F "this version knows no clock 'ticks.'" table
}

@test "a whole number keeps every digit if it is written with a point" {
	sed -E 's/("(time_ns|sum|count)": *[0-9]+)/\1.00/g' "$SAVED" >points.json
	sed -E -i '0,/"time_ns": *[0-9]+/s//"time_ns": 1735732812300000001/' points.json
	cyclestatctl dump --file points.json --format json | grep -F '"time_ns": 1735732812300000001,'
}

@test "samples dropped for a reason from a later release still count" {
	jq '(.entries[0], .entries[0].stats[0]).dropped += {eaten: 3, lost: 4}' "$SAVED" >later.json
	cyclestatctl dump --file later.json --format json >loaded.json
	[[ $(jq -c '.entries[0] | [.dropped, .stats[0].dropped]' loaded.json) == \
		'[{"limit":2,"unknown":7},{"other_thread":1,"unknown":7}]' ]]
	cyclestatctl dump --file later.json --details | grep '^parse  *7  unknown'
	cyclestatctl dump --file later.json --format csv | grep dropped_unknown
	cyclestatctl dump --file later.json --format prometheus | grep 'reason="unknown"} 7$'
}

@test "a file that cannot be used gets a message with its name and the cause" {
	head -c 3000 "$SAVED" >cut.json
	jq '.version = 2' "$SAVED" >newer.json
	saved >table.txt
	iconv -f UTF-8 -t UTF-16 "$SAVED" >powershell.json
	iconv -f UTF-8 -t UTF-16BE "$SAVED" >unmarked.json
	mkdir directory
	for case in cut.json:truncated 'newer.json:newer version' 'table.txt:not a cyclestat' \
		powershell.json:UTF-16 unmarked.json:UTF-16 \
		'missing:No such file' 'directory:Is a directory' '/dev/zero:not a cyclestat'; do
		run -1 cyclestatctl dump --file "${case%:*}"
		[[ $output == "cyclestatctl: ${case%:*}: "*"${case#*:}"* ]]
	done
}

@test "targets, --stat and --by choose what is shown" {
	[[ $(saved 977 --format json | jq -c '[.entries[].name]') == '["codec"]' ]]
	[[ $(saved lua --stat 'l*' --format JSON | jq -c '[.entries[].stats[].name]') == '["lex"]' ]]
	[[ $(saved --by program --format json | jq -c '[.by, .entries[].pid]') == '["program",null,null]' ]]
	run -1 saved nobody
	[[ $output == *"no process matches 'nobody'"* ]]
	run -1 saved --stat 'z*'
	[[ $output == *"no stat matches 'z*'"* ]]
}

@test "mistakes on the command line exit 2" {
	run -2 saved --format xml
	[[ $output == *"unknown format 'xml'"*table* ]]
	run -2 saved --by core
	run -2 saved --interval 1s
	run -2 saved --nonsense
	for duration in 0 -1s 5x nan 1e99h ''; do
		run -2 cyclestatctl dump --interval "$duration"
		[[ $output == *'such as 10s'* ]]
	done
	run -2 cyclestatctl frobnicate
	cyclestatctl help dump | grep -q -- --interval
}

@test "counters, pools, drops and notes reach every format" {
	for format in "${FORMATS[@]}"; do
		saved --format "$format" >report
		for part in 'cache hits' strings other_thread page-faults; do
			grep -q "$part" report
		done
		[[ $format == prometheus ]] || grep -q 'no such counter' report
	done
}

@test "a CSV reader gets whole rows, and no formula" {
	command -v python3 || skip "needs python3"
	saved --format csv | python3 -X utf8 -c '
import csv, sys
rows = {row["stat"]: row for row in csv.DictReader(sys.stdin)}
assert all(None not in row and None not in row.values() for row in rows.values())
assert rows["\x27=1+1,x"]["max"] == "3"
assert rows["caf\\xe9 \\x1b[2J\"<b>"]["p50"] == "1000"
assert (rows["idct"]["trimmed_mean"], rows["idct"]["hz"]) == ("100.000", "")
assert (rows["request"]["sleep_ns"], rows["flush"]["sleep_ns"]) == ("", "200000000")
assert rows[""]["dropped_limit"] == "2"'
}

@test "bars are drawn with blocks only in a UTF-8 locale" {
	LC_ALL=C saved --format histogram --stat lex >plain
	LC_ALL=C.UTF-8 saved --format histogram --stat lex >blocks
	grep -q '#\{40\}' plain
	run ! grep -q █ plain
	grep -q █ blocks
}

@test "HdrHistogram's own reader gets the count and the percentiles" {
	jar=/usr/share/java/hdrhistogram.jar
	[[ -f $jar ]] && command -v java || skip "needs libhdrhistogram-java and java"
	saved --format hdr >log
	java -cp "$jar" org.HdrHistogram.HistogramLogProcessor -i log -o read -csv \
		-tag lua/412/parse/cputicks/ns -outputValueUnitRatio 1
	# From the sixth field on: count, p50, p90, p99, p99.9, p99.99 and max.
	# shellcheck disable=SC2016 # $read is jq's.
	saved --format json | holds '
		.entries[0].stats[0] | [.count] == $read[:1] and
		([[.p50, .p90, .p99, .p999, .max], $read[1:5] + $read[6:]] | transpose |
			all(.[0] / 2 / .[1] - 1 | fabs < 0.002))' \
		--argjson read "[$(tail -n 1 read | cut -d, -f6-)]"
}

@test "-o replaces a file whole or not at all, and keeps its mode and links" {
	echo old >kept.json
	chmod 600 kept.json
	ln -s kept.json link.json
	run -1 bash -c "trap '' XFSZ; ulimit -f 1; cyclestatctl dump --file '$SAVED' -o link.json"
	[[ $output == *'cannot write link.json: File too large'* && $(<kept.json) == old ]]
	saved -o link.json
	saved --format json | cmp - kept.json
	[[ -L link.json && $(stat -c %a kept.json) == 600 && $(find . -type f) == ./kept.json ]]
	run -1 saved -o missing/out.json
}

@test "output that does not arrive is a failure" {
	for format in "${FORMATS[@]}"; do
		run -1 bash -c "cyclestatctl dump --file '$SAVED' --format $format >/dev/full"
		[[ $output == *'No space left'* ]]
	done
}

@test "with no daemon, dump says so" {
	run -1 cyclestatctl dump
	[[ $output == *cyclestatd* ]]
	run -1 cyclestatctl dump base.json
	[[ $output == *'use --file base.json'* ]]
}

@test "--interval reports just that window" {
	start_daemon
	spawn "$PROGRAMS/reports_steady"
	eventually has_naps "$!"
	cyclestatctl dump --stat size --format json | holds '.entries[0].stats[0] | .min == 7'
	cyclestatctl dump --stat size --format json --interval 500ms reports_steady | holds '
		.interval_ns >= 5e8 and (.entries[0].stats[0] | .count > 0 and .count < 100000 and
			.min == 42 and .max == 42 and .sum == 42 * .count)'
}

@test "-o takes the format from the suffix, unless --format gives one" {
	local pair
	for pair in r.html:html R.HTM:html r.csv:csv r.prom:prometheus r.txt:table r.json:json r:json; do
		saved -o "${pair%:*}"
		saved --format "${pair#*:}" | cmp - "${pair%:*}"
	done
	saved --format json -o first.html
	saved -o second.html --format json
	cmp r.json first.html
	cmp r.json second.html
}

@test "a deviation is exact after saving and merging, and marked without the squares" {
	local stat='{name: "s", kind: "values", count: 10, sum: 500450, min: 50000, max: 50090,
		bins: [[49664, 50175, 10]], centered_squares: "0x203a"}'
	jq -n "{format: \"cyclestat\", version: 1,
		entries: [{name: \"p\", pid: (1, 2), stats: [$stat]}]}" >exact.json
	cyclestatctl dump --file exact.json --by program -o merged.json
	cyclestatctl dump --file merged.json --format json | holds '.entries[0].stats[0] |
		.count == 20 and .deviation == 28.723 and (has("deviation_binned") | not)'
	jq 'del(.entries[0].stats[0].centered_squares)' exact.json |
		cyclestatctl dump --file - --by program --format json |
		holds '.entries[0].stats[0] | .deviation_binned and (has("centered_squares") | not)'
	sed s/0x203a/0x20z/ exact.json >bad.json
	run -1 cyclestatctl dump --file bad.json
	[[ $output == *'"centered_squares" is not a hexadecimal number'* ]]
}

@test "a valid snapshot that exhausts a memory cap is not called damaged" {
	[[ -z ${SANITIZER:-} ]] || skip "sanitizer: it cannot start under a memory cap"
	{
		printf '{"format": "cyclestat", "version": 1, "entries": ['
		yes '{"name": "p", "pid": 1},' | head -n 100000
		printf '{"name": "p"}]}'
	} >large.json
	run -1 prlimit --data=$((16 << 20)) cyclestatctl dump --file large.json
	[[ $output == *'large.json: Cannot allocate memory' ]]
}
