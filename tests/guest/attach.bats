# attach on ARM: patches on arm64; cycles read from BPF, each instruction set's probes, and kernels with no BTF.
# One instruction is one cycle here.
# shellcheck disable=SC2016 # The guest expands what is quoted.
load guest
load ../e2e/attach

setup() {
	cd "$BATS_TEST_TMPDIR" || return
}

# time_scenario SCENARIO COUNT ARGUMENT...: fails if the probes change what the program prints.
time_scenario() {
	guest "probed $1 $2 >/tmp/plain &&
		cyclestatctl attach --uprobes -o /tmp/out.json ${*:3} -- probed $1 $2 >/tmp/probed &&
		cmp /tmp/plain /tmp/probed && cat /tmp/out.json" >out.json
}

# bats test_tags=all
@test "BPF counts the user cycles of known loops exactly" {
	time_scenario spins 9 --clock cycles:u spin_short spin_long
	holds spin_short '.count == 9 and .clock == "cycles:u" and .hz == null'
	holds spin_short '.min >= 200000 and .min < 200020'
	jq -e '.entries[0].stats | map({(.name): .min}) | add | .spin_long - .spin_short == 200000' \
		out.json
}

# bats test_tags=all
@test "cycles are the default, and the probes' measured cost is what they add" {
	time_scenario spins 9 spin_short
	holds spin_short '.count == 9 and .clock == "cycles" and .overhead > 100'
	holds spin_short '(.min - 200000 - .overhead | fabs) < .overhead / 5'
}

# bats test_tags=all
@test "a sleep adds next to no cycles, and shows as asleep" {
	time_scenario nap 3 nap
	holds nap '.count == 3 and .min > 1.9e6 and .max < 2.5e6 and .sleep_ns > 3 * 19e6'
}

# bats test_tags=arm64-once,armv7-once
@test "recursion, threads and longjmp are counted right" {
	time_scenario descend 2 descend
	holds descend '.count == 10 and .min > 1.9e6 and .min < 2.5e6 and .max > 9.9e6 and .max < 11e6'
	holds descend '.self > 19e6 and .self < 23e6'
	[ "$(counted_paths)" = 'descend 10' ]
	guest 'cyclestatctl attach --uprobes -o /tmp/out.json "tic*" -- probed outlast 1'
	guest cat /tmp/out.json >out.json
	holds tick .partial
	time_scenario busy-callee 3 tick_often tick
	holds tick_often '.count == 3 and .p50 <= .resolution and .resolution > 100 * .overhead'
	counted_paths | grep -x 'tick_often;tick 3000'
	time_scenario threads 1 tick
	holds tick '.count == 4000 and .dropped == {}'
	time_scenario leap 6 leap_if_odd
	holds leap_if_odd '.count == 3 and .dropped == {unmatched: 3} and .max < 1e6'
}

# bats test_tags=arm64-once,armv7-once
@test "loops to the entry, data in code and conditional tail calls are handled" {
	time_scenario shapes 8 empty count_down skip_data
	for name in empty count_down skip_data; do
		holds "$name" '.count == 8 and .dropped == {}'
	done
	time_scenario tail-if-odd 6 tail_if_odd
	holds tail_if_odd '.count == 6 and .dropped == {} and .min < 1e5 and .max > 1.9e6'
	time_scenario tail-by-pointer 5 tail_by_pointer
	holds tail_by_pointer '.count == 5 and .dropped == {} and .ends_at_jump'
	time_scenario choose 14 choose
	holds choose '.count == 14 and .dropped == {}'
}

# bats test_tags=arm64-once,armv7-once
@test "what the kernel cannot probe safely is refused" {
	run -1 guest 'cyclestatctl attach --uprobes "refused_*" -- probed tick 1'
	[[ $output == *"refused_exclusive in probed: the kernel cannot probe its first"* ]]
	[[ $output == *"refused_table in probed: its code cannot be told from the data"* ]]
}

# bats test_tags=arm64-once
@test "an IFUNC, a tail call through the PLT and an exception are handled" {
	time_scenario ifuncs 5 libc:strlen libc:memcpy sin
	holds sin '.count == 5 and .dropped == {}'
	time_scenario tail-by-plt 3 tail_by_plt
	holds tail_by_plt '.count == 3 and .sleep_ns > 3 * 9e6'
	[ "$(guest 'cyclestatctl attach --uprobes -o /tmp/out.json "shop::*" -- thrower')" = "caught 100" ]
	guest cat /tmp/out.json >out.json
	holds 'shop::recover(int)' '.count == 300 and .dropped == {}'
}

