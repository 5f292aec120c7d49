#!/usr/bin/env bats
# A clone, installed under a prefix and then deleted.

bats_require_minimum_version 1.5.0

setup_file() {
	local clone=$BATS_FILE_TMPDIR/clone
	export TOP=$BATS_TEST_DIRNAME/../.. PREFIX=$BATS_FILE_TMPDIR/prefix
	[[ -e $TOP/.git ]] || return 0
	git clone --quiet "file://$TOP" "$clone"
	cd "$clone" || return
	autoreconf --install
	./configure --quiet --prefix="$PREFIX" CFLAGS=-O0
	make -s -j"$(nproc)"
	make -s install
	git status --porcelain >"$BATS_FILE_TMPDIR/litter"
	cd "$BATS_FILE_TMPDIR" || return
	rm -rf "$clone"
}

setup() {
	[[ -d $PREFIX ]] || skip "this is not a git checkout"
	cd "$BATS_TEST_TMPDIR" || return
	export PATH=$PREFIX/bin:$PREFIX/sbin:$PATH PKG_CONFIG_PATH=$PREFIX/lib/pkgconfig
	export CYCLESTAT_DIR=$BATS_TEST_TMPDIR/run
	PROJECT=$BATS_TEST_DIRNAME/project
}

teardown() {
	[[ -z ${DAEMON_PID:-} ]] || { kill "$DAEMON_PID" && wait "$DAEMON_PID"; }
}

records() {
	run -0 cyclestatctl run -- "$1"
	[[ $output =~ installed\ +1,234\  ]]
}

# readme_blocks LANGUAGE: the text of the README's code blocks in that language.
readme_blocks() {
	sed -n "/^\`\`\`$1\$/,/^\`\`\`\$/{/^\`\`\`/!p}" "$TOP/README.md"
}

@test "the main job runs from the prefix" {
	"$BATS_TEST_DIRNAME/main-job.sh"
}

@test "git ignores all that a build in the source tree leaves" {
	diff /dev/null "$BATS_FILE_TMPDIR/litter"
}

@test "a static program records" {
	# shellcheck disable=SC2046 # A list of words.
	cc -static -o app "$PROJECT/app.c" $(pkg-config --static --cflags --libs cyclestat)
	records ./app
}

@test "CMake finds the library" {
	cmake -S "$PROJECT" -B . -DCMAKE_PREFIX_PATH="$PREFIX"
	cmake --build .
	records ./app
}

@test "Meson finds the library" {
	meson setup . "$PROJECT"
	meson compile
	records ./app
}

@test "man finds a page for every program" {
	man --manpath "$PREFIX/share/man" --where cyclestat cyclestatd cyclestatctl
}

@test "the README's examples work" {
	readme_blocks c >app.c
	readme_blocks console | sed -n 's/^\$ //p' >commands
	[[ -s app.c && -s commands ]]

	cyclestatd 3>&- &
	DAEMON_PID=$!
	until [[ -S $CYCLESTAT_DIR/ipc/socket ]]; do
		kill -0 "$DAEMON_PID"
		sleep 0.05
	done
	export CPATH=$PREFIX/include LIBRARY_PATH=$PREFIX/lib LD_LIBRARY_PATH=$PREFIX/lib
	run -0 timeout 120 bash -e -o pipefail commands

	mapfile -t stats < <(sed -n 's/.*\(CYCLESTAT_SCOPE\|cyclestat_get\)\w*("\([^"]*\)".*/\2/p' app.c)
	((${#stats[@]} > 0))
	for stat in "${stats[@]}"; do
		[[ $output == *"$stat"* ]]
	done
}

@test "./dev demo shows histograms" {
	# In a clone, since it runs autoreconf, under which the other stages could not build.
	git clone --quiet "file://$TOP" clone
	run -0 env CFLAGS=-O0 clone/dev demo
	[[ $output == *p99*deflate* ]]
}
