#!/usr/bin/env bats
# cyclestatctl top, in a terminal that tmux provides.

load ../harness

setup() {
	command -v tmux || skip "needs tmux"
	export LC_ALL=C.UTF-8 SHELL=/bin/sh
	unset NO_COLOR TMUX
	start_daemon
	spawn "$PROGRAMS/reports_steady"
	STEADY=$!
}

teardown() {
	screen || true
	terminal kill-server || true
	cleanup
}

terminal() {
	tmux -f /dev/null -S "$BATS_TEST_TMPDIR/tmux" "$@" 3>&-
}

start_top() {
	terminal new-session -d -x 120 -y 24 "$* cyclestatctl top --interval 200ms; echo \$? >status"
	eventually shows "size .* 42 *42 "
}

screen() {
	terminal capture-pane -p "$@"
}

shows() {
	screen | grep -q "$1"
}

lacks() {
	! shows "$1"
}

first_stat_is() {
	[[ $(screen | awk 'NR == 3 { print $2 }') == "$1" ]]
}

has_colour() {
	screen -e | grep -qE $'\e''\[([0-9]+;)*3[0-7]m'
}

@test "it shows the last interval, with names as text, and quits" {
	start_top
	shows 'process *stat *rate/s *share *total *p50 *p99 *waiting *asleep *spread *clock'
	eventually shows "reports_steady:$STEADY *nap .*ms .*█.* ticks"
	eventually shows '\\x1b\[2J解析 .* counter'
	has_colour
	terminal send-keys q
	eventually grep -qx 0 status
}

@test "it sorts, filters, folds and opens a stat" {
	start_top
	eventually first_stat_is nap
	terminal send-keys '<' '<' '<' r
	eventually shows 'by stat reversed'
	first_stat_is size
	terminal send-keys / N a p Enter
	eventually lacks size
	terminal send-keys p
	eventually shows '^reports_steady  *nap'
	terminal send-keys Enter
	eventually shows 'nap: .* on ticks; p50'
	eventually shows '% *█'
	terminal send-keys Escape
	eventually shows 'rate/s'
}

@test "it survives resizes" {
	start_top
	terminal resize-window -x 3 -y 2
	terminal resize-window -x 80 -y 10
	eventually lacks asleep
	eventually shows 'size .* 42 *42 .* values'
	terminal resize-window -x 150 -y 40
	eventually shows asleep
}

@test "it waits for a daemon that has gone" {
	start_top
	stop_daemon
	eventually shows 'waiting for cyclestatd'
	lacks size
	start_daemon
	eventually shows "size .* 42 *42 "
}

@test "it honours NO_COLOR" {
	start_top NO_COLOR=1
	run ! has_colour
}

@test "without a terminal it points to dump" {
	run -1 cyclestatctl top
	[[ $output == *'needs a terminal'*'dump --interval'* ]]
}

@test "t shows the tree, where a filter keeps the callers" {
	spawn "$PROGRAMS/reports_pool" forever
	start_top
	terminal send-keys t / d e s c Enter
	eventually shows 'by path, matching desc'
	eventually shows '^reports_pool:[0-9]* *descend'
	lacks copy
	screen | awk 'NR == 3 { job = index($0, "job") } NR == 4 { exit !job || index($0, "descend") != job + 2 }'
	terminal send-keys Down Enter
	eventually shows '^descend: .* samples'
}

@test "a hung request and then the crash show below the list, and o lists every open call" {
	touch hang
	spawn "$PROGRAMS/hung" aborts
	local pid=$!
	start_top
	eventually shows "^hung:$pid  *$pid  overdue .*s  request > db .x1b\[2J"
	lacks 'overdue.*loop'
	terminal send-keys o
	eventually shows '^[0-9]* idler  *idle loop'
	terminal send-keys Escape
	touch go
	eventually shows "^hung:$pid .*\(SIGABRT)\|cut off\) .* idle loop"
}

has_slow_request() {
	cyclestatctl dump hung --stat request --format json |
		jq -e '.entries[0].stats[0] | .count == 2001 and .slow[0].elapsed_ns > 4e8'
}

@test "w shows the slow calls of a stat, or says that it has none" {
	touch hang
	spawn "$PROGRAMS/hung" recovers
	start_top
	eventually shows overdue
	touch go
	eventually has_slow_request
	terminal send-keys / r e q u Enter w
	eventually shows 'db .x1b\[2J: .*usually'
	terminal send-keys Escape
	eventually shows 'rate/s'
	terminal send-keys p w r
	eventually shows 'latest first'
	eventually shows '^request'
	terminal send-keys Escape
	eventually shows 'rate/s'
	terminal send-keys / BSpace BSpace BSpace BSpace s i z e Enter Enter w
	eventually shows 'no slow calls'
}