# bats test_tags=arm64-once
@test "a unit's processes are timed together, related or not" {
	guest 'mkfifo /run/pace1 /run/pace2 && systemd-run --quiet --collect --unit paced sh -c "
		exec >>/run/said
		($(command -v probed) tick 20 paced <>/run/pace2 &)
		exec $(command -v probed) tick 3 paced <>/run/pace1"'
	guest_until '[ "$(grep -c ready /run/said)" = 2 ]'
	guest_spawn root 'cyclestatctl attach --unit paced --format json tick >/run/unit.json 2>/run/unit.log'
	guest_until 'grep -q Ctrl-C /run/unit.log'
	guest 'echo >/run/pace1; echo >/run/pace2'
	guest_until '[ "$(grep -c done /run/said)" = 2 ]'
	guest systemctl stop paced
	guest_until 'test -s /run/unit.json'
	guest cat /run/unit.json >out.json
	holds tick '.count == 23'
	run -1 guest cyclestatctl attach --unit paced tick
	[[ $output == *"there is no such unit"* ]]
	run -1 guest cyclestatctl attach --unit rescue tick
	[[ $output == *"it is not running"* ]]
}

# patch OPTIONS COMMAND: as a user without privilege, and fails if it prints anything else.
patch() {
	guest_as alice "cd /tmp && $2 >alice.plain &&
		cyclestatctl attach -o alice.json $1 -- $2 >alice.patched 2>alice.log &&
		cmp alice.plain alice.patched && cat alice.json || { tail alice.log >&2; false; }" >out.json
}

# bats test_tags=arm64-once,large-pages
@test "patches count the cycles of known loops, with no privilege" {
	guest systemctl start cyclestatd
	patch '--clock cycles:u' 'patched spins 9'
	holds spin '.count == 18 and .clock == "cycles:u" and .min >= 200000 and .min < 200500'
}

# bats test_tags=arm64-once
@test "hooks keep every register, and displaced instructions work as before" {
	patch '--budget none' 'patched registers 200'
	holds keep_rest '.count == 200'
	patch '--budget none --clock ticks' 'patched shapes 10'
	for name in jump_within call_soon loop_to_entry jump_if_odd jump_by_pointer; do
		holds "$name" '.count == 10 and .dropped == {} and .ends_at_jump == null'
	done
	holds jump_by_pointer 'ms(.min) >= 1.9'
	holds jump_by_plt '.count == 10 and .ends_at_jump'
	jq -e '.entries[0].notes | any(test("not safe to patch.*unfit_data"))' out.json
}

# bats test_tags=arm64-once
@test "exceptions, signals, backtraces and the budget leave a patched program unharmed" {
	patch '' thrower
	holds 'shop::recover(int)' '.count == 300 and .dropped == {}'
	patch '' 'patched backtrace 10'
	holds count_frames '.count == 55'
	patch '--budget none' 'patched signals 2'
	holds work '.count == 2'
	patch '' 'patched threads 1'
	holds mix '.partial'
	patch '' 'probed choose 70'
	holds choose '.count == 70 and .dropped == {}'
	patch '' 'probed plugin 3'
	holds compressBound '.count == 3'
}

# bats test_tags=arm64-once
@test "Debian's own programs give the same output with every function patched" {
	for command in 'systemctl --no-pager --help' 'journalctl --no-pager --help'; do
		patch '--budget none' "$command"
		jq -e '.entries[0].stats | length > 10' out.json
	done
}

# bats test_tags=arm64-once
@test "generated programs run and count as before when patched, however they are built" {
	local gcc=aarch64-linux-gnu-gcc clang='clang --target=aarch64-linux-gnu' seed
	local builds=(
		"$gcc -O0" "$gcc -O2 -mbranch-protection=standard" "$gcc -O3 -flto -fno-pie -no-pie"
		"$clang -O2"
	)
	for ((seed = 1; seed <= ${SEEDS:-${#builds[@]}}; seed++)); do
		echo "seed $seed: ${builds[seed % ${#builds[@]}]}"
		python3 "$BATS_TEST_DIRNAME/../programs/generate.py" "$seed" >app.c
		${builds[seed % ${#builds[@]}]} -w app.c -o app
		guest "echo $(gzip <app | base64 -w0) | base64 -d | gunzip >/tmp/app && chmod a+rx /tmp/app"
		patch '--budget none' /tmp/app
		guest cat /tmp/alice.plain >plain
		(($(generated_counts | wc -l) > 15))
		run ! grep -vxFf plain <(generated_counts)
	done
}

# bats test_tags=armv7-once
@test "Thumb code is refused, with the reason" {
	run -1 guest 'cyclestatctl attach usleep -- probed nap 1'
	[[ $output == *"it is Thumb code, which the kernel cannot probe"* ]]
}
