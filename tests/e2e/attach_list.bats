# Which functions attach finds, and where it would probe them. None of this needs root.
load ../harness
load attach

setup() {
	require_probes
}

list() {
	cyclestatctl attach --list "$@"
}

# refuses FUNCTION REASON
refuses() {
	run -1 list "$PROGRAMS/probed:$1"
	[[ $output == *"refusing to probe $1 in probed: "*"$2"* ]]
}

@test "a function whose instructions or exits are in doubt is refused, with the reason" {
	refuses refused_endless "never returns"
	refuses refused_table "cannot be told from the data"
	if [[ $(uname -m) == x86_64 ]]; then
		refuses refused_overlap "instructions overlap"
		refuses refused_garbage "no known instruction"
		refuses refused_prefix "cannot probe one of its exits"
	else
		refuses refused_exclusive "cannot probe its first instruction"
	fi
}

@test "a glob skips what it must, but a name that is refused stops everything" {
	run -0 list "$PROGRAMS/probed:r*"
	[[ $output == *"refusing to probe refused_endless"* && $output == *entry*run_leap* ]]
	run -1 list "$PROGRAMS/probed:tick" "$PROGRAMS/probed:refused_endless"
}

@test "a missing name gets near matches, and a stripped file is called that" {
	run -1 list "$PROGRAMS/probed:Decend"
	[[ ${lines[1]} == "Near matches:" && ${lines[2]} == "  descend, in probed" ]]
	run -1 list "$PROGRAMS/thrower:weigh"
	[[ $output == *"shop::basket::weigh(int) const, in thrower"* ]]
	strip -o bare "$PROGRAMS/probed"
	run -1 list ./bare:descend
	[[ $output == *"bare is stripped"* ]]
}

@test "a C++ function answers to its mangled, full and plain names" {
	for name in _ZN4shop7recoverEi 'shop::recover(int)' shop::recover '*::rec*r'; do
		[ "$(list "$PROGRAMS/thrower:$name" | cut -f4 | sort -u)" = 'shop::recover(int)' ]
	done
	[ "$(list "$PROGRAMS/thrower:shop::basket::weigh" | grep -c entry)" = 2 ]
}

# names FILE:FUNCTION: the rows that it would give.
names() {
	list "$1" | awk -F'\t' '$3 ~ /entry/ { print $4 }' | sort -u
}

# symbol_is_named SYMBOL PATTERN ROW
symbol_is_named() {
	objcopy --redefine-sym "tick=$1" "$PROGRAMS/probed" renamed
	[ "$(names "./renamed:$2")" = "$3" ]
}

@test "a row has its source name, whatever the compiler added" {
	symbol_is_named parse.constprop.0.isra.0 parse parse
	symbol_is_named parse.part.3 parse parse.part
	symbol_is_named _ZN4shop4packEi.llvm.123 shop::pack 'shop::pack(int)'
	symbol_is_named _ZN12_GLOBAL__N_14hideEi hide '(anonymous namespace)::hide(int)'
	symbol_is_named _ZN4shop4pack17h0123456789abcdefE shop::pack shop::pack
	symbol_is_named _RNvCs15kBYyAo9fc_4shop4pack shop::pack shop::pack
}

@test "a star that is part of a name is no glob" {
	objcopy --redefine-sym tick=_Z4findPKc --redefine-sym work=_Z4findPKcS0_ \
		--redefine-sym nap=_Zml1aS_ --redefine-sym descend=_ZmL1aS_ "$PROGRAMS/probed" stars
	[ "$(names './stars:find(char const*)')" = 'find(char const*)' ]
	[ "$(names './stars:operator*')" = 'operator*(a, a)' ]
	[ "$(names './stars:find(*)' | wc -l)" = 2 ]
}

@test "symbols are found by a debug link, unless that file is another build's" {
	objcopy --only-keep-debug "$PROGRAMS/probed" app.debug
	objcopy --strip-all --add-gnu-debuglink app.debug "$PROGRAMS/probed" app
	[ "$(names "$PWD/app:run_leap")" = run_leap ]
	objcopy --only-keep-debug "$PROGRAMS/thrower" app.debug
	run -1 list "$PWD/app:main"
	[[ $output == *"app is stripped"* ]]
}

