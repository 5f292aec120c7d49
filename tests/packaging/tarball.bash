# unpack_tarball DIRECTORY: puts there what `make dist` ships of the working tree.
unpack_tarball() {
	local dist=$BATS_RUN_TMPDIR/dist
	if [[ ! -d $dist ]]; then
		mkdir "$dist"
		(cd "$dist" && "$BATS_TEST_DIRNAME/../../configure" --quiet && make -s dist)
	fi
	mkdir -p "$1"
	tar -x -f "$dist"/cyclestat-*.tar.xz -C "$1" --strip-components=1
}
