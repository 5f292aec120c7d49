#!/bin/bash
# usage: debian13.sh COMMAND...
#
# Runs a command in a copy of the working tree, inside a bare Debian 13 that debootstrap makes from
# this machine's own archive. What is installed there stays for the next run. It needs root.
set -euo pipefail
# shellcheck source=tests/guest/debian.bash
source "$(dirname "$0")/guest/debian.bash"

root=$cache/debian13

archive() {
	# shellcheck disable=SC2016 # apt expands it.
	apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p
}

make_root() {
	local proxy=${http_proxy:-}
	[[ -n $(archive) ]] || apt-get -qq update
	[[ -n $(archive) ]] || die "none of apt's sources is Debian's archive"
	eval "$(apt-config shell proxy Acquire::http::Proxy)"
	http_proxy=$proxy debootstrap --variant=minbase trixie "$1" "$(archive)" >"$1.log" ||
		die "debootstrap failed: $(tail "$1.log")"
	apt-config dump Acquire::http Acquire::https >"$1/etc/apt/apt.conf.d/99host"
	echo force-unsafe-io >"$1/etc/dpkg/dpkg.cfg.d/scratch"
	# Packages must start no service on this machine.
	printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$1/usr/sbin/policy-rc.d"
}

# Not chroot, inside which the kernel refuses the user namespaces that some tests make.
enter_root() {
	local dir
	mount --bind "$root" "$root"
	for dir in dev proc sys; do
		mount --rbind "/$dir" "$root/$dir"
	done
	cd "$root"
	pivot_root . mnt
	umount --lazy /mnt
	cd /usr/src/cyclestat
	PATH=/usr/sbin:/usr/bin LC_ALL=C.UTF-8 TMPDIR=/tmp exec "$@"
}

[[ ${1:-} != --inside ]] || enter_root "${@:2}"
(($#)) || die "usage: debian13.sh COMMAND..."
((EUID == 0)) || die "this needs root"
need debootstrap debootstrap
cached "$root" make_root
cp /etc/{hosts,resolv.conf} "$root/etc/"
mkdir -p "$root/usr/src/cyclestat"
git -C "$top" ls-files -z --cached --others --exclude-standard |
	tar -c -C "$top" --null --ignore-failed-read --files-from - |
	tar -x -C "$root/usr/src/cyclestat" --no-same-owner
exec unshare --mount "$0" --inside "$@"
