#!/usr/bin/env bats
# The examples: one for each of the five profilers that cyclestat replaces, and the demo.

load ../harness
load library

setup() {
	start_daemon
}

@test "CACAO: symbols times each word once" {
	{ seq 300 && seq 200; } | "$EXAMPLES/symbols" >report
	grep -q intern_found report
	shows '[count("intern_new", "intern_found", "intern_overhead")] == [300, 200, 500]' \
		'stat("intern_new").layout == {type: "linear", nbins: 20, divisor: 100}' \
		'[stats | select(.is_overhead).name] == ["intern_overhead"]'
}

@test "Orc: kernels compares two kernels per byte" {
	run -0 "$EXAMPLES/kernels"
	[[ $(grep -c 'per byte (10 runs' <<<"$output") == 6 ]]
	shows 'all(stat("average_bytes", "average_words"); .count == 30 and .work == 698880)'
}

@test "Ravi: the interpreter's heavy opcode gets the time" {
	run -0 "$EXAMPLES/interpreter"
	[[ ${lines[0]} == '487 errors caught' ]]
	shows '[count("op.HASH", "op.TRY", "op.MOD")] == [2000, 2000, 4000]' \
		'count("op.RETURN") == 2000 + (2000 - 487) + 1' 'count("outside") == count("op.RETURN")' 'drops == 0' \
		'stat("op.HASH").p50 > 5 * ([stats | select(.name != "op.HASH").p50] | max)'
}

@test "Odin: the calculator's scopes end at exceptions too" {
	run -0 "$EXAMPLES/calculator" <<<$'2 * (3 + 4)\n((1 +\n?'
	[[ ${lines[*]:0:3} == '14 error: expected a number error: unknown character' ]]
	shows '[count("line", "tokenize", "calculator::Parser::sum")] == [3, 3, 5]' \
		'([stats.self] | add) == stat("line").sum' 'drops == 0'
}

@test "USEARCH: search accounts for its whole run" {
	run -0 "$EXAMPLES/search"
	[[ ${lines[0]} == 'found 2000 of 2000 reads' ]]
	shows '[count("make genome", "make reads", "clean up", "search")] == [1, 1, 1, 2000]' \
		'stat("candidates").value == count("aligns")' \
		'stat("tries per read").sum == count("aligns")' \
		'stat("index") | .allocs == 199993 and .net_bytes == 0 and .peak_bytes == .alloc_bytes' \
		'([stats.self // 0] | add) / (.entries[0].thread_time | add) | within(0.9; 1)' 'drops == 0'
}

@test "the demo times zlib on real files" {
	"$EXAMPLES/demo" "$SOURCE_DIR/configure.ac" "$SOURCE_DIR/LICENSE"
	shows 'stat("inflate").count == stat("blocks verified").value' \
		'stat("inflate").work == 2 * stat("deflate level 9").work' \
		'stat("zlib memory").net_bytes == 0' 'drops == 0'
}
