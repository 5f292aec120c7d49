#!/bin/bash
# cyclestatctl attach beside bpftrace, each timing one function of a process that this starts.
set -euo pipefail
export LC_ALL=C
BUILD_DIR=$(realpath "${BUILD_DIR:-$(dirname "$0")/../../build/host}")
ctl=$BUILD_DIR/ctl/cyclestatctl
calls=20000 rounds=11

if ((EUID != 0)) || ! command -v bpftrace >/dev/null; then
	echo "skipped: needs root and bpftrace"
	exit 0
fi
work=$(mktemp -d)
trap 'jobs -p | xargs -r kill 2>/dev/null; rm -rf "$work"' EXIT
cd "$work"
export CYCLESTAT_DIR=$work
mkfifo pace said
# Older bpftrace probes every process of a file, even with -p: so this copy is the target's alone.
program=$work/probed
cp "$BUILD_DIR/tests/programs/probed" "$program"

now_us() {
	printf -v "$1" %d "${EPOCHREALTIME/./}"
}

# Debian's bpftrace takes no offsets, so the function's return instruction has a symbol of its own.
diff <("$ctl" attach --list "$program:idle" | cut -f2) \
	<(nm -n "$program" | sed -En 's/^0*(.*) T idle(_exit)?$/0x\1/p')

begin='{ @start[tid] = nsecs; }'
end='/@start[tid]/ { @time = hist(nsecs - @start[tid]); delete(@start[tid]); }'
same_instructions="uprobe:$program:idle $begin uprobe:$program:idle_exit $end"
return_probe="uprobe:$program:idle $begin uretprobe:$program:idle $end"

attach() { exec "$ctl" attach -p "$1" idle; }
same() { exec bpftrace -B none -p "$1" -e "$same_instructions"; }
uretprobe() { exec bpftrace -B none -p "$1" -e "$return_probe"; }

# Resident at its peak, and locked in the kernel for its maps and programs.
memory_kb() {
	awk '/^VmHWM/ { kb += $2 } /^memlock/ { kb += $2 / 1024 } END { print int(kb) }' \
		"/proc/$1/status" "/proc/$1"/fdinfo/*
}

fail() {
	cat report >&2
	exit 1
}

# trial TOOL: adds a line to the file TOOL: CPU ns a call, us until the probes were in, and kB.
trial() {
	local target tool launched probed resumed finished kb
	"$program" idle "$calls" watch <pace >said &
	target=$!
	exec 4>pace 5<said
	read -rt 20 -u 5
	now_us launched
	"$1" "$target" &>report 4>&- 5>&- &
	tool=$!
	read -rt 20 -u 5 || fail
	now_us probed
	sleep 0.3
	read -r resumed _ <"/proc/$target/schedstat"
	echo >&4
	read -rt 20 -u 5
	read -r finished _ <"/proc/$target/schedstat"
	kb=$(memory_kb "$tool")
	# Both tools report when their process ends.
	exec 4>&-
	wait "$target" "$tool"
	exec 5<&-
	grep -qE '^idle +20,000 |^@time' report || fail
	echo "$(((finished - resumed) / calls)) $((probed - launched)) $kb" >>"$1"
}

median() {
	cut -d' ' -f"$2" "$1" | sort -n | sed -n "$(((rounds + 1) / 2))p"
}

# row LABEL FIELD DIVISOR TARGET
row() {
	awk -v label="$1" -v divisor="$3" -v target="$4" -v ours="$(median attach "$2")" \
		-v same="$(median same "$2")" -v other="$(median uretprobe "$2")" 'BEGIN {
		printf "%-14s %8.2f %10.2f %10.2f %7.2f  %s\n", label, ours / divisor,
			same / divisor, other / divisor, ours / same, target }'
}

for ((round = 0; round < rounds; round++)); do
	for tool in attach same uretprobe; do
		trial "$tool"
	done
done
printf '%-14s %8s %10s %10s %7s  %s\n' '' attach bpftrace uretprobe ratio target
row 'a call, us' 1 1000 'at most 1'
row 'start-up, ms' 2 1000 'at most 0.25'
row 'memory, MB' 3 1024 'at most 0.25'
echo 'bpftrace probes the same instructions as attach; uretprobe is bpftrace with a return probe.'
