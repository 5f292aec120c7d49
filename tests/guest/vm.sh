#!/bin/bash
# usage: vm.sh run [OPTION...] ARCH SCRIPT    boots a guest, runs SCRIPT in it, and stops it
#        vm.sh start [OPTION...] ARCH DIR     boots a guest, and keeps its state in DIR
#        vm.sh exec DIR SCRIPT                runs SCRIPT there, and exits with its status
#        vm.sh stop DIR
#
# ARCH is arm64, armhf, amd64 or i386. systemd is the first process. SCRIPT is for busybox's sh,
# and runs as root; alice and bob have no privilege.
#
#   --kernel SERIES  Debian's 6.1 (the default), 6.12, or for arm64 6.12-16k, with large pages
#   --arm64-kernel   for armhf, as on a Raspberry Pi
#   --add TREE       lays TREE over the root, which already has what cross.sh left
#   --cpus N         1 by default
#   --no-timer       an armhf machine with no timer that programs can read
#   --real-time      follows the host's clock; by default an instruction takes one nanosecond
#
# A guest that is silent for $GUEST_PATIENCE seconds, 600 by default, is given up with status 125.
set -euo pipefail
# shellcheck source=tests/guest/debian.bash
source "$(dirname "$0")/debian.bash"
# shellcheck source=tests/guest/image.bash
source "$(dirname "$0")/image.bash"

reply_seconds=${GUEST_PATIENCE:-600}
lifetime_seconds=3600
# The last three spare the emulator work: it translates code anew at each new address.
kernel_options='quiet panic=-1 cryptomgr.notests mitigations=off norandmaps'

series=6.1 cpus=1 machine='' real_time='' trees=()

usage() {
	sed -n '2,/^set /s/^# \?//p' "$0" >&2
	exit 2
}

# Leaves the two operands in $arch and $operand.
parse_options() {
	while [ $# -gt 2 ]; do
		case $1 in
		--kernel) series=$2 && shift ;;
		--add) trees+=("$2") && shift ;;
		--cpus) cpus=$2 && shift ;;
		--arm64-kernel) machine=arm64 ;;
		--no-timer) machine=no-timer ;;
		--real-time) real_time=yes ;;
		*) usage ;;
		esac
		shift
	done
	[ $# -eq 2 ] || usage
	arch=$1 operand=$2 machine=${machine:-$1}
}

# QEMU emulates an ARMv7 PMU on private interrupt 7, but does not say so in the device tree.
describe_armv7_pmu() {
	local tree=$dir/device-tree private=1 level_high=4
	need fdtput device-tree-compiler
	"${qemu[@]}" -machine dumpdtb="$tree" 2>/dev/null
	fdtput --type s "$tree" /pmu compatible arm,cortex-a15-pmu
	fdtput --type u "$tree" /pmu interrupts $private 7 $((((1 << cpus) - 1) << 8 | level_high))
	qemu+=(-dtb "$tree")
}

use_board_without_timer() {
	need dtc device-tree-compiler
	dtc -o "$dir/device-tree" -O dtb "$top/tests/guest/no-timer.dts"
	qemu+=(-dtb "$dir/device-tree" -audiodev 'none,id=none' -global pl041.audiodev=none)
}

choose_machine() {
	local package=qemu-system-arm
	console=ttyAMA0
	case $machine,$series in
	arm64,*-16k) qemu=(qemu-system-aarch64 -machine virt -cpu cortex-a76) ;;
	arm64,*) qemu=(qemu-system-aarch64 -machine virt -cpu cortex-a72) ;;
	armhf,*) qemu=(qemu-system-arm -machine 'virt,highmem=off' -cpu cortex-a15) ;;
	no-timer,*) qemu=(qemu-system-arm -machine 'vexpress-a15,secure=off,virtualization=off') ;;
	amd64,* | i386,*) qemu=(qemu-system-x86_64 -machine q35) package=qemu-system-x86 console=ttyS0 ;;
	*) usage ;;
	esac
	need "${qemu[0]}" $package
	qemu+=(-smp "$cpus" -m 1024 -nodefaults -nic none -display none -no-reboot)
	[ "$machine" != armhf ] || describe_armv7_pmu
	[ "$machine" != no-timer ] || use_board_without_timer
	# Counting instructions makes every duration in the guest independent of the host's load.
	[ -n "$real_time" ] || qemu+=(-icount 'shift=0,sleep=off')
}

signal_guest() {
	[ -e "$dir/pid" ] && kill -s "$1" "$(cat "$dir/pid")" 2>/dev/null
}

lost_guest() {
	echo "vm.sh: the guest does not answer; its console ends with:" >&2
	tail -n 30 "$dir/console" "$dir/qemu.log" | cut -c 1-200 >&2
	stop
	exit 125
}

# Passes on the agent's next reply. An idle guest would race through its timers, so it is then
# frozen until the next request.
pass_reply() {
	local mark='' status out err
	until [ "$mark" = @reply ]; do
		read -r -t "$reply_seconds" mark status out err || lost_guest
	done
	timeout "$reply_seconds" head -c "$out" || lost_guest
	timeout "$reply_seconds" head -c "$err" >&2 || lost_guest
	signal_guest STOP
	return "$status"
}

start() {
	mkdir -p "$dir"
	! signal_guest 0 || die "a guest already runs in $dir"
	rm -f "$dir"/serial.{in,out}
	mkfifo "$dir"/serial.{in,out}
	need cpio cpio
	choose_machine
	debian_kernel "${machine/no-timer/armhf}" "$series"
	make_image "$dir/image" "$arch" "${trees[@]}"
	# Only QEMU holds the pipe open for writing, so its end is the reader's end of file.
	# In this session, a frozen QEMU would be hung up on when the script exits.
	setsid timeout --signal=KILL $lifetime_seconds "${qemu[@]}" -pidfile "$dir/pid" \
		-chardev "pipe,id=serial,path=$dir/serial,logfile=$dir/console" -serial chardev:serial \
		-kernel "$kernel" -initrd "$dir/image" \
		-append "console=$console $kernel_options" \
		</dev/null >"$dir/serial.out" 2>"$dir/qemu.log" &
	disown
	pass_reply <"$dir/serial.out"
	rm "$dir/image"
}

execute() {
	local script=${1//\\/\\\\} lock
	exec {lock}>"$dir/lock"
	flock "$lock"
	signal_guest CONT || die "no guest runs in $dir"
	printf '%s\n' "${script//$'\n'/\\n}" >"$dir/serial.in"
	pass_reply <"$dir/serial.out"
}

stop() {
	signal_guest KILL || true
	rm -f "$dir/pid"
}

verb=${1:-}
shift || usage
case $verb,$# in
run,*)
	parse_options "$@"
	dir=$(mktemp -d)
	trap 'stop; rm -rf "$dir"' EXIT
	start
	execute "$operand"
	;;
start,*)
	parse_options "$@"
	dir=$operand
	start
	;;
exec,2)
	dir=$1
	execute "$2"
	;;
stop,1)
	dir=$1
	stop
	;;
*) usage ;;
esac
