#!/usr/bin/env bats
# Scopes in code as people write it, and under the tools that they check it with.

load ../harness
load library

INCLUDE=$SOURCE_DIR/libclient/include
SOURCES=$SOURCE_DIR/tests/programs

setup() {
	export CYCLESTAT_CLOCK=ticks
}

play() {
	start_daemon
	"$BUILD_DIR/tests/programs/library_scopes" "$1"
}

@test "scopes that fibers switch inside are all dropped, and the one around them is kept" {
	skip_if_sanitized "it does not follow swapcontext"
	play fibers
	shows 'stat("switches") | .count == 0 and .dropped.misuse == 200' 'count("scheduler") == 1'
}

@test "mutual recursion 10,000 deep makes two paths, and counts its time once" {
	play recursion
	shows '.entries[0].paths | map([.stat, .count]) == [["ping", 5000], ["pong", 5000]]' \
		'.entries[0].paths | .[0].sum == (map(.self) | add)' \
		'.entries[0].paths[0].sum == stat("ping").max' 'drops == 0'
}

@test "past the limit of paths, calls go to an other child and totals stay exact" {
	play many_paths
	shows '.entries[0].paths | map(select(.stat != "(other)")) | length == 100000' \
		'.entries[0].paths | map(.count) | add == 160400' \
		'(.entries[0].paths | map(.self) | add) == ([stats.self] | add)' 'drops == 0'
}

@test "a scope may be returned from the function that entered it" {
	play moved
	shows 'stat("moved") | .count == 1 and .self > 0' 'drops == 0'
}

@test "after siglongjmp out of the library, deeper calls are recorded" {
	skip_if_sanitized "it delays signals"
	play deeper_after_a_jump
}

@test "siglongjmp off the signal stack leaves no scope as a parent, and keeps the one around" {
	skip_if_sanitized "it delays signals"
	play off_the_signal_stack
	shows 'count("around") == 1' 'drops == 0' \
		'.entries[0].paths | map(select(.stat == "contested") | [.parent, .count]) == [[0, 100]]'
}

@test "laps have self time, the last one counts, and the rest of the run is left over" {
	play laps
	shows '[count("first", "inside", "last")] == [1, 1, 1]' \
		'stat("first").sum == stat("first").self + stat("inside").sum' \
		'(.entries[0].thread_time | add) - ([stats.self] | add) >= 3000000'
}

@test "USEARCH's macros keep their meaning" {
	play usearch
	shows 'all(stat("Resumed", "Other"); .count == 1 and .sum >= 3000000 and .self == .sum)' \
		'stat("Background").sum >= stat("Nesting").sum' 'stat("Nesting").sum >= 5000000' \
		'stat("Hits").value == 3' 'stat("Index").net_bytes == 6' \
		'stat("Words") | .peak_bytes == 20 and .net_bytes == 0' \
		'drops == 1' 'stat("NeverStarted").dropped.unmatched == 1'
}

@test "scopes in inline functions, templates and lambdas stay apart, across objects and with LTO" {
	skip_if_sanitized "this looks at the library as it is shipped"
	local source=$SOURCES/library_inline.cc link=(-L "$LIBRARIES" -lcyclestat)
	start_daemon
	clang++ -O2 -I "$INCLUDE" -DOTHER_FILE -c "$source" -o other.o
	clang++ -O2 -I "$INCLUDE" "$source" other.o "${link[@]}" && ./a.out
	g++ -O2 -flto -I "$INCLUDE" -DOTHER_FILE -c "$source" -o other.o
	g++ -O2 -flto -Werror -I "$INCLUDE" "$source" other.o "${link[@]}" && ./a.out
	g++ -fPIC -shared -I "$INCLUDE" -DOTHER_FILE "$source" -o other.so "${link[@]}"
	clang++ -I "$INCLUDE" "$source" ./other.so "${link[@]}" && ./a.out
	shows '[count("first", "second", "template", "lambda", "earlier")] == [6, 6, 6, 6, 3]'
}

@test "a jump past a scope does not compile" {
	local compiler body
	for compiler in gcc clang 'g++ -x c++' 'clang++ -x c++'; do
		for body in 'if (n) goto out; SCOPE; out:;' 'switch (n) { case 0:; SCOPE; case 1:; }'; do
			echo "void f(int n) { $body }" >jump.c
			$compiler -fsyntax-only -DSCOPE= jump.c
			# shellcheck disable=SC2086 # The compiler comes with its options.
			run ! $compiler -fsyntax-only -I "$INCLUDE" -include cyclestat.h -DSCOPE='CYCLESTAT_SCOPE("x")' jump.c
			[[ $output == *jump* ]]
		done
	done
}

@test "a scope takes at most 48 bytes of stack" {
	local compiler scope sizes
	echo 'long g(long); long f(long n) { SCOPE; return g(n) + g(n + 1); }' >stack.c
	for compiler in gcc clang; do
		sizes=()
		for scope in '' 'CYCLESTAT_SCOPE("x")'; do
			$compiler -O2 -fstack-usage -I "$INCLUDE" -include cyclestat.h -DSCOPE="$scope" -c stack.c
			sizes+=("$(cut -f2 stack.su)")
		done
		((sizes[1] - sizes[0] <= 48))
	done
}

@test "the headers raise no strict warning, from C99 to C23 and from C++11 to C++20" {
	local common=(-fsyntax-only -O2 -I "$INCLUDE" -DENABLE_CYCLES_STATS -Werror -Wall -Wextra -Wpedantic
		-Wconversion -Wshadow -Wundef -Wcast-qual -Wcast-align -Wvla -Wredundant-decls -Wwrite-strings)
	local c=(-Wstrict-prototypes -Wmissing-prototypes -Wdeclaration-after-statement -Wbad-function-cast)
	local cxx=(-x c++ -Wold-style-cast -Wzero-as-null-pointer-constant) compiler standard mode
	for mode in -UCYCLESTAT_DISABLE -DCYCLESTAT_DISABLE; do
		for compiler in {gcc,clang}' -std='{c99,c11,c17,c2x}; do
			$compiler "${common[@]}" "${c[@]}" "$mode" "$SOURCES/library_headers.c"
		done
		for standard in {g++,clang++}' -std=c++'{11,14,17,20}; do
			$standard "${common[@]}" "${cxx[@]}" "$mode" "$SOURCES/library_headers.c"
		done
	done
}

# checked OPTION...: builds a correct program against the library as it is.
checked() {
	skip_if_sanitized "this looks at the library as it is shipped"
	gcc -g -O1 -pthread -I "$INCLUDE" "$@" "$SOURCES/library_checked.c" -L "$LIBRARIES" -lcyclestat
	start_daemon
}

@test "a correct program is clean under ThreadSanitizer" {
	checked -fsanitize=thread
	for _ in {1..10}; do setarch -R ./a.out; done
}

@test "a correct program is clean under AddressSanitizer" {
	checked -fsanitize=address
	ASAN_OPTIONS=detect_stack_use_after_return=1 setarch -R ./a.out
}

@test "a correct program is clean under memcheck and Helgrind" {
	checked
	valgrind -q --error-exitcode=9 ./a.out
	valgrind -q --error-exitcode=9 --tool=helgrind --fair-sched=yes ./a.out
}
