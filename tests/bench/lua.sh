#!/usr/bin/env bash
# Lua 5.4 with a lap for each opcode, beside a profiler that takes one stamp and makes two additions;
# and with a scope for each function, beside a HdrHistogram_c for each.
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

# judge AT-MOST WHAT: the median of eleven ratios.
judge() {
	sort -g | awk -v most="$1" -v what="$2" 'NR == 6 {
		printf "  %-6s %.3f (at most %s): %s\n", $1 <= most ? "met" : "MISSED", $1, most, what }'
}

for name in "${!programs[@]}"; do
	for _ in {1..11}; do
		echo "$(cpu_seconds laps "${programs[$name]}") $(cpu_seconds one_stamp "${programs[$name]}")"
	done | awk '{ print $1 / $2 }' | judge 1.1 "laps / one stamp, on $name"
done

if [[ -z ${HDR_LIBS:-} ]]; then
	echo "  HdrHistogram_c is not installed"
	exit
fi
sources=()
for source in src/*.c; do
	[[ $source == src/luac.c ]] || sources+=("$source")
done
[[ -d instrumented ]] || (mkdir instrumented && cd instrumented &&
	${CC:-cc} -O2 -DLUA_USE_POSIX -DWITHOUT_HOOKS -I ../src -I "$SOURCE_DIR" -finstrument-functions -c "${sources[@]/#/../}")
# shellcheck disable=SC2086 # Each is several words.
${CC:-cc} -O2 -I "$SOURCE_DIR" -I "$SOURCE_DIR/libclient/include" -DWITH_HDR $HDR_CFLAGS -o calls instrumented/*.o \
	"$SOURCE_DIR/tests/bench/lua_calls.c" -lm $HDR_LIBS -L "$libraries" -Wl,-rpath,"$libraries" -lcyclestat

mixed="dofile('$SOURCE_DIR/tests/bench/lua_mixed.lua')"
paths=$(WAY=scopes "$BUILD_DIR/ctl/cyclestatctl" run -o paths.json -- ./calls -e "$mixed" 2>/dev/null &&
	jq '.entries[0].paths | length' paths.json)
for _ in {1..11}; do
	for way in scopes hdr none; do WAY=$way cpu_seconds calls "$mixed"; done | xargs
done | awk '{ print ($1 - $3) / ($2 - $3) }' | judge 1 "scopes / HdrHistogram_c, time added, over $paths paths"
