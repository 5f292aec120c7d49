# What kernel probes measure. tests/programs/probed.c has the scenarios.
load ../harness
load attach

setup() {
	require_root
	require_probes
}

# elapse SCENARIO COUNT ARGUMENT...: as time_scenario, and prints how many ms the calls took.
elapse() {
	cyclestatctl attach --uprobes --clock cputicks -o out.json "${@:3}" -- \
		"$PROGRAMS/probed" "$1" "$2" timed 2>report
}

@test "sleep is left out of a sample, and shown as asleep" {
	took=$(elapse nap 5 nap)
	holds nap '.count == 5 and .dropped == {} and .clock == "cputicks" and ms(.min) >= 1.9'
	holds nap "ms(.sum) + .off_ns / 1e6 | . >= 5 * 21.9 and . <= $took"
	holds nap '.switches >= 3 and .sleep_ns >= 3 * 19e6 and .sleep_ns + .wait_ns == .off_ns'
	holds nap '.overhead > 0 and .overhead < .min'
}

@test "on ticks, sleep counts" {
	time_scenario nap 3 --clock ticks nap
	holds nap '.count == 3 and .clock == "ticks" and ms(.min) >= 21.5'
}

@test "time lost to a busy neighbour is left out, and shown as waiting" {
	taskset -cp "$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)" "$BASHPID"
	spawn "$PROGRAMS/probed" tick 1000000000000
	took=$(elapse jostle 4 jostle)
	holds jostle '.count == 4 and .switches > 0 and .wait_ns > 0 and .sleep_ns < .wait_ns / 2'
	holds jostle "ms(.sum) + .off_ns / 1e6 <= $took"
}

@test "a thread that is preempted on its way to sleep is waiting, although it is woken" {
	[ "$("$PROGRAMS/probed_switches" block wake resume)" = 'switches 1, missed 0, slept, waited' ]
	[ "$("$PROGRAMS/probed_switches" preempt wake resume)" = 'switches 1, missed 0, waited' ]
}

@test "a switch that the kernel does not report is made up for, and counted" {
	[ "$("$PROGRAMS/probed_switches" block wake preempt)" = 'switches 1, missed 1, slept' ]
}

@test "each level of a recursion is a sample that includes those below" {
	time_scenario descend 3 descend
	holds descend '.count == 15 and .dropped == {}'
	holds descend 'ms(.min) >= 1.9 and ms(.p50) >= 5.8 and ms(.max) >= 9.8'
	holds descend '.probe_cost == 15 * .overhead and ms(.self) >= 29 and ms(.sum - .self) >= 58'
}

@test "self time shows where the time went" {
	time_scenario descend 3 main run_descend descend
	holds descend 'ms(.self) >= 29'
	holds run_descend '.count == 3 and ms(.sum - .self) >= 29'
}

@test "calls make paths, with recursion folded and tail calls inside their callers" {
	time_scenario descend 3 run_descend descend
	diff <(counted_paths) <(printf '%s\n' 'run_descend 3' 'run_descend;descend 15')
	jq -e '.entries[0] | (.stats[] | select(.name == "descend")) as $row | .paths[1] |
		.self == $row.self and .sum >= $row.sum - $row.recursive and .sum < $row.sum' out.json
	time_scenario busy-callee 2 tick_often tail_to_tick tick
	diff <(counted_paths) <(printf '%s\n' 'tail_to_tick 2' 'tail_to_tick;tick 2' 'tick_often 2' \
		'tick_often;tick 2000')
	cyclestatctl dump --file out.json --format folded | grep 'tick_often;tick '
}

@test "a call that longjmp left is nobody's caller" {
	time_scenario leap 20 main leap_if_odd work
	diff <(counted_paths) <(printf '%s\n' 'main 1' 'main;leap_if_odd 10' 'main;work 10')
}

@test "paths that are too deep or too many go to (other), and no call is lost" {
	{
		for i in {40..1}; do echo "void f$i(void) { $( ((i == 40)) || echo "f$((i + 1))();") }"; done
		echo 'void g13(void) {} void h13(void) {}'
		for i in {12..1}; do printf "void %s$i(void) { g$((i + 1))(); h$((i + 1))(); }\n" g h; done
		echo 'int main(void) { f1(); g1(); return 0; }'
	} >app.c
	gcc app.c -o app
	cyclestatctl attach --uprobes --budget none -o out.json 'app:[fgh][0-9]*' -- ./app 2>report
	counted_paths | grep -x 'f1;f2;.*;f32;(other) 8'
	jq -e '.entries[0] | ([.paths[].count] | add) == 40 + 8191 and
		(.paths | map(select(.stat != "(other)")) | length < 4100)' out.json
}

