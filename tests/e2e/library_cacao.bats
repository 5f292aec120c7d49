#!/usr/bin/env bats
# CACAO's report, against figures that follow from its definition.

load ../harness
load library

# In five bins of 20: two at the midpoint 10, one at 30, three at 50, one at 90, and three over.
VALUES=(0 19 20 45 45 59 99 100 700 5000)

# report_of NAME OVERHEAD: that part of the file "report", less its headings and milliseconds.
report_of() {
	awk -v title="^$1: .* overhead of $2\$" '
		/^[^ ]+: / { wanted = $0 ~ title; next }
		wanted && /^(min|max|median|[0-9]+%) / { NF--; print }
		wanted && /^ *([0-9]+|overflow) / { $1 = $1; print }' report
}

BINS='20 2 20.0% 2
40 3 30.0% 1
60 6 60.0% 3
80 6 60.0% 0
100 7 70.0% 1
overflow 10 100.0% 3'

# The median's total is 2 * 10 + 30 + 7 * 50; the 90th's is 2 * 10 + 30 + 3 * 50 + 90 + 3 * 100.
RAW="min 0 0
10% 10 100
median 50 400
90% more than 100 >590
99% more than 100 >590
max 5000 6087
$BINS"

@test "CYCLES_STATS_PRINT gives every figure, before and after the overhead is known" {
	"$PROGRAMS/library_cacao" "${VALUES[@]}" >report
	grep '^call: 10 calls' report
	diff <(echo "$RAW") <(report_of call 0)
	diff - <(report_of call 6) <<-EOF
		min 0 0
		10% 4 40
		median 44 340
		90% more than 94 >530
		99% more than 94 >530
		max 4994 6027
		$BINS
	EOF
}

@test "a bin of odd width has a half in its midpoint, and so has an overhead" {
	"$PROGRAMS/library_cacao" >report
	report_of odd 0 | grep -x 'median 22.5 47.5'
	diff - <(report_of odd 1.5 | head -n 6) <<-EOF
		min 0 0
		10% 1 3
		median 21 43
		90% 21 43
		99% 21 43
		max 21.5 41
	EOF
}

@test "CYCLES_STATS_COUNT_OVER takes just the values that overflow" {
	"$PROGRAMS/library_cacao" "${VALUES[@]}" >report
	diff - <(report_of slow_call 6 | tail -n 5) <<-EOF
		500 1 33.3% 1
		1000 2 66.7% 1
		1500 2 66.7% 0
		2000 2 66.7% 0
		overflow 3 100.0% 1
	EOF
}

@test "dump gives the same report from outside, and keeps the raw figures" {
	start_daemon
	"$PROGRAMS/library_cacao" "${VALUES[@]}" >report
	report_of call 6 >own
	cyclestatctl dump --format cacao >report
	[[ -s own ]]
	diff own <(report_of call 6)
	shows 'stat("call") | .sum == 6087 and .min == 0 and .max == 5000'
}

@test "the guide's header has the macros on, though it is included before the configuration" {
	echo '#define ENABLE_CYCLES_STATS 1' >config.h
	sed -n '/^## CACAO/,/^```$/p' "$SOURCE_DIR/docs/porting.md" | grep '^#include' >cycles-stats.h
	printf '%s\n' '#include "cycles-stats.h"' '#include "config.h"' 'CYCLES_STATS_GET(stamp)' |
		${CC:-cc} -E -P -I . -I "$SOURCE_DIR/libclient/include" - | tail -1 | grep stamp
}
