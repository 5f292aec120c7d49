#!/bin/bash
# usage: cross.sh [--tests] ARCH [CONFIGURE-OPTION...]
#
# Cross-builds for one of Debian's architectures, such as arm64 or armhf. Leaves an install, with
# the shared libraries that it needs, in build/ARCH/root. With --tests, it also leaves the test
# programs in build/ARCH/test-root.
set -euo pipefail
# shellcheck source=tests/guest/debian.bash
source "$(dirname "$0")/debian.bash"

libraries='check libacl1-dev libbpf-dev libc6-dev libcap-dev libcapstone-dev libdw-dev libelf-dev
	libiberty-dev libinih-dev
	libmicrohttpd-dev libncurses-dev libprotobuf-c-dev libstdc++6 libsystemd-dev libyajl-dev
	zlib1g-dev'

configure() {
	local ccache settings
	ccache=$(command -v ccache || true)
	settings=(--host="$triplet" --prefix=/usr --libdir="/usr/lib/$multiarch" --sysconfdir=/etc
		--localstatedir=/var --runstatedir=/run --enable-werror "$@"
		CFLAGS=-O2 CXXFLAGS=-O2 FILECMD=file MANIFEST_TOOL=:
		CC="$ccache $triplet-gcc --sysroot=$sysroot" CXX="$ccache $triplet-g++ --sysroot=$sysroot"
		PKG_CONFIG="$(command -v env) PKG_CONFIG_SYSROOT_DIR=$sysroot pkg-config"
		PKG_CONFIG_LIBDIR="$sysroot/usr/lib/$multiarch/pkgconfig:$sysroot/usr/share/pkgconfig")
	[ "$(cat settings 2>/dev/null)" != "${settings[*]}" ] || return 0
	[ -e "$top/configure" ] || autoreconf --install "$top" >&2
	find . -mindepth 1 -delete
	../../configure --quiet "${settings[@]}"
	echo "${settings[*]}" >settings
}

# Copies from the sysroot what the programs in a tree load, and what those libraries load.
add_libraries() {
	local root=$1 name added=
	mkdir -p "$root/usr/lib/$multiarch"
	for name in $(find "$root" -type f \( -perm -u+x -o -name '*.so*' \) \
		-exec readelf --dynamic {} + 2>/dev/null | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p' | sort -u); do
		if [ ! -e "$root/usr/lib/$multiarch/$name" ] && [ -e "$sysroot/lib/$multiarch/$name" ]; then
			cp "$sysroot/lib/$multiarch/$name" "$root/usr/lib/$multiarch/"
			added=yes
		fi
	done
	[ -z "$added" ] || add_libraries "$root"
}

# Programs name the loader by its path, and glibc opens libgcc_s itself when a thread exits.
add_runtime() {
	local root=$1 loader
	loader=$(readelf --program-headers "$sysroot/lib/$multiarch/libc.so.6" |
		sed -n 's/.*interpreter: \(.*\)\]/\1/p')
	install -D "$sysroot$loader" "$root$loader"
	cp "$sysroot/lib/$multiarch/libgcc_s.so.1" "$root/usr/lib/$multiarch/"
}

# install_into DIR TARGET
install_into() {
	rm -rf "$1"
	mkdir "$1"
	make -s -j"${JOBS:-$(nproc)}" LIBTOOLFLAGS=--quiet DESTDIR="$PWD/$1" GUEST_ARCH="$arch" "$2"
	add_libraries "$1"
}

tests=
if [ "${1:-}" = --tests ]; then
	tests=yes
	shift
fi
[ $# -ge 1 ] || die "usage: cross.sh [--tests] ARCH [CONFIGURE-OPTION...]"
arch=$1
shift
triplet=$(dpkg-architecture --host-arch "$arch" --query DEB_HOST_GNU_TYPE 2>/dev/null) ||
	die "$arch is not one of Debian's architectures: try arm64 or armhf"
multiarch=$(dpkg-architecture --host-arch "$arch" --query DEB_HOST_MULTIARCH 2>/dev/null)
need "$triplet-gcc" "crossbuild-essential-$arch"
debian_tree "$arch" "$libraries"
sysroot=$tree

mkdir -p "$top/build/$arch"
cd "$top/build/$arch"
configure "$@"
install_into root install
add_runtime root
[ -z "$tests" ] || install_into test-root install-guest-tests