# How well their cost is known is tested in the guests, whose clock is exact.
@test "the probes of nested functions are taken out of a sample" {
	took=$(elapse busy-callee 1 tick_often tick)
	holds tick '.count == 1001'
	holds tick_often '.count == 1 and .resolution > 100 * .overhead'
	holds tick_often ".sum == 0 or ms(.sum + 4 * (.resolution - .overhead)) + .off_ns / 1e6 <= $took"
}

@test "the budget takes out the probes of busy functions, but of none that is named" {
	calls=$(cyclestatctl attach --uprobes -o out.json 'tic*' choose -- "$PROGRAMS/probed" outlast 1)
	holds tick ".partial and .count < $calls"
	holds tick '.dropped == {}'
	holds tick_often '.partial == null and .count == 1'
	holds choose ".partial == null and .count == $calls"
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

@test "a child that comes and goes is unharmed" {
	time_scenario fork 3 tick
	holds tick '.count >= 3'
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

@test "a tail call that is not followed ends at the jump, and the row says so" {
	time_scenario tail-by-pointer 5 tail_by_pointer
	holds tail_by_pointer '.count == 5 and .dropped == {} and .ends_at_jump'
	time_scenario tail-if-odd 10 --drop-tail-calls tail_if_odd
	holds tail_if_odd '.count == 10 and .dropped == {} and .ends_at_jump'
}

@test "following a tail call is given up where it slows other callers, and there alone" {
	time_scenario busy-callee 5000 tail_to_tick tail_directly
	holds tail_to_tick '.count >= 4999 and .ends_at_jump and .partial == null'
	grep -q "following them was given up" out.json
	holds tail_directly '.ends_at_jump == null'
}

@test "functions that return through a thunk are timed" {
	[[ $(uname -m) == x86_64 ]] || skip_for_hardware x86-64
	echo '__attribute__((noipa)) int f(int n) { return n; } int main(void) { return f(0); }' >app.c
	gcc -O2 -fcf-protection=none -mfunction-return=thunk app.c -o app
	cyclestatctl attach --uprobes -o out.json f -- ./app
	holds f '.count == 1 and .dropped == {}'
}

@test "a program that uses musl is timed" {
	echo 'int f(int n) { return n; } int main(void) { return f(0) + f(0); }' >app.c
	musl-gcc app.c -o app
	cyclestatctl attach --uprobes -o out.json f -- ./app
	holds f '.count == 2 and .dropped == {}'
}

@test "an IFUNC is timed in a static program, and refused if it leads to the vDSO" {
	echo '#include <math.h>
		int main(int argc, char **argv) { return sin(argc) > 1; }' >app.c
	gcc -static app.c -lm -o app
	cyclestatctl attach -o out.json sin -- ./app
	holds sin '.count == 1'
	for name in gettimeofday libc:time; do
		run -1 cyclestatctl attach --uprobes "$name" -- true
		[[ $output == *vDSO* ]]
	done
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
	cyclestatctl attach --uprobes -o out.json --budget none 'sqlite3_st?p' sqlite3_finalize -- \
		sqlite3 -init /dev/null :memory: "$query" >rows
	diff rows <(seq 1000)
	holds sqlite3_step '.count == 1001 and .dropped == {}'
	holds sqlite3_finalize '.count == 1'
}

@test "a sample of sqlite3_prepare_v2 states the error that probes on sqlite3_free add" {
	cyclestatctl attach --uprobes -o out.json sqlite3_prepare_v2 sqlite3_free -- \
		sqlite3 -init /dev/null :memory: 'select 1'
	holds sqlite3_prepare_v2 '.count >= 1 and .dropped == {} and .resolution > .overhead'
	counted_paths | grep '^sqlite3_prepare_v2;sqlite3_free '
}

@test "OpenSSL's EVP_DigestUpdate, which jumps through a pointer, is counted and marked" {
	cyclestatctl attach --uprobes -o out.json EVP_DigestUpdate -- openssl dgst -sha256 "$PROGRAMS/probed"
	holds EVP_DigestUpdate '.count > 0 and .dropped == {} and .ends_at_jump'
}

@test "a program whose every function is probed gives the same output" {
	local query='create table t(a); insert into t values (1), (2.5), (hex(7)); select sum(a) from t'
	cyclestatctl attach --uprobes -o out.json --budget none 'sqlite3_*' 'libc:mem*' 'libc:str*' malloc free -- \
		sqlite3 :memory: "$query" >probed
	[ "$(<probed)" = 40.5 ]
	jq -e '.entries[0].stats | length > 30' out.json
}
