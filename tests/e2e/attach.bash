# What the tests of attach share, on this machine and in guests. Snapshots go in out.json.

# These tests probe the system's own libraries, which on 32-bit ARM are Thumb code.
require_probes() {
	[[ $(uname -m) == @(x86_64|aarch64) && $(od -An -tu1 -j4 -N1 "$PROGRAMS/probed") -eq 2 ]] ||
		skip_for_hardware "x86-64 or arm64"
}

require_patcher() {
	[[ $(uname -m) == x86_64 ]] || skip_for_hardware x86-64
	[[ -z ${SANITIZER:-} ]] || skip "sanitizer: such builds have no patcher"
}

# is_unchanged ARGUMENT... -- COMMAND...: it prints the same under attach as it does into `plain`.
is_unchanged() {
	cyclestatctl attach -o out.json "$@" >attached 2>report || { tail report && false; }
	while [[ $1 != -- ]]; do shift; done
	"${@:2}" >plain 2>/dev/null
	cmp plain attached
}

# holds NAME CONDITION: of that stat, in jq. ms(TICKS) is in milliseconds.
holds() {
	jq -e --arg name "$1" '.entries[0].stats[] | select(.name == $name) | .hz as $hz |
		def ms(ticks): ticks * 1000 / $hz; '"$2" out.json >/dev/null && return
	echo "not true of $1: $2"
	jq -c '.entries[0] | .notes, (.stats[] | select(.name == $name) | del(.bins))' --arg name "$1" out.json
	return 1
}

# Each call path in out.json and its count, as "a;b 3", in order.
counted_paths() {
	jq -r '.entries[0].paths as $all |
		def name: (if .parent then ($all[.parent] | name) + ";" else "" end) + .stat;
		$all[] | "\(name) \(.count)"' out.json | LC_ALL=C sort
}

# time_scenario SCENARIO COUNT ARGUMENT...: with kernel probes.
time_scenario() {
	is_unchanged --uprobes --clock cputicks "${@:3}" -- "$PROGRAMS/probed" "$1" "$2"
}

# Of the functions from tests/programs/generate.py, as such a program prints them itself.
generated_counts() {
	jq -r '.entries[0].stats[] | select(.name | test("^f[0-9]+$")) | "\(.name) \(.count)"' out.json
}

redis_answers() {
	redis-cli -s socket ping >/dev/null 2>&1
}

compile() {
	# shellcheck disable=SC2086 # CC may be several words.
	${CC:-cc} "$@"
}

# library_of COMMAND SONAME
library_of() {
	ldd "$(command -v "$1")" | awk -v name="$2" '$1 == name { print $3 }'
}
