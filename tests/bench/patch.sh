#!/bin/bash
# cyclestatctl attach on a command: a call beside uftrace, and whole programs beside perf's ranking.
set -euo pipefail
export LC_ALL=C
BUILD_DIR=$(realpath "${BUILD_DIR:-$(dirname "$0")/../../build/host}")
ctl=$BUILD_DIR/ctl/cyclestatctl
rounds=${ROUNDS:-5}

if [[ $(uname -m) != x86_64 ]] || ! command -v uftrace perf lua5.4 sqlite3 zstd >/dev/null; then
	echo "skipped: needs x86-64, uftrace, perf, lua5.4, sqlite3 and zstd"
	exit 0
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export CYCLESTAT_DIR=$work

# Prints the least ns that a call took over many rounds, and the same for two counter reads.
cat >calls.c <<-EOF
	#include <stdio.h>
	#include <time.h>
	#include <x86intrin.h>
	volatile long sink;
	__attribute__((noipa)) void leaf(long n) { volatile long kept = n; kept += n; }
	static double least(int reads) {
		double ns = 1e9;
		for (int round = 0; round < 30; round++) {
			clock_t began = clock();
			for (long n = 0; n < 100000; n++)
				if (reads) sink = __rdtsc() - __rdtsc(); else leaf(n);
			double took = (clock() - began) / 100.0;
			if (took < ns) ns = took;
		}
		return ns;
	}
	int main(void) { printf("%.1f %.1f\n", least(0), least(1)); }
EOF
gcc -O2 calls.c -o calls
cat >work.lua <<-'EOF'
	local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end
	local words = {}
	for i = 1, 300000 do words[i] = ("%d:%s"):format(i, i * 1.5) end
	table.sort(words)
	print(words[1], fib(36))
EOF
query='create table t(a, b);
	with recursive n(i) as (select 1 union all select i + 1 from n limit 1500000)
	insert into t select i * 7919 % 100003, printf("%x", i * 31) from n;
	create index i on t(a); select count(*), sum(a) from t where b like "%ab%" group by a % 10;'
cat "$(command -v perf)" /usr/bin/python3 >data

# timed NAME COMMAND...: adds its elapsed microseconds to the file NAME.
timed() {
	local began=${EPOCHREALTIME/./}
	"${@:2}" &>/dev/null
	echo $((${EPOCHREALTIME/./} - began)) >>"$1"
}

least() {
	sort -n "$1" | head -1
}

time_calls() {
	for ((round = 0; round < rounds; round++)); do
		./calls >>bare
		"$ctl" attach leaf -- ./calls >>ours 2>/dev/null
		uftrace record --no-libcall -P leaf ./calls >>theirs
	done
	echo "$(least bare) $(least ours) $(least theirs)" | awk '{
		ours = $3 - $1; theirs = $5 - $1
		printf "a call: %.1f ns, %.2f of two counter reads (at most 1.7), ", ours, ours / $2
		printf "%.2f of the %.0f ns of uftrace (at most 0.33)\n", ours / theirs, theirs }'
}

# The function that holds most of perf's samples, as attach names it: perf has no name for a
# stripped one. In these files an address is the same as its offset.
hottest() {
	"$ctl" attach --list -- "$@" >functions
	perf record -q -e cpu-clock:u -o samples "$@" &>/dev/null
	perf script -i samples -F ip,dso --show-mmap-events 2>/dev/null | python3 -c '
import bisect, collections, os, re, sys
starts: dict[str, list[tuple[int, str]]] = collections.defaultdict(list)
biases: dict[str, int] = {}
samples: collections.Counter[str] = collections.Counter()
for line in open("functions"):
    file, address, _, name = line.rstrip("\n").split("\t")
    starts[file].append((int(address, 16), name))
for line in sys.stdin:
    if mapping := re.search(r"\[(\w+)\(\w+\) @ (\w+) .* r-xp (\S+)", line):
        biases[mapping[3]] = int(mapping[1], 16) - int(mapping[2], 16)
    elif sample := re.match(r"\s*(\w+) \((.*)\)", line):
        if known := starts[os.path.basename(sample[2])]:
            place = (int(sample[1], 16) - biases[sample[2]] + 1, "")
            samples[known[bisect.bisect(known, place) - 1][1]] += 1
print(samples.most_common(1)[0][0])'
}

# time_program COMMAND...
time_program() {
	local hot rank
	for ((round = 0; round < rounds; round++)); do
		timed "$1.plain" "$@"
		timed "$1.patched" "$ctl" attach -o out.json -- "$@"
	done
	hot=$(hottest "$@")
	rank=$(jq -r --arg name "$hot" '.entries[0].stats | sort_by(-(.self // 0)) |
		map(.name) | index($name) | if . then . + 1 else "none" end' out.json)
	awk -v name="$1" -v plain="$(least "$1.plain")" -v patched="$(least "$1.patched")" 'BEGIN {
		printf "%s: %.2f s, %.3f times as long (at most 1.10); ", name, plain / 1e6, patched / plain }'
	echo "perf's first, $hot, is our number $rank by self time (at most 3)"
	jq -r '.entries[0].notes[] | select(startswith("timing")) | "  " + .' out.json
}

time_calls
time_program lua5.4 work.lua
time_program sqlite3 -init /dev/null :memory: "$query"
time_program zstd --single-thread --stdout data{,,,,,,,,,,,,,}
