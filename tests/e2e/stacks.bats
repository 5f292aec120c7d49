#!/usr/bin/env bats
# Paths in dump's formats, and in the tools that read them.

load ../harness
load synthetic

FLAMEGRAPH=/usr/share/perl5/Devel/NYTProf/flamegraph.pl

# A request with two children whose names are awkward, on a 2 GHz timer.
setup() {
	# shellcheck disable=SC2016 # These are jq's variables.
	synthesize paths.json '
		def scope($name; $sum; $self): timed($name; [$sum]) + {self: $self, hz: 2e9};
		def step($parent; $off): {
			parent: $parent, stat: .name, clock, count, sum, self,
			switches: 1, off_ns: $off, sleep_ns: $off
		};
		[scope("request"; 2000; 200), scope("a;b\nc"; 600; 600), scope("level 9"; 1200; 1200)] as $s
		| once($s) | .entries[0].paths =
			[($s[0] | step(null; 700)), ($s[1] | step(0; 500)), ($s[2] | step(0; 0))]'
}

dump() {
	cyclestatctl dump --file paths.json "$@"
}

@test "the tree has every path's figures" {
	dump --format tree >listing
	grep -E '^ +1 +1.00us +100ns +10.0% +700ns +cputicks  request$' listing
	grep -E '^ +1 +300ns +300ns +30.0% +500ns +cputicks    a;b\\x0ac$' listing
}

@test "flamegraph.pl draws each frame with its name and its time" {
	[[ -f $FLAMEGRAPH ]] || skip "needs libdevel-nytprof-perl"
	dump -o stacks.folded
	perl "$FLAMEGRAPH" stacks.folded >graph.svg 2>complaints
	[[ ! -s complaints ]]
	diff <(grep -o '<title>[^<]*' graph.svg | sed 's/<title>//' | LC_ALL=C sort) - <<-'EOF'
		a\x3bb\x0ac (600 samples, 30.00%)
		all (2,000 samples, 100%)
		level 9  (1,200 samples, 60.00%)
		request (2,000 samples, 100.00%)
	EOF
}

# Each function's own figure and that with its callees.
pprof_top() {
	go tool pprof -top "$@" profile.pprof |
		awk '$2 ~ /[0-9]%$/ { $2 = $3 = $5 = ""; $0 = $0; $1 = $1; print }'
}

@test "pprof reads the calls, the time and the time off the CPU" {
	command -v go || skip "needs golang-go"
	export HOME=$BATS_TEST_TMPDIR
	dump -o profile.pprof
	diff <(pprof_top -unit ns) - <<-'EOF'
		600ns 600ns level 9
		300ns 300ns a;b\x0ac
		100ns 1000ns request
	EOF
	pprof_top -sample_index off_cpu | grep -x '200ns 700ns request'
	pprof_top -sample_index calls | grep -x '1 3 request'
	go tool pprof -tags profile.pprof | grep ': app$'
}

@test "pprof counts a sleep inside mutual recursion once" {
	command -v go || skip "needs golang-go"
	export HOME=$BATS_TEST_TMPDIR
	jq '.entries[0] |= (.stats[0].recursive = 1 | .paths[1:][] += {off_ns: 700, sleep_ns: 700})' \
		paths.json | cyclestatctl dump --file - -o profile.pprof
	pprof_top -sample_index off_cpu | grep -x '0 700ns request'
	jq '.entries[0] |= (.stats[0].recursive = 1 | .paths[0] += {off_ns: 0, sleep_ns: 0})' \
		paths.json | cyclestatctl dump --file - -o profile.pprof
	pprof_top -sample_index off_cpu | grep -x '0 500ns request'
}

@test "a chain of 100,000 paths loads, and prints in lines of a bounded length" {
	synthesize paths.json 'once([]) | .entries[0].paths = [range(1e5) |
		{parent: (if . > 0 then . - 1 else null end), stat: "f\(.)", clock: "cycles", count: 1,
		 sum: 1, self: (if . == 99999 then 1 else 0 end)}]'
	dump --format tree >listing
	[[ $(grep -c ' f[0-9]*$' listing) == 100000 && $(wc -L <listing) -le 100 ]]
	[[ $(dump | wc -l) -le 60 && $(dump --format folded) == 'f0;f1;'*';f99999 1' ]]
}

# chain LENGTH EACH: scopes inside one another, with that much self time in each.
chain() {
	# shellcheck disable=SC2016 # These are jq's variables.
	synthesize paths.json 'timed(""; [1]) as $stat | once([range($n) as $i | (($n - $i) * $each) as $sum
		| $stat + {name: "f\($i)", $sum, min: $sum, max: $sum, bins: [($sum | bin_of) + [1]], self: $each}])
		| .entries[0] |= (.paths = (.stats | to_entries | map((if .key > 0 then .key - 1 else null end) as $parent
			| .value | {$parent, stat: .name, clock, count, sum, self})))' --argjson n "$1" --argjson each "$2"
}

@test "stacks that would repeat callers absurdly are refused, and no file is left" {
	synthesize paths.json 'once([]) | .entries[0].paths = [range(12000) |
		{parent: (if . > 0 then . - 1 else null end), stat: "f", clock: "cycles", count: 1, sum: 1, self: 1}]'
	for file in stacks.folded profile.pprof; do
		run -1 dump -o "$file"
		[[ $output == *'72,006,000 frames in all'* && ! -e $file ]]
	done
}

@test "diff finds the cause at the end of a long chain, but not again for each caller" {
	chain 900 1000 && mv paths.json old.json
	chain 900 2000
	run -1 cyclestatctl diff -o diff.json old.json paths.json
	jq -e '[.stats[].path | length] | max > 450 and min == 0' diff.json
}

@test "paths that are no tree are refused" {
	for case in '.[1].parent = 1:not an earlier path' '.[2] = .[1]:same path twice' \
		'.[0].stat = null:without a stat' '.[0].self = -1:not a whole number'; do
		jq ".entries[0].paths |= (${case%:*})" paths.json >bad.json
		run -1 cyclestatctl dump --file bad.json
		[[ $output == *"${case#*:}"* ]]
	done
}

@test "repeated runs print pooled, and are saved apart" {
	jq '.by = "program" | .entries |= [.[0] + {pid: null, run: (1, 2, 3)}]' paths.json >runs.json
	run -0 cyclestatctl dump --file runs.json
	[[ ${lines[0]} == 'app: 3 processes,'* && ${lines[2]} =~ ^request\ +3\ +3.00us ]]
	for format in tree histogram html; do
		[[ $(cyclestatctl dump --file runs.json --format $format | grep -c 'app: [0-9]* process') == 1 ]]
	done
	[[ $(cyclestatctl dump --file runs.json --format json | jq '.entries | length') == 3 ]]
}
