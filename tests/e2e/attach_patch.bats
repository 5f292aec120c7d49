# Patching a command, which needs no privilege. tests/programs/{patched,probed}.c have the scenarios.
load ../harness
load attach

setup() {
	require_patcher
}

# patch PROGRAM SCENARIO COUNT ARGUMENT...
patch() {
	is_unchanged "${@:4}" -- "$PROGRAMS/$1" "$2" "$3"
}

has_note() {
	jq -r '.entries[].notes[]' out.json | grep -E "$1"
}

@test "with no function named, a user without privilege times them all" {
	as_nobody cyclestatctl attach -o out.json -- "$PROGRAMS/probed" descend 3
	holds descend '.count == 15 and .dropped == {} and ms(.max) >= 9.8'
	holds main '.count == 1 and ms(.sum - .self) >= 25'
	has_note '^timing slowed the command by about'
	run ! jq -e '.entries[0].stats[] | select(.name == "clock_gettime")' out.json
}

@test "hooks keep every register, the flags and errno" {
	patch patched registers 500 --budget none
	holds keep_all '.count == 500'
	holds keep_rest '.count == 500'
}

@test "displaced instructions, the red zone and loops to the entry work as before" {
	patch patched shapes 10 --budget none
	for name in jump_within call_soon compare_global loop_to_entry; do
		holds "$name" '.count == 10 and .dropped == {} and .ends_at_jump == null'
	done
}

@test "a tail call lasts until the real return where that is seen, and is never a drop" {
	patch patched shapes 10 --budget none --clock ticks
	holds jump_if_odd '.count == 10 and .ends_at_jump == null and ms(.p90) >= 1.9'
	holds jump_by_pointer '.count == 10 and .ends_at_jump == null and ms(.min) >= 1.9'
	holds jump_by_plt '.count == 10 and .dropped == {} and .ends_at_jump'
	jq -e '[.entries[0].stats[] | select(.name == ("ping", "pong")).count] | add == 1045' out.json
}

@test "a named function's tail call is followed into one that is not named" {
	patch patched shapes 10 --clock ticks jump_if_odd
	holds jump_if_odd '.count == 10 and .ends_at_jump == null and ms(.p90) >= 1.9'
	jq -e '.entries[0].stats | length == 1' out.json
	patch patched shapes 10 --drop-tail-calls jump_if_odd
	holds jump_if_odd '.count == 10 and .ends_at_jump'
}

@test "what is not certainly safe is left alone, and listed with the reason" {
	cyclestatctl attach --list 'unfit_*' -- "$PROGRAMS/patched" | cut -f3,4 | sort -k2 -t$'\t' >listed
	diff listed - <<-EOF
		no unwind table describes it as a function	unfit_bare
		one of its exits has no room for a jump	unfit_cases
		its code cannot be told from the data in it	unfit_data
		its entry has no room for a jump	unfit_early_call
		its code cannot be told from the data in it	unfit_overlap
	EOF
	patch patched shapes 1 'patched:*' 'patched:[uw]*'
	has_note 'not safe to patch'
}

@test "exceptions, longjmp, coroutines and backtraces pass through patched functions" {
	is_unchanged --budget none -- "$PROGRAMS/thrower"
	holds 'shop::recover(int)' '.count == 300 and .dropped == {}'
	holds 'int shop::pack<int>(int)' '.count == 200 and .dropped == {unmatched: 100}'
	patch probed leap 20
	holds leap_if_odd '.count == 10 and .dropped == {unmatched: 10}'
	patch probed coroutine 10
	holds tick '.count == 10 and .dropped == {}'
	patch patched backtrace 10
	holds count_frames '.count == 55'
}

@test "calls make paths, and one that longjmp left is nobody's caller" {
	patch probed leap 20
	cyclestatctl dump --file out.json --format folded >stacks
	grep 'main;run_leap;work;burn_us ' stacks
	run ! grep 'leap_if_odd;' stacks
}

@test "a call that is open when its function is patched out is nobody's caller" {
	patch patched linger 1
	holds linger '.partial and .dropped == {}'
	cyclestatctl dump --file out.json --format folded >stacks
	grep 'run_linger;work' stacks
	run ! grep ';linger;work' stacks
}

# With main timed too, the budget acts in the other function's hook.
@test "a tail call is no drop when its callee is patched out on the way" {
	for other in jump_by_pointer main; do
		patch patched hand-over 1 jump_by_pointer 'mi[x]' "$other"
		holds mix .partial
		holds jump_by_pointer '.count == 2000000 and .dropped == {} and .ends_at_jump'
	done
}

@test "signal handlers may interrupt a hook, and leave it by longjmp" {
	patch patched signals 4 --budget none
	holds work '.count == 4 and .dropped == {}'
}

@test "calls too deep to hold are counted" {
	patch probed plunge 1 plunge
	holds plunge '.count + .dropped.limit == 20000'
}

@test "threads, forked children and programs behind a wrapper are all counted" {
	patch probed threads 3 tick
	holds tick '.count == 12000 and .dropped == {}'
	patch probed fork 3 tick
	holds tick '.count == 3003 and .dropped == {}'
	cyclestatctl attach -o out.json -- env A=1 "$PROGRAMS/probed" tick 9
	jq -e '.entries[].stats[] | select(.name == "tick").count == 9' out.json
}

