# Out-of-tree builds, for scripts that run from the top of the source.

# Once there is a configure script, make keeps it up to date, but builds side by side would race.
bootstrap() {
	local output
	output=$(autoreconf --install 2>&1) || {
		echo "$output" >&2
		return 1
	}
}

# configure_in DIRECTORY [OPTION...]
configure_in() {
	local source=$PWD
	mkdir -p "$1"
	(cd "$1" && "$(realpath --relative-to=. "$source")/configure" --quiet "${@:2}")
}

# make_in DIRECTORY [ARGUMENT...]
make_in() {
	make --silent --no-print-directory --jobs "$(nproc)" LIBTOOLFLAGS=--quiet --directory "$@"
}