@test "no debuginfod server is asked for symbols" {
	local id
	id=$(readelf --notes "$PROGRAMS/probed" | awk '/Build ID/ { print $3 }')
	mkdir -p "server/buildid/$id"
	cp "$PROGRAMS/probed" "server/buildid/$id/debuginfo"
	objcopy --only-keep-debug "$PROGRAMS/thrower" app.debug
	objcopy --strip-all --add-gnu-debuglink app.debug "$PROGRAMS/probed" app
	export DEBUGINFOD_URLS=file://$PWD/server DEBUGINFOD_CACHE_PATH=$PWD/cache
	run -1 list "$PWD/app:run_leap"
	rm app.debug
	run -1 list "$PWD/app:run_leap"
	[[ $output == *"app is stripped"* && ! -e cache ]]
}

@test "unwind tables are read without their index, which musl lacks" {
	compile -O2 -D_GNU_SOURCE -I"$SOURCE_DIR" -Wl,--no-eh-frame-hdr -o unindexed \
		"$SOURCE_DIR"/tests/programs/probed{,_shapes}.c -lm
	[ "$(names ./unindexed:choose)" = choose ]
}

@test "Go is refused, with the reason" {
	objcopy --rename-section .comment=.go.buildinfo "$PROGRAMS/probed" gopher
	run -1 list ./gopher:tick
	[[ $output == *"it is built with Go"* ]]
}

@test "versions of a symbol are told apart, and aliases are probed once" {
	local libc
	libc=$(library_of cyclestatctl libc.so.6)
	run -0 list "$libc:htons" "$libc:ntohs"
	[[ $output == *"ntohs is the same code as htons"* && $(grep -c entry <<<"$output") == 1 ]]
	run -0 list "$libc:glob"
	[[ $output == *$'\tglob\n'* && $output == *$'\tglob@GLIBC_2.'* ]]
}

@test "in libc and libz, every probe is on an instruction, as objdump sees them" {
	for file in "$(library_of cyclestatctl libc.so.6)" "$(library_of cyclestatctl libz.so.1)"; do
		list "$file:*" >probes 2>refusals
		objdump --disassemble --no-show-raw-insn "$file" | awk -F'\t' '
			NR == FNR { role[substr($2, 3) ":"] = $3; wanted++; next }
			{ sub(/^ +/, "", $1) }
			$1 in role && (role[$1] ~ /return/) == ($2 ~ /^(rep[a-z]* )?ret/) { found++ }
			END { print found, "of", wanted; exit found != wanted || wanted < 200 }' probes -
	done
}

@test "a symbol's name cannot control the terminal" {
	objcopy --redefine-sym "tick=$(printf 'ti\033[2Jck')" "$PROGRAMS/probed" odd
	run -0 list './odd:ti*ck'
	[[ $output == *'ti\x1b[2Jck'* ]]
	run -1 list ./odd:ti_2Jck
	[[ $output == *'ti\x1b[2Jck'* ]]
}

@test "mistakes on the command line are named" {
	run -2 cyclestatctl attach tick
	[[ $output == *"give -p PID, --unit UNIT, or a command"* ]]
	run -2 cyclestatctl attach -p 1 --unit web tick
	[[ $output == *"only one of"* ]]
	run -2 cyclestatctl attach -p 12x tick
	[[ $output == *"not '12x'"* ]]
	run -2 cyclestatctl attach --clock sundial tick -- true
	[[ $output == *"unknown clock 'sundial'"* ]]
	run -2 cyclestatctl attach --uprobes -- true
	[[ $output == *"at least one function"* ]]
	run -2 cyclestatctl attach --budget 5x -- true
	[[ $output == *"not '5x'"* ]]
	echo text >plain
	run -1 list ./plain:main
	[[ $output == *"not an executable"* ]]
}