@test "a library is patched as it loads, each time, and before its constructor" {
	patch probed plugin 10
	holds compressBound '.count == 10 and .dropped == {}'
	echo 'int f(int n) { return n + 1; } __attribute__((constructor)) void c(void) { f(1); }' >f.c
	echo 'int f(int); int main(void) { return f(-1); }' >main.c
	compile -shared -fPIC f.c -o libf.so
	compile main.c "$PWD/libf.so" -o app
	cyclestatctl attach -o out.json f -- ./app
	holds f '.count == 2'
}

@test "patched functions get slow calls, with what ran inside them" {
	patch patched stall 1000 --budget none --clock ticks
	jq -e '.entries[0].stats[] | select(.name == "stall").slow |
		any(.elapsed_ns >= 2e6 and any(.inside[]; .name == "work"))' out.json
}

@test "libraries come and go, and threads fork, while functions are patched out" {
	patch patched churn 1 --budget 0.1
	holds mix .partial
}

@test "a stripped function is named by its file and address" {
	strip -o bare "$PROGRAMS/probed"
	cyclestatctl attach -o out.json -- ./bare tick 9
	holds "$(printf 'bare+%#x' "0x$(nm "$PROGRAMS/probed" | awk '$3 == "tick" { print $1 }')")" \
		'.count == 9'
}

@test "the budget patches out the busiest functions while threads run them, but none that is named" {
	patch patched threads 5
	holds mix '.partial and .count < 8000000'
	holds mix_often '.partial == null and .count == 20'
	has_note 'patched out for the budget.*mix'
	patch patched threads 1 'mix*' mix
	holds mix '.partial == null and .count == 1600000'
	holds mix_twice '.partial'
}

@test "functions of libc are timed by name, without the patcher's own calls" {
	patch probed ifuncs 50 libc:strspn sin
	holds strspn '.count == 50 and .dropped == {}'
	holds sin '.count == 50 and .dropped == {}'
	patch probed threads 2 --budget none 'libc:*'
	holds pthread_join '.count == 8'
}

@test "a call that exit() ends has a sample, and kill -9 loses none" {
	patch patched exit 1 --clock ticks
	holds leave_by_exit '.count == 1 and ms(.min) >= 1.9'
	run -137 cyclestatctl attach -o out.json -- "$PROGRAMS/patched" crash 200
	holds mix '.count == 100'
}

@test "a program that confines itself is not harmed" {
	patch patched sandbox 1
	has_note 'confine itself'
}

@test "--duration ends the timing, and the command runs on" {
	calls=$(cyclestatctl attach -o out.json --duration 50ms tick -- "$PROGRAMS/probed" outlast 1)
	holds tick ".count < $calls"
}

@test "a library may be unloaded after the timing has ended" {
	cat >app.c <<-'EOF'
		#include <dlfcn.h>
		#include <stdio.h>
		#include <unistd.h>
		int f(int n) { return n; }
		int main(void) {
			void *library = dlopen("libz.so.1", RTLD_NOW);
			if (fork()) return !library;
			getchar();
			dlclose(library);
			for (int i = 0; i < 10000; i++) f(i);
			return puts("survived") < 0;
		}
	EOF
	compile app.c -o app
	mkfifo pace
	exec {PACE}<>pace
	cyclestatctl attach -- ./app <pace >said
	echo >&"$PACE"
	eventually grep -q survived said
}

@test "a running daemon shows the functions live, and the command outlives the tool" {
	start_daemon
	mkfifo pace
	exec {PACE}<>pace
	spawn cyclestatctl attach -- "$PROGRAMS/probed" plugin 3 paced <pace >said
	local tool=$!
	eventually grep -q ready said
	track "$(pgrep -P "$tool")"
	kill -KILL "$tool"
	echo >&"$PACE"
	eventually grep -q 'done' said
	eventually sh -c 'cyclestatctl dump --format json probed | jq -e ".entries[0].stats[] |
		select(.name == \"pause_for_line\").count == 1"'
}

@test "marked scopes and patched functions are recorded together" {
	echo '#include <cyclestat.h>
		int main(void) { CYCLESTAT_SCOPE("marked"); return 0; }' >app.c
	compile -I"$SOURCE_DIR/libclient/include" app.c -L"$LIBRARIES" -lcyclestat -o app
	cyclestatctl attach -o out.json -- ./app
	holds marked '.count == 1'
	holds main '.count == 1 and .self < .sum'
}

@test "a child that uses musl is left alone" {
	echo 'int main(void) { return 7; }' >app.c
	musl-gcc app.c -o app
	run -7 cyclestatctl attach -- sh -c './app; exit $?'
	run -1 as_nobody cyclestatctl attach -- ./app
	[[ $output == *"its C library is not glibc"* ]]
}

@test "what cannot be patched gets the true reason, and kernel probes under root" {
	echo 'int f(int n) { return n; } int main(void) { return f(0); }' >app.c
	compile -static app.c -o static
	run -1 as_nobody cyclestatctl attach f -- ./static
	[[ $output == *"it is linked statically"*"need root"* ]]
	run -1 as_nobody cyclestatctl attach unfit_data -- "$PROGRAMS/patched" shapes 1
	[[ $output == *"cannot patch unfit_data in patched"*"need root"* ]]
	run -1 as_nobody cyclestatctl attach gettimeofday -- true
	[[ $output == *"leads into the kernel's vDSO"* ]]
	require_root
	cyclestatctl attach -o out.json unfit_early_call unfit_bare -- "$PROGRAMS/patched" mix 1
	has_note '^each probe costs'
	cyclestatctl attach -o out.json f -- ./static
	holds f '.count == 1'
}
