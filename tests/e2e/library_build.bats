#!/usr/bin/env bats
# The headers, the two libraries and the manual, as a user's build meets them.

load ../harness
load library

INCLUDE=$SOURCE_DIR/libclient/include
EVERY_CALL=$SOURCE_DIR/tests/programs/library_headers.c
SHARED=$LIBRARIES/libcyclestat.so

setup() {
	skip_if_sanitized "this looks at the library as it is shipped"
}

# works_under COMPILER...: in every mode, with no warning.
works_under() {
	local compile=("$@" -O1 -Wall -Wextra -Wconversion -Wshadow -Wundef -Wpedantic -Werror -Wfatal-errors
		-I "$INCLUDE" "$EVERY_CALL" -L "$LIBRARIES")
	"${compile[@]}" -lcyclestat
	./a.out | grep -x 'scopes: 1'
	"${compile[@]}" -DENABLE_CYCLES_STATS -DCYCLESTAT_ORDERED -lcyclestat
	./a.out | grep -x 'scopes: 1'
	objdump -d a.out | grep -Eq 'lfence|isb'
	"${compile[@]}" -DENABLE_CYCLES_STATS -DCYCLESTAT_DISABLE
	[[ $(./a.out) == 'scopes: 0' ]]
}

@test "the headers work as gnu99 under gcc" {
	works_under gcc -std=gnu99 -Wdeclaration-after-statement
}

@test "the headers work as gnu99 under clang" {
	works_under clang -std=gnu99 -Wdeclaration-after-statement
}

@test "the headers work as C++11 under g++" {
	works_under g++ -x c++ -std=c++11
}

@test "the headers work as C++11 under clang++" {
	works_under clang++ -x c++ -std=c++11
}

@test "CYCLESTAT_FUNCTION gives C++'s qualified names, under both compilers" {
	local compiler
	start_daemon
	for compiler in g++ clang++; do
		$compiler -I "$INCLUDE" "$SOURCE_DIR/tests/programs/library_names.cc" \
			-L "$LIBRARIES" -lcyclestat
		./a.out
	done
	dump
	# They differ on whether to fill in a template's arguments.
	holds '.entries | length == 2' 'all(.entries[]; [.stats[].name | sub("<(T|char)>"; "")] | sort == [
		"app::Box::Box", "app::Box::get", "app::Box::~Box", "app::Key::operator bool",
		"app::Key::operator()", "app::Key::operator<", "app::Key::operator[]",
		"app::Key::operators", "app::handler_for", "app::twice"])'
}

@test "a scope takes only a literal name" {
	echo 'void f(const char *name) { CYCLESTAT_SCOPE(NAME); }' >scope.c
	for mode in -U -D; do
		gcc -fsyntax-only -I "$INCLUDE" -include cyclestat.h ${mode}CYCLESTAT_DISABLE -DNAME='"x"' scope.c
		run ! gcc -fsyntax-only -I "$INCLUDE" -include cyclestat.h ${mode}CYCLESTAT_DISABLE -DNAME=name scope.c
	done
}

@test "the static library works alone, and claims no name of the program's" {
	link_statically "$EVERY_CALL" -static
	start_daemon
	./a.out | grep -x 'scopes: 1'
	shows 'count("scope") == 1'
	nm --extern-only --defined-only --just-symbols "$STATIC_LIBRARY" >symbols
	run -1 grep -Ev '^(cyclestat_|$)|:$' symbols
}

@test "the shared library exports what the headers declare, with versions, and no more" {
	diff <(grep -rhA1 '^CYCLESTAT_API' "$INCLUDE" | grep -o 'cyclestat_[a-z_]*(' | tr -d '(' | sort -u) \
		<(nm -D --defined-only --just-symbols "$SHARED" | grep -v ^CYCLESTAT_ |
			sed 's/@@CYCLESTAT_.*//; t; s/$/ has no version/' | sort)
}

@test "it needs libc alone" {
	objdump -p "$SHARED" | awk '$1 == "NEEDED" && $2 !~ /^ld-/ { print $2 }' >needed
	[[ $(<needed) == libc.so* && $(wc -l <needed) == 1 ]]
}

@test "it has at most 112 KiB of text" {
	[[ $CC == gcc* && $BUILD_CFLAGS == '-g -O2' ]] || skip "the limit is for gcc with the default CFLAGS"
	size "$SHARED" | awk '{ print; text = $1 } END { exit NR != 2 || text > 112 * 1024 }'
}

@test "once installed, man finds every public call and macro" {
	local name
	make -s -C "$BUILD_DIR" install-data-local install-man3 DESTDIR="$PWD" mandir=/man >/dev/null
	for name in $({
		grep -h '^CYCLESTAT_API' "$INCLUDE/cyclestat.h" | grep -o 'cyclestat_[a-z_]*('
		sed '/what those expand to/q' "$INCLUDE/cyclestat/scope.h" | grep -o '^#define CYCLESTAT_[A-Z_]*('
		grep -o '^#define CYCLES_STATS_[A-Z_]*' "$INCLUDE/cyclestat/cacao.h"
	} | sed 's/#define //; s/($//' | sort -u); do
		grep -q "^\.F[nd] $name\b" "$(man --manpath "$PWD/man" --where "$name")"
	done
	[[ $name ]]
}
