#!/usr/bin/env bats
# Each environment variable that the library reads.

load ../harness
load library

TOTALS=$PROGRAMS/library_totals

@test "CYCLESTAT=off, however it is spelt, records nothing" {
	local value
	start_daemon
	for value in off OFF 0 No false disabled $'Disabled\r'; do
		CYCLESTAT=$value "$PROGRAMS/library_host" everything
	done
	shows '.entries == []'
	for value in on 1 ''; do
		CYCLESTAT=$value "$TOTALS" regions 1
	done
	shows 'count("region") == 3'
}

@test "CYCLESTAT_NAME names the program" {
	start_daemon
	CYCLESTAT_NAME='web worker' "$TOTALS" regions 1
	CYCLESTAT_NAME='' "$TOTALS" regions 1
	CYCLESTAT_NAME=$(printf '%05000d' 0) "$TOTALS" regions 1
	shows '[.entries[].name[:14]] | sort == ["00000000000000", "library_totals", "web worker"]'
}

@test "CYCLESTAT_CLOCK chooses the clock, and clocks never merge" {
	start_daemon_with_cputicks
	CYCLESTAT_CLOCK=ticks "$TOTALS" regions 1
	CYCLESTAT_CLOCK=CPUticks "$TOTALS" regions 2
	shows 'rows("region") | map([.clock, .count]) | sort == [["cputicks", 2], ["ticks", 1]]'
}

@test "a clock that cannot be had falls back, and the report says why" {
	CYCLESTAT_REPORT=stderr CYCLESTAT_CLOCK=cycles run -0 "$TOTALS" regions 1
	[[ $output == *ticks* && $output == *'cyclestatd was not running'* ]]
	CYCLESTAT_REPORT=stderr CYCLESTAT_CLOCK=sundial run -0 "$TOTALS" regions 1
	[[ $output == *ticks* && $output == *'name is unknown'* ]]
}

@test "CYCLESTAT_EVENTS totals an event, and names one that is unknown" {
	start_daemon_with_cputicks
	CYCLESTAT_EVENTS='page-faults, moon-phases' "$TOTALS" regions 1
	shows 'stat("region").events | tostring | contains("page-faults")' \
		'any(.entries[].notes[]; contains("moon-phases"))'
}

@test "CYCLESTAT_REPORT prints at exit, on stderr or at the end of a file" {
	CYCLESTAT_REPORT=stderr run -0 --separate-stderr "$TOTALS" regions 123
	# shellcheck disable=SC2154 # run sets it.
	[[ -z $output && $stderr == *region*123* ]]
	CYCLESTAT_REPORT=report "$TOTALS" regions 123
	CYCLESTAT_REPORT=report "$TOTALS" regions 456
	[[ $(<report) == *region*123*region*456* ]]
}

@test "CYCLESTAT_REPORT takes the usual words for a stream, and makes no file of them" {
	local value
	mkdir empty
	for value in stdout STDOUT $'stdout\r' -; do
		CYCLESTAT_REPORT=$value run -0 --separate-stderr env -C empty "$TOTALS" regions 123
		[[ $output == *region*123* && -z $stderr ]]
	done
	CYCLESTAT_REPORT=1 run -0 --separate-stderr env -C empty "$TOTALS" regions 123
	[[ -z $output && $stderr == *region*123* ]]
	CYCLESTAT_REPORT=no run -0 env -C empty "$TOTALS" regions 123
	[[ -z $output ]]
	rmdir empty
}

@test "a report that cannot be written does not change the exit status" {
	CYCLESTAT_REPORT=missing/report "$TOTALS" regions 1
	CYCLESTAT_REPORT=/dev/full "$TOTALS" regions 1
	CYCLESTAT_REPORT=stderr "$TOTALS" regions 1 2>&-
	CYCLESTAT_REPORT=report prlimit --fsize=10 "$TOTALS" regions 1
	mkfifo pipe
	# shellcheck disable=SC2094 # The pipe is left with no reader.
	CYCLESTAT_REPORT=stderr "$TOTALS" regions 1 4<>pipe 2>pipe 4<&-
}

@test "a report goes where its path led when the program started" {
	CYCLESTAT_REPORT=report as_nobody "$PROGRAMS/library_lives" daemonise
	eventually grep -qs after report
}

@test "CYCLESTAT_RUN keeps other programs out of a run's report" {
	start_daemon
	cyclestatctl run -o dump.json -- sh -c "'$TOTALS' regions 1; CYCLESTAT_RUN= '$TOTALS' regions 2"
	holds 'count("region") == 1'
	shows 'count("region") == 3'
}
