# Fetches and unpacks Debian's packages for any architecture. It uses this machine's apt sources
# with a state of its own, so it needs no privilege and installs nothing.

top=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cache=${CYCLESTAT_GUEST_CACHE:-$top/build/cache}

die() {
	echo "${0##*/}: $*" >&2
	exit 2
}

need() {
	command -v "$1" >/dev/null || die "$1 is missing: install the package $2, or run ./dev deps"
}

# cached PATH COMMAND...: unless PATH exists, has COMMAND fill the directory that it gets as its
# last argument, and moves that to PATH. Several processes may ask at once.
cached() (
	local path=$1
	shift
	[ ! -e "$path" ] || return 0
	mkdir -p "${path%/*}"
	exec {lock}>"$path.lock"
	flock "$lock"
	[ ! -e "$path" ] || return 0
	rm -rf "$path.new"
	mkdir "$path.new"
	"$@" "$path.new"
	mv "$path.new" "$path"
)

# foreign_apt TOOL ARCH STATE ARGUMENT...: runs apt as on a machine with nothing installed.
foreign_apt() {
	local tool=$1 arch=$2 state=$3
	shift 3
	"$tool" -qq -o APT::Architecture="$arch" -o APT::Architectures="$arch" \
		-o Dir::State="$state" -o Dir::State::Lists="$state/lists" \
		-o Dir::State::Status=/dev/null -o Dir::Cache="$state" \
		-o Dir::Cache::pkgcache=pkgcache.bin -o Debug::NoLocking=true \
		-o APT::Sandbox::User="$(id -un)" -o Acquire::Languages=none -o Acquire::Retries=3 "$@"
}

fetch_lists() {
	local arch=$1 state=$2
	mkdir -p "$state/lists/partial"
	# The machine's hooks are for its own state, and a source may lack this architecture.
	printf '#clear APT::Update::%s;\n' Pre-Invoke Post-Invoke Post-Invoke-Success >"$state/apt.conf"
	foreign_apt apt-get "$arch" "$state" -c "$state/apt.conf" update 2>"$state/errors" || true
	foreign_apt apt-cache "$arch" "$state" show libc6 >/dev/null ||
		die "apt has no packages for $arch: $(cat "$state/errors")"
}

# apt_for ARCH TOOL ARGUMENT...: lists last a day, since the archive drops superseded packages.
apt_for() {
	local arch=$1 tool=$2 state
	shift 2
	state=$cache/$arch/apt-$(date +%F)
	cached "$state" fetch_lists "$arch"
	foreign_apt "$tool" "$arch" "$state" "$@"
}

# download ARCH DIR PACKAGE...: puts the packages, and all that they depend on, in DIR.
download() {
	local arch=$1 dir=$2
	shift 2
	mkdir -p "$dir/partial"
	apt_for "$arch" apt-get -o Dir::Cache::Archives="$dir" install --yes --download-only \
		--no-install-recommends "$@"
}

# As in Debian, /bin, /sbin and /lib are links into /usr.
make_skeleton() {
	local dir
	for dir in bin sbin lib lib64; do
		mkdir -p "$1/usr/$dir"
		ln -s "usr/$dir" "$1/$dir"
	done
}

# unpack ARCH "PACKAGE..." TREE
unpack() {
	local arch=$1 tree=$3 packages deb link
	read -r -d '' -a packages <<<"$2" || true
	download "$arch" "$tree/debs" "${packages[@]}"
	make_skeleton "$tree"
	for deb in "$tree"/debs/*.deb; do
		dpkg-deb --fsys-tarfile "$deb" |
			tar -x -C "$tree" --keep-directory-symlink --no-same-owner \
				--exclude=./usr/share/{doc,info,locale,man}
	done
	rm -r "$tree/debs"
	# An absolute link would lead the linker to this machine's own files.
	find "$tree" -name '*.so*' -lname '/*' | while read -r link; do
		ln -sfr "$tree$(readlink "$link")" "$link"
	done
}

# debian_tree ARCH "PACKAGE...": sets $tree to a directory with those packages unpacked in it.
debian_tree() {
	tree=$cache/$1/tree-$(md5sum <<<"$2" | cut -c1-8)
	cached "$tree" unpack "$1" "$2"
}

fetch_kernel() {
	local arch=$1 series=${2%-16k} dir=$3 flavour=$1 package
	case $arch in
	armhf) flavour=armmp ;;
	amd64) flavour=cloud-amd64 ;;
	i386) flavour=686-pae ;;
	esac
	flavour+=${2#"$series"}
	# The release's own series has no number in its name. Debian 13 has no other.
	[ -z "$(apt_for "$arch" apt-cache search --names-only "^linux-image-$series-$flavour\$")" ] ||
		flavour=$series-$flavour
	package=$(apt_for "$arch" apt-cache depends "linux-image-$flavour" |
		awk '$1 == "Depends:" && !seen++ { print $2 }')
	[ -n "$package" ] || die "apt has no Linux $series for $arch"
	(cd "$dir" && apt_for "$arch" apt-get download "$package")
	# The kernel comes first in the archive: stop there, and let dpkg-deb lose its pipe.
	tar -xO --occurrence "./boot/vmlinuz-${package#linux-image-}" >"$dir/vmlinuz" \
		< <(dpkg-deb --fsys-tarfile "$dir"/*.deb 2>/dev/null)
	rm "$dir"/*.deb
}

# debian_kernel ARCH SERIES: sets $kernel to the path of that kernel.
debian_kernel() {
	kernel=$cache/$1/linux-$2/vmlinuz
	cached "${kernel%/*}" fetch_kernel "$1" "$2"
}
