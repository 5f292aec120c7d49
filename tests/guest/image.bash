# Puts together a guest's root file system, as an initramfs.
# shellcheck disable=SC2154 # $top and $tree come from debian.bash

# overlay TREE ROOT
overlay() {
	tar -c -C "$1" . | tar -x -C "$2" --keep-directory-symlink --no-same-owner
}

# The programs of the first architecture come last, and so take the names in /usr/bin.
add_builds() {
	local root=$1 arch=$2 build dir
	for build in $([ "$arch" != arm64 ] || echo armhf) "$arch"; do
		for dir in "$top/build/$build"/{root,test-root}; do
			[ ! -d "$dir" ] || overlay "$dir" "$root"
		done
	done
}

add_accounts() {
	printf '%s\n' root:x:0:0::/root:/bin/sh {alice:x:1000:1000,bob:x:1001:1001}::/tmp:/bin/sh \
		nobody:x:65534:65534::/:/bin/false >"$1/etc/passwd"
	printf '%s\n' root:x:0: alice:x:1000: bob:x:1001: nogroup:x:65534: >"$1/etc/group"
}

add_system() {
	local root=$1 arch=$2
	debian_tree "$arch" 'busybox-static libc-bin systemd'
	overlay "$tree" "$root"
	cp "$top"/tests/guest/{init,agent} "$root/"
	cp "$top/tests/guest/agent.service" "$root/etc/systemd/system/"
	ln -s "$arch" "$root/opt/native"
	echo ID=debian >"$root/etc/os-release"
	md5sum <<<guest | cut -c1-32 >"$root/etc/machine-id"
	# Units are slow to emulate: start only those that a service depends on.
	find "$root"/lib/systemd/system/{sockets,sysinit}.target.wants -type l \
		! -name 'systemd-journald.s*' ! -name systemd-sysusers.service \
		! -name systemd-sysctl.service ! -name sys-kernel-tracing.mount -delete
	rm -r "$root/lib/systemd/system-generators"
	find "$root"/lib/*/gconv -name '*.so' ! -name 'UTF-*' -delete
}

# make_image FILE ARCH [TREE...]
make_image() {
	local image=$1 arch=$2 root=$1.root extra
	shift 2
	mkdir -p "$root"/{dev,etc,mnt,opt,proc,root,run,sys,tmp,var/tmp}
	ln -s /run "$root/var/run"
	make_skeleton "$root"
	add_builds "$root" "$arch"
	add_system "$root" "$arch"
	add_accounts "$root"
	for extra; do
		overlay "$extra" "$root"
	done
	chmod -R a+rX "$root"
	chmod 1777 "$root"/{tmp,var/tmp}
	(cd "$root" && find . | cpio --create --format=newc --owner=0:0 --quiet) >"$image"
	rm -rf "$root"
}
