#!/usr/bin/env bats
# cyclestatctl diff on real programs, by snapshots and with --run.
# shellcheck disable=SC2016 # The commands expand their own variables.

load ../harness
load attach
load daemon

export GATED=$PROGRAMS/gated

# record FILE ARGUMENT...: ASK is a prefix for the tool.
record() {
	"${ASK[@]}" cyclestatctl run --repeat 10 -o "$1" -- "$GATED" "${@:2}" 2>/dev/null
}

@test "a request that begins to sleep has regressed, and the sleep is named" {
	local ASK clock
	for clock in auto ticks; do
		for ASK in env as_nobody; do
			rm -f old new
			CYCLESTAT_CLOCK=$clock record old requests 0
			CYCLESTAT_CLOCK=$clock record new requests 5000
			run -1 cyclestatctl diff old new
			[[ $output == *"1 stat regressed in time asleep"* ]]
		done
	done
}

@test "bigger batches at the same cost for each byte are no regression" {
	record old batches 20000
	record new batches 60000
	# A threshold above a busy machine's noise, and far below the 200% of each call.
	run -0 cyclestatctl diff --threshold 50 old new
	[[ $output == *"mean/byte"*"150 to 50"*"changed in the number of calls"* ]]
	run -1 cyclestatctl diff --threshold 50 --statistic p50 old new
}

@test "a run that crashed is trouble, though the others look fine" {
	record old requests 0
	run -134 cyclestatctl run --repeat 10 -o new -- \
		sh -c '"$GATED" requests 0; [ ! -e ran ] || kill -ABRT $$; touch ran'
	run -2 cyclestatctl diff --threshold 1000 old new
	[[ $output == *"Trouble. On the new side, run 2 was ended by signal 6."* ]]
}

@test "--run interleaves the two in random order, and stops once it can tell" {
	run -1 --separate-stderr as_nobody cyclestatctl diff --run --format json \
		'echo old | tee -a order; echo 100000 | "$GATED" steps' \
		'echo new | tee -a order; echo 300000 | "$GATED" steps'
	jq -e '.old_runs == .new_runs and .old_runs < 100 and .stats[0].low > 0' <<<"$output"

	run -0 cyclestatctl diff --run --threshold 100 '"$GATED" requests 0' '"$GATED" requests 0'
	[[ $output == *"interleaved"*"No regression."* ]]

	# Each comparison has eight pairs or more, so that this fails once in a billion.
	for _ in 1 2 3; do
		run -0 as_nobody cyclestatctl diff --run --threshold 100 \
			'echo old >>order; "$GATED" requests 0' 'echo new >>order; "$GATED" requests 0'
	done
	is 'new,old old,new' xargs < <(paste -d, - - <order | sort -u)
}

@test "--run gives every run the same input, from a file or a pipe" {
	echo 100000 >input
	local commands=('"$GATED" steps' 'read -r steps && echo $((steps * 3)) | "$GATED" steps')
	run -1 cyclestatctl diff --run "${commands[@]}" <input
	run -1 cyclestatctl diff --run "${commands[@]}" < <(cat input)
}

@test "--run sees sleep" {
	run -1 as_nobody cyclestatctl diff --run '"$GATED" requests 0' '"$GATED" requests 2000'
	[[ $output == *"regressed in time asleep"* ]]
}

@test "--run compares unmodified functions through attach" {
	require_root
	require_probes
	run -1 --separate-stderr cyclestatctl diff --run --format json \
		'attach compute -- "$GATED" plain 300000' \
		'cyclestatctl attach compute -- "$GATED" plain 900000'
	jq -e '.stats[0] | .name == "compute" and .verdict == "regressed" and .new.calls == 10' <<<"$output"
}

@test "a command that failed under attach is trouble, with either kind of probe" {
	require_root
	require_probes
	local option
	for option in --uprobes --budget=5; do
		cyclestatctl attach "$option" -o old main -- "$GATED" plain 1000
		run -1 cyclestatctl attach "$option" -o new main -- "$GATED" no-such-mode
		run -0 cyclestatctl diff old old
		run -2 cyclestatctl diff old new
		[[ $output == *"On the new side"*"exited with status 1."* ]]
	done
}

@test "--run does not pass when the time is up too soon" {
	run -2 cyclestatctl diff --run --time-limit 1ms '"$GATED" requests 0' '"$GATED" requests 0'
	[[ $output == *"1 old and 1 new run"*"too few runs"*--time-limit* ]]
}

@test "--run stops at a failure, and shows what the command said" {
	run -2 cyclestatctl diff --run '"$GATED" requests 0' 'echo >>ran; echo broken >&2; exit 3'
	[[ $output == broken*"On the new side, run 1 exited with status 3."* ]]
	is 1 grep -c '' ran

	run -2 cyclestatctl diff --run '"$GATED" requests 0' true
	[[ $output == *"the new command recorded nothing"* ]]
	run -2 cyclestatctl diff --run -o missing/page.html 'touch late' 'touch late'
	run -2 cyclestatctl diff --run touch late late
	[[ ! -e late ]]
}
