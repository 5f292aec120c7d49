# What the tests of attach share, on this machine and in guests. Snapshots go in out.json.

# These tests probe the system's own libraries, which on 32-bit ARM are Thumb code.
require_probes() {
	[[ $(uname -m) == @(x86_64|aarch64) && $(od -An -tu1 -j4 -N1 "$PROGRAMS/probed") -eq 2 ]] ||
		skip_for_hardware "x86-64 or arm64"
}

# holds NAME CONDITION: of that stat, in jq. ms(TICKS) is in milliseconds.
holds() {
	jq -e --arg name "$1" '.entries[0].stats[] | select(.name == $name) | .hz as $hz |
		def ms(ticks): ticks * 1000 / $hz; '"$2" out.json >/dev/null && return
	echo "not true of $1: $2"
	jq -c '.entries[0].stats[] | del(.bins)' out.json
	return 1
}

# time_scenario SCENARIO COUNT ARGUMENT...: fails if the probes change what the program prints.
time_scenario() {
	cyclestatctl attach -o out.json --clock cputicks "${@:3}" -- "$PROGRAMS/probed" "$1" "$2" >probed
	"$PROGRAMS/probed" "$1" "$2" | diff - probed
}

compile() {
	# shellcheck disable=SC2086 # CC may be several words.
	${CC:-cc} "$@"
}

# library_of COMMAND SONAME
library_of() {
	ldd "$(command -v "$1")" | awk -v name="$2" '$1 == name { print $3 }'
}
