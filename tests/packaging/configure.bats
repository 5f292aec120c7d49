#!/usr/bin/env bats
# The tarball, on machines that lack things.

bats_require_minimum_version 1.5.0
load tarball

setup() {
	unpack_tarball "$BATS_TEST_TMPDIR"
	cd "$BATS_TEST_TMPDIR" || return
}

# hide_modules MODULE...: pkg-config then finds all but those.
hide_modules() {
	local directories directory module
	IFS=: read -r -a directories < <(pkg-config --variable pc_path pkg-config)
	mkdir modules
	for directory in "${directories[@]}"; do
		[[ ! -d $directory ]] || find "$directory" -name '*.pc' -exec ln -sf -t modules {} +
	done
	for module; do
		rm "modules/$module.pc"
	done
	export PKG_CONFIG_LIBDIR=$PWD/modules
}

@test "configure names every missing dependency at once, and only those" {
	hide_modules libbpf yajl
	run ! ./configure --quiet
	[[ $output == *"(libbpf-dev)"*"(libyajl-dev)"*--disable-daemon* ]]
	[[ $output != *libsystemd* ]]
}

@test "the daemon and dump build without the libraries of attach and serve" {
	hide_modules capstone libmicrohttpd
	run ! ./configure --quiet
	[[ $output == *"(libcapstone-dev), unless --disable-attach"*"unless --disable-serve"* ]]

	./configure --quiet --disable-attach --disable-serve --prefix="$PWD/prefix" CFLAGS=-O0 CXXFLAGS=-O0
	make -s -j"$(nproc)" install
	PATH=$PWD/prefix/bin:$PWD/prefix/sbin:$PATH
	PKG_CONFIG_PATH=$PWD/prefix/lib/pkgconfig tests/packaging/main-job.sh
	for verb in attach serve; do
		run -1 cyclestatctl "$verb"
		[[ $output == *"--disable-$verb"* && $(cyclestatctl --help) != *"$verb"* ]]
		[[ -z $(find prefix -name "*$verb*") ]]
	done
}

@test "where there is no apt, ./dev names the packages" {
	mkdir tools
	ln -s "$(command -v dirname)" "$(command -v xargs)" "$(type -P echo)" tools/
	run -0 env PATH="$PWD/tools" ./dev deps
	[[ $output == *"Debian calls"*libbpf-dev* && $output != *dnf* ]]
	ln -s "$(type -P false)" tools/dnf
	run -0 env PATH="$PWD/tools" ./dev deps
	[[ $output == *"dnf install"*" gcc-c++ "*" libbpf-devel "*" systemd-devel "* ]]
}

@test "only the tests need Check" {
	hide_modules check
	./configure --quiet
	run ! make tests/libharness.la
	[[ $output == *"need Check and bats"* ]]
}

@test "the library builds with musl's C compiler alone, and works" {
	./configure --quiet --disable-daemon --prefix="$PWD/prefix" \
		CC=musl-gcc CXX=no PKG_CONFIG=false CLANG=false BPFTOOL=false
	make -s -j"$(nproc)" install
	for link in -Wl,-rpath,"$PWD/prefix/lib" -static; do
		musl-gcc -o app tests/packaging/project/app.c -Iprefix/include -Lprefix/lib -lcyclestat "$link"
		run -0 env CYCLESTAT_DIR="$PWD/none" CYCLESTAT_REPORT=stderr ./app
		[[ $output =~ installed\ +1,234\  ]]
	done
}
