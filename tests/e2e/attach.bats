# What kernel probes measure. tests/programs/probed.c has the scenarios.
load ../harness
load attach

setup() {
	require_root
	require_probes
}

@test "sleep is left out of a sample, and shown as asleep" {
	time_scenario nap 5 nap
	holds nap '.count == 5 and .dropped == {} and .clock == "cputicks"'
	holds nap 'ms(.min) >= 1.9 and ms(.min) < 4'
	holds nap '.switches >= 5 and .sleep_ns >= 5 * 19e6'
	holds nap 'ms(.overhead) > 0 and ms(.overhead) < 0.5'
}

@test "on ticks, sleep counts" {
	time_scenario nap 3 --clock ticks nap
	holds nap '.count == 3 and .clock == "ticks" and ms(.min) >= 21.5'
}

@test "time lost to a busy neighbour is left out, and shown as waiting" {
	local cpu
	cpu=$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)
	spawn taskset -c "$cpu" "$PROGRAMS/probed" tick 1000000000000
	taskset -c "$cpu" cyclestatctl attach --uprobes -o out.json --clock cputicks descend -- \
		"$PROGRAMS/probed" descend 4
	holds descend '.count == 20 and ms(.p50) < 8 and .wait_ns > 10e6 and .sleep_ns < .wait_ns / 2'
}

@test "each level of a recursion is a sample that includes those below" {
	time_scenario descend 3 descend
	holds descend '.count == 15 and .dropped == {}'
	holds descend 'ms(.min) >= 1.9 and ms(.min) < 4 and ms(.p50) >= 5.8 and ms(.max) >= 9.8'
	holds descend '.probe_cost > 3 * (1 + 2 + 3 + 4 + 5) * .overhead'
}

@test "calls past the limit of open ones are counted, once each" {
	time_scenario plunge 1 plunge
	holds plunge '.count >= 16384 and .dropped == {limit: (20000 - .count)}'
}

@test "calls from many threads are all counted" {
	time_scenario threads 3 tick
	holds tick '.count == 12000 and .dropped == {} and ([.bins[][2]] | add) == 12000'
	holds tick '.min >= .bins[0][0] and .min <= .bins[0][1] and .max >= .bins[-1][0]'
}

@test "one sample is the sum, the least and the greatest" {
	time_scenario work 1 work
	holds work '.count == 1 and .sum == .min and .min == .max'
}

@test "a child's calls are not the parent's, and the child is unharmed" {
	time_scenario fork 3 tick
	holds tick '.count == 3 and .dropped == {}'
}

@test "a call left by longjmp is dropped, and spoils no other" {
	time_scenario leap 20 leap_if_odd
	holds leap_if_odd '.count == 10 and .dropped == {unmatched: 10} and ms(.p50) < 1'
}

@test "a C++ program throws through probed functions and runs on" {
	run -0 --separate-stderr cyclestatctl attach --uprobes -o out.json shop::recover shop::pack \
		'shop::basket::weigh(int) const' -- "$PROGRAMS/thrower"
	[ "$output" = "caught 100" ]
	holds 'shop::recover(int)' '.count == 300 and .dropped == {}'
	holds 'int shop::pack<int>(int)' '.count == 200 and .dropped == {unmatched: 100}'
	holds 'shop::basket::weigh(int) const' '.count == 200 and .dropped == {unmatched: 100}'
}

@test "calls on another stack are matched by their own frames" {
	time_scenario coroutine 10 yield tick
	holds yield '.count == 9 and .dropped == {unmatched: 1}'
	holds tick '.count == 10 and .dropped == {}'
}

@test "exits behind a jump table and in a cold part are found, stripped or not" {
	time_scenario choose 70 choose
	holds choose '.count == 70 and .dropped == {}'
	strip --keep-symbol choose -o stripped "$PROGRAMS/probed"
	cyclestatctl attach --uprobes -o out.json choose -- ./stripped choose 70
	holds choose '.count == 70 and .dropped == {}'
}

@test "a loop back to the entry is no new call, and data among the code is left alone" {
	time_scenario shapes 20 empty count_down skip_data
	for name in empty count_down skip_data; do
		holds "$name" '.count == 20 and .dropped == {}'
	done
}

@test "a tail call's sample lasts until the callee returns" {
	time_scenario tail 4 tail_directly
	holds tail_directly '.count == 4 and .dropped == {} and ms(.min) >= 1.9'
	time_scenario tail 4 tail_directly work
	holds tail_directly '.count == 4 and ms(.min) >= 1.9'
	holds work '.count == 4 and .dropped == {}'
}

@test "a conditional tail call counts only when it is taken" {
	time_scenario tail-if-odd 10 tail_if_odd
	holds tail_if_odd '.count == 10 and .dropped == {} and ms(.min) < 1 and ms(.p90) >= 1.9'
}

@test "a tail call through the PLT is followed into the library" {
	time_scenario tail-by-plt 3 --clock ticks tail_by_plt
	holds tail_by_plt '.count == 3 and .dropped == {} and ms(.min) >= 9.9'
}

@test "a tail call that is not followed is a counted drop" {
	time_scenario tail-by-pointer 5 tail_by_pointer
	holds tail_by_pointer '.count == 1 and .dropped == {unmatched: 4}'
	time_scenario tail-if-odd 10 --drop-tail-calls tail_if_odd
	holds tail_if_odd '.count == 5 and .dropped == {unmatched: 5}'
}

@test "following a tail call is given up where it mostly slows other callers" {
	time_scenario busy-callee 5000 tail_to_tick
	holds tail_to_tick '.count > 0 and .count < 5000 and .dropped == {unmatched: (5000 - .count)}'
	grep -q "following them was given up" out.json
}

@test "an IFUNC's implementation is timed, whether or not it is bound yet" {
	[[ -z ${SANITIZER:-} ]] || skip "sanitizer: it replaces these functions"
	time_scenario ifuncs 50 libc:strspn sin
	holds strspn '.count == 50 and .dropped == {}'
	holds sin '.count == 50 and .dropped == {}'
}

@test "a library that is loaded later, again and again, is timed by its path" {
	time_scenario plugin 10 "$(library_of cyclestatctl libz.so.1):compressBound"
	holds compressBound '.count == 10 and .dropped == {}'
}

@test "sqlite3_step is counted exactly in Debian's sqlite3" {
	local query='with recursive n(i) as (select 1 union all select i + 1 from n limit 1000)
		select i from n'
	cyclestatctl attach --uprobes -o out.json 'sqlite3_st?p' sqlite3_finalize -- \
		sqlite3 -init /dev/null :memory: "$query" >rows
	diff rows <(seq 1000)
	holds sqlite3_step '.count == 1001 and .dropped == {}'
	holds sqlite3_finalize '.count == 1'
}

@test "a program whose every function is probed gives the same output" {
	local query='create table t(a); insert into t values (1), (2.5), (hex(7)); select sum(a) from t'
	cyclestatctl attach --uprobes -o out.json 'sqlite3_*' 'libc:mem*' 'libc:str*' malloc free -- \
		sqlite3 :memory: "$query" >probed
	[ "$(<probed)" = 40.5 ]
	jq -e '.entries[0].stats | length > 30' out.json
}
