#!/bin/bash
# usage: run.sh [--no-build] [--all | --guest NAME...] [--filter REGEX] [FILE.bats...]
#
# Cross-builds, boots each guest once, runs in it the tests that carry one of its tags, and prints
# TAP. --all adds the further guests below, of which i386 needs crossbuild-essential-i386.
# Downloads are kept in $CYCLESTAT_GUEST_CACHE, or else in build/cache.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
# shellcheck source=tests/guest/debian.bash
source "$here/debian.bash"

# Each guest's name, tags, and arguments of vm.sh. The slowest come first.
usual_guests='
armv7-6.12      all,armv7,armv7-again  --kernel 6.12 armhf
arm64-6.1       all,arm64,arm64-once   arm64
armv7-6.1       all,armv7,armv7-once   armhf
arm64-6.12      all,arm64,arm64-again  --kernel 6.12 arm64
armhf-on-arm64  compat                 --kernel 6.12 --arm64-kernel armhf
arm64-smp       smp                    --kernel 6.12 --cpus 2 arm64
no-timer        no-timer               --no-timer armhf'
further_guests='
arm64-16k       large-pages            --kernel 6.12-16k arm64
amd64-6.1       x86                    amd64
amd64-6.12      x86                    --kernel 6.12 amd64
i386-6.1        x86,i386               i386'

names_in() {
	awk 'NF { print $1 }' <<<"$1"
}

# Sets $tags and $arguments.
look_up() {
	read -r _ tags arguments < <(awk -v name="$1" '$1 == name' <<<"$usual_guests$further_guests") ||
		die "no guest is called $1"
}

build=yes guests=() bats_options=() files=()
while [ $# -gt 0 ]; do
	case $1 in
	--no-build) build= ;;
	--all) mapfile -t guests < <(names_in "$usual_guests$further_guests") ;;
	--guest) guests+=("$2") && shift ;;
	--filter) bats_options+=(--filter "$2") && shift ;;
	*.bats) files+=("$1") ;;
	*) die "$(sed -n '2s/^# //p' "$0")" ;;
	esac
	shift
done
[ ${#files[@]} -gt 0 ] || files=("$here"/*.bats)
[ ${#guests[@]} -gt 0 ] || mapfile -t guests < <(names_in "$usual_guests")

# test_guest NAME: leaves TAP in its directory.
test_guest() {
	local name=$1 tag selection=()
	look_up "$name"
	for tag in ${tags//,/ }; do
		selection+=(--filter-tags "$tag")
	done
	export GUEST_DIR=$work/$name
	mkdir "$GUEST_DIR"
	exec >"$GUEST_DIR/tap" 2>&1
	# shellcheck disable=SC2086 # The arguments are words.
	if "$here/vm.sh" start $arguments "$GUEST_DIR"; then
		bats --tap --timing --print-output-on-failure "${selection[@]}" "${bats_options[@]}" \
			"${files[@]}" </dev/null || true
	fi
	"$here/vm.sh" stop "$GUEST_DIR"
}

# Joins the guests' reports into one. A guest that ran fewer tests than it planned has failed.
join_reports() {
	awk '
	function result(outcome, text) {
		print outcome, ++total, guest ": " text
		failed += outcome != "ok"
	}
	$1 == "@guest" { guest = $2; planned = -1; ran = 0; next }
	$1 == "@end" { if (ran != planned) result("not ok", "the tests run to their end"); next }
	/^1\.\.[0-9]+$/ { planned = substr($0, 4) + 0; next }
	sub(/^ok [0-9]+ /, "") { ran++; result("ok", $0); next }
	sub(/^not ok [0-9]+ /, "") { ran++; result("not ok", $0); next }
	{ print (/^#/ ? "" : "# ") $0 }
	END { print "1.." total + 0; exit failed || !total }'
}

clean_up() {
	local dir
	for dir in "$work"/*/; do
		"$here/vm.sh" stop "$dir"
	done
	rm -rf "$work"
}

need bats bats
need jq jq
work=$(mktemp -d)
trap clean_up EXIT

declare -A architectures
for name in "${guests[@]}"; do
	look_up "$name"
	architectures[${arguments##* }]=needed
done
# An arm64 guest also runs 32-bit programs.
[ -z "${architectures[arm64]:-}" ] || architectures[armhf]=needed

if [ -n "$build" ]; then
	for arch in "${!architectures[@]}"; do
		"$here/cross.sh" --tests "$arch" >"$work/build.log" 2>&1 || {
			sed 's/^/# /' "$work/build.log"
			echo "Bail out! The build for $arch failed."
			exit 1
		}
	done
fi

for name in "${guests[@]}"; do
	while (($(jobs -pr | wc -l) >= ${JOBS:-$(nproc)})); do
		wait -n
	done
	test_guest "$name" &
done
wait

for name in "${guests[@]}"; do
	echo "@guest $name"
	cat "$work/$name/tap" || true
	echo @end
done | join_reports
