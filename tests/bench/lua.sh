#!/usr/bin/env bash
# A lap for each opcode of Lua 5.4, beside a profiler that takes one stamp and makes two additions.
set -euo pipefail

libraries=$BUILD_DIR/libclient/.libs
work=$BUILD_DIR/tests/bench/lua
export CYCLESTAT_DIR=/nonexistent

# With lists of its own, so that the machine needs no deb-src line.
fetch_lua() {
	local apt=(apt-get -qq -o Dir::Etc::SourceList="$PWD/sources.list" -o Dir::Etc::SourceParts=/nonexistent
		-o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD" -o APT::Sandbox::User="$(id -un)")
	mkdir -p lists/partial
	# shellcheck disable=SC2016 # These are apt's variables.
	apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' 'Origin: Debian' | sort -u >sources.list
	"${apt[@]}" update
	"${apt[@]}" source --download-only lua5.4
	tar -xf lua5.4_*.orig.tar.gz --strip-components=1
	sed -i 's/^  i = \*(pc++); /&ON_DISPATCH(GET_OPCODE(i)); /; s/^#include "lvm.h"/&\n#include "tests\/bench\/lua_hooks.h"/' src/lvm.c
	grep -q ON_DISPATCH src/lvm.c
}

# build NAME OPTION...
build() {
	${CC:-cc} -O2 -I src -I "$SOURCE_DIR" -I "$SOURCE_DIR/libclient/include" -o "$1" src/lvm.c ./*.o -lm "${@:2}"
}

declare -A programs=(
	[calls]='local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end fib(29)'
	[arithmetic]='local x = 0.5 for i = 1, 1500000 do x = (x * 3.7 * (1 - x) + i % 3) % 1 end'
	[tables]='local t = {} for i = 1, 30000 do t[i] = i * 7919 % 30011 end
		table.sort(t, function(a, b) return a < b end)
		for _ = 1, 20 do for i, v in ipairs(t) do t[i] = v + 1 end end'
)

cpu_seconds() {
	"./$1" -e "local start = os.clock() $2 print(os.clock() - start)"
}

mkdir -p "$work"
cd "$work"
grep -qs ON_DISPATCH src/lvm.c || fetch_lua
for source in src/*.c; do
	[[ $source == src/@(lvm|luac).c || -e $(basename "$source" .c).o ]] || ${CC:-cc} -O2 -DLUA_USE_POSIX -c "$source"
done
[[ -x one_stamp ]] || build one_stamp
[[ laps -nt $SOURCE_DIR/libclient/include/cyclestat.h ]] || build laps -DWITH_LAPS -L "$libraries" -Wl,-rpath,"$libraries" -lcyclestat

for name in "${!programs[@]}"; do
	for _ in {1..11}; do
		echo "$(cpu_seconds laps "${programs[$name]}") $(cpu_seconds one_stamp "${programs[$name]}")"
	done | awk '{ print $1 / $2 }' | sort -g | awk -v name="$name" 'NR == 6 {
		printf "  %-6s %.3f (at most 1.1): laps / one stamp, on %s\n", $1 <= 1.1 ? "met" : "MISSED", $1, name }'
done
