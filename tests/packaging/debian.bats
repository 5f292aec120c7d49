#!/usr/bin/env bats
# The Debian packages, built from the tarball and installed in a guest.

bats_require_minimum_version 1.5.0
load tarball

setup_file() {
	unpack_tarball "$BATS_FILE_TMPDIR/source"
	cd "$BATS_FILE_TMPDIR/source" || return
	DEB_BUILD_OPTIONS="nocheck noautodbgsym terse parallel=$(nproc)" dpkg-buildpackage --no-sign
}

setup() {
	cd "$BATS_FILE_TMPDIR" || return
}

@test "lintian finds no fault" {
	lintian --allow-root --fail-on error,warning ./*.changes
}

@test "once installed, a user starts the service, links and dumps" {
	local guest=$BATS_TEST_DIRNAME/../guest arch depends tree
	local essential='dash diffutils dpkg init-system-helpers libc-bin perl-base'
	arch=$(dpkg --print-architecture)
	depends=$(for deb in ./*.deb; do dpkg-deb --field "$deb" Depends; done |
		tr , '\n' | awk '!/cyclestat/ { print $1 }' | sort -u | xargs)
	# shellcheck source=tests/guest/debian.bash
	source "$guest/debian.bash"
	debian_tree "$arch" "$depends $essential gcc libc6-dev"

	mkdir -p extra/{opt,var/lib/dpkg/{info,updates}}
	touch extra/var/lib/dpkg/status
	cp ./*.deb "$BATS_TEST_DIRNAME"/{project/app.c,in-guest.sh} extra/opt/
	ln -s /usr/bin/gcc extra/opt/cc
	run -0 "$guest/vm.sh" run --real-time --add "$tree" --add extra "$arch" 'dash /opt/in-guest.sh'
	[[ $output =~ installed\ +1,234\  ]]
}
