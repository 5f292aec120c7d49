#!/bin/bash
# usage: all.sh [STAGE...]
#
# Runs the stages of ./dev test side by side, each logging to build/logs/STAGE.log, and adds up
# their results. A stage prints TAP, or Automake's summary of it.
set -uo pipefail
cd "$(dirname "$0")/.." || exit
# shellcheck source=tests/build.bash
source tests/build.bash

# The longest come first, so that the last ones end together.
all_stages=(guests debian13 address packaging host distcheck thread lint)
logs=build/logs

# step NAME COMMAND...: a command as one test.
step() {
	if "${@:2}"; then
		echo "ok - $1"
	else
		echo "not ok - $1"
		return 1
	fi
}

# check_in DIRECTORY [TARGET]
check_in() {
	make_in "$1" "${2:-check}" && return
	grep -sv '^\(PASS\|SKIP\|ok\)' "$1/test-suite.log" | sed 's/^/# /'
	return 1
}

stage_host() {
	configure_in build/host --enable-werror CC=gcc CXX=g++ && check_in build/host
}

configure_with_sanitizer() {
	configure_in "build/$1" --enable-werror --with-sanitizer="$1" CC=clang CXX=clang++ \
		CFLAGS='-O1 -g1' CXXFLAGS='-O1 -g1'
}

stage_address() {
	configure_with_sanitizer address && check_in build/address && make_in build/address fuzz
}

stage_thread() {
	configure_with_sanitizer thread && check_in build/thread check-threaded
}

stage_lint() {
	local kind
	configure_in build/lint || return
	for kind in format shell man types tidy; do
		if [[ $kind == format && $(clang-format --version) != *" version 14."* ]]; then
			echo "ok - lint-format # SKIP needs clang-format 14: releases lay code out differently"
			continue
		fi
		step "lint-$kind" make_in build/lint "lint-$kind"
	done
}

# The tarball builds every test, and runs with no privilege those to which that matters most.
stage_distcheck() {
	local work as_nobody=() tests
	tests=$(printf 'tests/e2e/%s.bats ' run status attach_patch library_lives)
	work=$(mktemp -d /tmp/cyclestat.XXXXXX) || return
	# shellcheck disable=SC2064 # $work is gone by then.
	trap "chmod -R u+w $work; rm -rf $work" EXIT
	configure_in build/dist && make_in build/dist dist || return
	tar -x -f build/dist/cyclestat-*.tar.xz -C "$work" --strip-components=1
	if ((EUID == 0)); then
		chown -R 65534:65534 "$work"
		as_nobody=(setpriv --reuid 65534 --regid 65534 --clear-groups env HOME="$work")
	fi
	cd "$work" && "${as_nobody[@]}" ./configure --quiet || return
	step "make distcheck" "${as_nobody[@]}" make -s -j"$(nproc)" LIBTOOLFLAGS=--quiet distcheck \
		DISTCHECK_CONFIGURE_FLAGS='CFLAGS=-O2 CXXFLAGS=-O2' TESTS="$tests" && return
	grep -shv '^\(PASS\|SKIP\|ok\)' ./*/_build/sub/test-suite.log | sed 's/^/# /'
}

stage_packaging() {
	local file status=0
	for file in tests/packaging/*.bats; do
		TMPDIR=/tmp ${TIME_LIMIT:-} bats --tap --timing --print-output-on-failure "$file" || status=1
	done
	return "$status"
}

# Its log takes the place of its summary, so that each of its tests counts here.
host_on_debian13() {
	local status=0
	tests/debian13.sh env CI= READERS=no ./dev test host | sed '/^Running host/,$d' || status=$?
	tests/debian13.sh cat build/logs/host.log
	return "$status"
}

# The README's first command, the host tests and the packages, with the next release's tools.
stage_debian13() {
	if ((EUID != 0)) || [[ ! -e .git ]]; then
		echo "ok - Debian 13 # SKIP needs root, and a git checkout"
		return
	fi
	step "./dev demo" tests/debian13.sh env CFLAGS=-O0 ./dev demo || return
	step "./dev test host" host_on_debian13
	step "the packages" tests/debian13.sh tests/packaging/build-and-install.sh
}

stage_guests() {
	tests/guest/run.sh
}

# Skips that CI accepts. Those of a sanitized or unprivileged run are tests that `host` does run.
excuses_for() {
	case $1 in
	distcheck) echo . ;;
	debian13) echo 'no hardware: |needs (chromium|golang-go|libdevel-nytprof-perl|libhdrhistogram-java)' ;;
	address | thread) echo '(no hardware|sanitizer): ' ;;
	*) echo 'no hardware: ' ;;
	esac
}

run_stage() {
	local stage=$1 start=$SECONDS status=0 excuses=.
	("stage_$stage") </dev/null >"$logs/$stage.log" 2>&1 || status=$?
	[[ ${CI:-} != true ]] || excuses=$(excuses_for "$stage")
	awk -f tests/summarize.awk -v stage="$stage" -v status="$status" -v excuses="$excuses" \
		-v seconds=$((SECONDS - start)) -v stem="$logs/$stage" "$logs/$stage.log"
}

# xargs runs each stage, rather than the shell's &, so that Ctrl-C reaches them.
if [[ ${1:-} == --stage ]]; then
	run_stage "$2"
	exit
fi

(($#)) || set -- "${all_stages[@]}"
for stage; do
	if ! declare -F "stage_$stage" >/dev/null; then
		echo "There is no stage $stage. There are: ${all_stages[*]}" >&2
		exit 2
	fi
done

mkdir -p "$logs"
rm -f "$logs"/*.{counts,failures}
echo "Running $*; the logs are in $logs/"
# The tests spend much of their time waiting, which leaves room for one more stage than cores.
printf '%s\n' "$@" | xargs -n 1 -P $(($(nproc) + 1)) tests/all.sh --stage
awk -f tests/conclude.awk -v stages=$# "$logs"/*.{counts,failures}
