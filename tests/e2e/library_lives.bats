#!/usr/bin/env bats
# Processes, threads and plug-ins come and go, and the totals stay exact.

load ../harness
load library

LIVES=$PROGRAMS/library_lives

setup() {
	start_daemon
}

@test "a parent and its child are counted apart" {
	"$LIVES" fork_with_a_region_open
	dump
	holds 'rows("region") | map([.count, .dropped]) | sort == [[50, {forked: 1}], [101, {}]]'
}

@test "a child inherits no lap, phase, scope or count" {
	"$LIVES" fork_with_everything_open
	shows '[count("lap", "phase", "scope")] == [1, 1, 1]' 'stat("counter").value == 12' \
		'drops == drops("forked")'
}

@test "a child that clone made, with no fork handlers, is counted apart too" {
	skip_if_sanitized "its runtime does not survive a bare clone"
	"$LIVES" raw_fork
	dump
	holds 'rows("region") | map(.count) | sort == [50, 100]'
}

@test "a child can record whatever another thread was doing at the fork" {
	skip_if_sanitized "its allocator may be locked at the fork"
	timeout 60 "$LIVES" fork_beside_a_thread
	shows 'count("child") == 30'
}

@test "a program that daemonises and closes everything is still counted" {
	CYCLESTAT_DIR=../run "$LIVES" daemonise
	comes_to_show 'count("before") == 10' 'count("after") == 20'
}

@test "no descriptor survives exec, but the samples do" {
	sh -c 'ls /proc/self/fd' >expected
	"$LIVES" record_and_exec 'ls /proc/self/fd' >found
	diff expected found
	shows 'count("before") == 10'
}

@test "a program that execs another instrumented one is two entries" {
	"$LIVES" record_and_exec "exec '$PROGRAMS/library_totals' regions 3"
	dump
	holds '[.entries[] | [.name, .stats[].count]] | sort ==
		[["library_lives", 10], ["library_totals", 3]]'
}

@test "2,000 threads come and go in flat memory" {
	[[ -z ${SANITIZER:-} ]] || export MEMORY_MAY_GROW=1
	"$LIVES" thread_churn
	shows 'count("thread") == 2000' 'drops == 0'
}

@test "4,096 live threads record, on ticks once locked memory runs out" {
	skip_if_sanitized "so many threads take too much memory"
	(($(ulimit -u) > 5000)) 2>/dev/null || [[ $(ulimit -u) == unlimited ]] || require_root
	as_nobody prlimit --memlock=65536 "$LIVES" live_threads 4096
	shows 'count("thread") == 8192' 'drops == 0'
}

@test "recording is no cancellation point" {
	"$LIVES" cancelled
	shows 'count("cancelled") == 20'
}

@test "a program may exit while a thread records" {
	CYCLESTAT_REPORT=report "$LIVES" exit_beside_a_thread
	grep -q endless report
	shows 'count("endless") > 0'
}

@test "constructors, destructors and exit handlers record" {
	[[ ${SANITIZER:-} != thread ]] || skip "sanitizer: it ends a thread before its last destructors"
	RECORD_OUTSIDE_MAIN=1 "$LIVES" destructors
	shows '[count("outside main", "atexit", "thread", "thread destructor")] == [2, 1, 20, 60]'
}

@test "plug-ins share a stat, and may be unloaded under a thread that used them" {
	cp "$PROGRAMS/library_plugin.so" one.so
	cp one.so two.so
	"$PROGRAMS/library_loader" 10 ./one.so ./two.so
	shows 'stat("plug-in").count == 22' 'count("load_or_unload") == 44'
}

link_static_plugin() {
	skip_if_sanitized "its runtime keeps memory for each load"
	link_statically "$SOURCE_DIR/tests/programs/library_plugin.c" -shared -fPIC -o "$1"
}

# loads_without_leaking ROUNDS PLUG-IN...: the slots, of 2,948 KiB a copy, may come at any time.
loads_without_leaking() {
	local descriptors kib
	"$PROGRAMS/library_loader" "$@" >leaked
	read -r descriptors kib <leaked
	((descriptors == 0 && kib < 3000 * ($# - 1)))
}

@test "a plug-in that holds the static library is loaded 1,500 times, as one process with no leak" {
	link_static_plugin static.so
	loads_without_leaking 1500 ./static.so
	dump
	holds 'rows("plug-in") | map(.count) | sort == [1, 1500]' \
		'count("load_or_unload") == 3002' 'drops == 0'
	CYCLESTAT=off loads_without_leaking 1500 ./static.so
}

@test "two such plug-ins that are loaded together never share their state" {
	link_static_plugin one.so
	cp one.so two.so
	loads_without_leaking 10 ./one.so ./two.so
	dump
	holds 'rows("plug-in") | map(.count) | sort == [1, 1, 10, 10]' 'drops == 0'
}

@test "a program's own malloc may record" {
	skip_if_sanitized "it brings its own malloc"
	"$PROGRAMS/library_allocator"
	shows 'count("malloc") >= 500' 'stat("frees").value >= 500' 'drops == 0'
}
