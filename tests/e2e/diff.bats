#!/usr/bin/env bats
# cyclestatctl diff, on snapshots whose right answers are known.

load ../harness
load synthetic

# ten_runs FILE MEDIAN [CHANGE]: of the stat "parse", which a jq filter may change.
ten_runs() {
	synthesize "$1" "runs(steady($2); [timed(\"parse\"; around(.)) | ${3:-.}])"
}

# off_cpu WAIT_NS SLEEP_NS: a CHANGE that gives a stat those totals.
off_cpu() {
	echo ". + {switches: 100, wait_ns: $1, sleep_ns: $2, off_ns: ($1 + $2)}"
}

# verdict STATUS CONDITION [OPTION...]: compares old with new, and checks the JSON.
verdict() {
	run "-$1" --separate-stderr cyclestatctl diff --format json "${@:3}" old new
	jq -e "$2" <<<"$output"
}

@test "a baseline passes against itself, fails 20% slower, and cannot meet another clock" {
	ten_runs old 1e6
	run -0 cyclestatctl diff old old
	[[ $output == *"No regression."* ]]

	ten_runs new 1.2e6
	verdict 1 '.stats[0] | .verdict == "regressed" and 0.15 < .low and .low < 0.2 and
		0.2 < .high and .high < 0.25'
	run -0 cyclestatctl diff new old
	[[ $output == *improved* ]]

	ten_runs new 1e6 on_cycles
	run -2 cyclestatctl diff old new
	[[ $output == *"not comparable"* ]]
	ten_runs new 1e6 '.clock = "ticks"'
	verdict 2 'all(.stats[]; .verdict == "incomparable" and .change == null)'
}

@test "the threshold and the statistic can be chosen" {
	ten_runs old 1e6
	ten_runs new 1.03e6
	verdict 0 '.stats[0].verdict == "ok"'
	verdict 1 '.threshold == 0.015' --threshold 1.5%

	synthesize new 'runs(steady(1e6); [timed("parse"; around(.)[:95] + [range(5) | 9e6])])'
	verdict 0 '.statistic == "p50"'
	verdict 1 '.stats[0].change > 7' --statistic P99
	verdict 1 '.stats[0].change | 0.38 < . and . < 0.41' --statistic mean
	verdict 0 '.stats[0].change == 0' --statistic min
}

@test "a few long calls that hold the time are not hidden by the median" {
	synthesize old 'runs(steady(1e7); [timed("step"; [15e3, .])])'
	synthesize new 'runs(steady(1.2e7); [timed("step"; [15e3, .])])'
	verdict 1 '.stats[0] | .statistic == "mean" and (.change - 0.2 | fabs) < 0.01'
	verdict 0 '.stats[0].change == 0' --statistic p50

	# One stall in one run is the machine's.
	ten_runs old 1e6
	synthesize new 'runs([range(9) | 1e6] + [1e10]; [timed("parse"; around(1e6) + [.])])'
	verdict 0 '.stats[0] | .statistic == "p50" and .verdict == "ok"'
}

@test "noise widens the interval, and two disturbed runs in ten change nothing" {
	synthesize old 'runs([range(10) | 1e6 + . * 1e5]; [timed("parse"; around(.))])'
	synthesize new 'runs([range(10) | 1.1e6 + . * 1e5]; [timed("parse"; around(.))])'
	verdict 2 '.stats[0] | .verdict == "unsure" and .change > 0.05 and .low < 0'

	ten_runs old 1e6
	synthesize new 'runs(steady(1e6)[2:] + [3e6, 5e6]; [timed("parse"; around(.))])'
	verdict 0 '.stats[0].verdict == "ok"'
	synthesize new 'runs(steady(1.1e6)[2:] + [3e6, 5e6]; [timed("parse"; around(.))])'
	verdict 1 '.stats[0].change < 0.12'
}

@test "what the noise could hide is not called ok" {
	synthesize old 'runs([range(10) | 1e6 + . * 1e5]; [timed("parse"; around(.))])'
	synthesize new 'runs([range(10) | 1.04e6 + . * 1e5]; [timed("parse"; around(.))])'
	verdict 0 '.outcome == "unsure" and (.stats[0] | .verdict == "unsure" and .change < 0.05)'
	run -0 cyclestatctl diff old new
	[[ $output == *"Unsure. 1 stat may or may not"* && $output != *"No regression"* ]]
	[[ $output =~ A\ rise\ of\ up\ to\ [2-4][0-9]\.[0-9]%\ is\ not\ ruled\ out ]]
	run -2 cyclestatctl diff --strict old new
}

@test "--strict passes only where a regression is ruled out" {
	ten_runs old 1e6
	ten_runs slow 1.2e6
	synthesize single 'runs([1e6]; [timed("parse"; around(.))])'
	run -0 cyclestatctl diff --strict old old
	run -1 cyclestatctl diff --strict old slow
	run -2 cyclestatctl diff --strict single single
}

@test "two runs a side are too few to pass" {
	synthesize old 'runs([1e6, 1.3e6]; [timed("parse"; around(.))])'
	synthesize new 'runs([1.51e6, 1.96e6]; [timed("parse"; around(.))])'
	for other in new old; do
		run -2 cyclestatctl diff old "$other"
		[[ $output == *"Cannot tell."*"too few runs"* ]]
	done
}

@test "any percentile can be compared" {
	ten_runs old 1e6
	synthesize new 'runs(steady(1e6); [timed("parse"; around(.)[:90] + [range(10) | 9e6])])'
	verdict 0 '.statistic == "p75"' --statistic p75
	verdict 1 '.statistic == "p95"' --statistic 95
	verdict 1 '.statistic == "p999"' --statistic p99.9
	verdict 1 '.statistic == "p999"' --statistic p999
}

@test "--stat and --exclude repeat, and a filter that matches nothing is named" {
	synthesize old 'once([timed("a", "b", "c", "d"; [1000])])'
	cp old new
	verdict 0 '[.stats[].name] == ["a", "c"]' --stat a --stat c
	verdict 0 '[.stats[].name] == ["b", "d"]' --exclude a --exclude c
	run -2 cyclestatctl diff --stat a --stat e old old
	[[ $output == *"--stat 'e' matches no stat" ]]
	run -2 cyclestatctl diff --stat p99 old old
	[[ $output == *"--stat 'p99' matches no stat; did you mean --statistic?" ]]
}

@test "sleep is judged against the whole call, and waiting is only shown" {
	ten_runs old 1e6 "$(off_cpu 0 1e6)"
	ten_runs new 1e6 "$(off_cpu 0 3e6)"
	verdict 0 '.stats[0].verdict == "ok"'
	ten_runs new 1e6 "$(off_cpu 0 101e6)"
	verdict 1 '.stats[0] | .change == 0 and (.others[0] | .of == "asleep" and .verdict == "regressed" and
		.new == 1.01e6 and (.change - 1 | fabs) < 0.02)'
	ten_runs new 1e6 "$(off_cpu 300e6 1e6)"
	verdict 0 '.stats[0] | .verdict == "ok" and (.others[-1] | .of == "waiting" and .new == 3e6)'

	# Ticks run on meanwhile, so there the waiting is taken off.
	ten_runs old 1e6 ".clock = \"ticks\" | $(off_cpu 0 0)"
	ten_runs new 2e6 ".clock = \"ticks\" | $(off_cpu 100e6 0)"
	verdict 0 '.stats[0] | .statistic == "mean" and (.change | fabs) < 0.01'

	ten_runs old 3e6 "on_cycles | $(off_cpu 0 0)"
	ten_runs new 3e6 "on_cycles | $(off_cpu 0 100e6)"
	verdict 1 '.stats[0].others[0].verdict == "regressed"'
}

@test "by the mean, a program passes against itself as the machine's load comes and goes" {
	# Forty-one recordings on ticks, each under a load of its own, with 2% of noise between runs.
	# shellcheck disable=SC2016 # The variables are jq's.
	synthesize all 'def random: (sin * 43758.5453) | . - floor;
		range(41) as $at | ($at + 0.5 | random * 2e5 | floor) as $wait |
		runs([range(10) | $at * 10 + . | 1e6 + random * 2e4];
			[timed("parse"; [., . + $wait]) + {clock: "ticks", switches: 1,
				wait_ns: $wait, sleep_ns: 0, off_ns: $wait}])' --compact-output
	split --lines 1 --numeric-suffixes=10 all
	local at alarms=0
	for at in {10..49}; do
		cyclestatctl diff --statistic mean "x$at" "x$((at + 1))" || alarms=$((alarms + 1))
	done
	((alarms <= 2))
}

@test "a slow spell that spared one run is no regression, and slower code under one is" {
	ten_runs old 1e6
	synthesize new 'runs(steady(1.5e6)[1:] + [1e6]; [timed("parse"; around(.))])'
	verdict 0 '.outcome == "unsure"' --statistic mean
	synthesize new 'runs(steady(1.65e6)[1:] + [1.1e6]; [timed("parse"; around(.))])'
	verdict 1 '.stats[0].verdict == "regressed"' --statistic mean
}

@test "time off the CPU of unknown cause fails only if a busy machine cannot explain it" {
	ten_runs old 1e6 '. + {switches: 0, off_ns: 0}'
	ten_runs new 1e6 '. + {switches: 30, off_ns: 100e6}'
	verdict 0 '.outcome == "unsure" and .stats[0].others[0].of == "off CPU"'
	ten_runs new 1e6 '. + {switches: 100, off_ns: 1000e6}'
	verdict 1 '.stats[0].others[0].verdict == "regressed"'
}

@test "--run goes on while such time may have risen" {
	local stat='timed("parse"; around(1e6))'
	synthesize quick "once([$stat + {switches: 0, off_ns: 0}])"
	synthesize slow "once([$stat + {switches: 30, off_ns: 100e6}])"
	# The first pair shows no rise, so the fewest pairs cannot make it clear.
	cp quick next
	# shellcheck disable=SC2016 # Each run's shell gives it an id of its own.
	local submit='sed "s/1-1/1-$$/" >this && '$PROGRAMS/submit' this'
	run -1 cyclestatctl diff --run "<quick $submit" "<next $submit && cp slow next"
	[[ $output == *"otherwise off the CPU"* ]]
}

@test "sleep is that of the calls that were watched" {
	ten_runs old 1e6 "$(off_cpu 0 20e6) + {unwatched: 80}"
	ten_runs new 1e6 "$(off_cpu 0 100e6)"
	verdict 0 '.stats[0].others[0] | .old == 1e6 and .new == 1e6'
	ten_runs old 1e6
	run -0 cyclestatctl diff old new
	[[ $output == *"1 stat had no time asleep measured"* ]]
}

@test "work is judged by the unit, and calls are counted apart from their cost" {
	ten_runs old 1e6 '. + {work: 1e6, work_unit: "byte"}'
	ten_runs new 1.5e6 '. + {work: 1.5e6, work_unit: "byte"}'
	verdict 0 '.stats[0] | .per == "byte" and .verdict == "ok" and (.new.value - 100 | fabs) < 1'
	ten_runs new 1e6 '. + {work: 0.5e6, work_unit: "byte"}'
	verdict 1 '.stats[0].change == 1'

	ten_runs old 1e6
	synthesize new 'runs(steady(1e6); [timed("parse"; around(.) + around(.))])'
	verdict 0 '.stats[0] | .old.calls == 100 and .new.calls == 200 and .change == 0'
	verdict 1 '.stats[0].change == 1' --statistic total
}

@test "what attach's probes cost is not the function's" {
	ten_runs old 2050 '.probe_cost = 2e5'
	ten_runs new 4060 '.probe_cost = 4e5'
	verdict 0 '.stats[0] | .verdict == "unsure" and .new.value < 100'
	ten_runs old 102e3 '.probe_cost = 2e5'
	ten_runs new 108e3 '.probe_cost = 8e5'
	verdict 0 '.stats[0].change | fabs < 0.01'
	ten_runs new 204e3 '.probe_cost = 4e5'
	verdict 1 '.stats[0].change - 1 | fabs < 0.02'
}

@test "a function that attach stopped timing has neither a count nor a total" {
	ten_runs old 1e6
	synthesize new 'runs(steady(1e6); [timed("parse"; around(.)[25:75]) + {partial: true}])'
	verdict 0 '.stats[0] | .verdict == "ok" and .old.calls == 100 and .new.calls == null'
	run -0 cyclestatctl diff old new
	[[ $output == *"100 to partial"*"only the first calls"* && $output != *"number of calls"* ]]
	verdict 2 '.stats[0] | .verdict == "unsure" and .change == null' --statistic total
}

@test "windows show rates, waiting, sleep and events, with no advice to repeat" {
	local stat
	stat="timed(\"parse\"; around(1e6)) | $(off_cpu 0 0)"
	synthesize old "once([$stat | .events.instructions = {total: 500, samples: 100}]) + {interval_ns: 1e10}"
	synthesize new "once([$stat | .events.instructions = {total: 900, samples: 100}]) + {interval_ns: 5e9}"
	run -0 cyclestatctl diff old new
	[[ $output == *calls/s*"10 to 20"*asleep*waiting*instructions*+80.0%*changed* ]]
	[[ $output == *"windows of 10.0s and 5.00s"* && $output != *run* ]]
}

@test "single runs are judged by the threshold, and say that the noise is unknown" {
	synthesize old 'once([timed("parse"; around(1e6))])'
	synthesize new 'once([timed("parse"; around(1.2e6))])'
	run -1 cyclestatctl diff old new
	[[ $output == *"noise is unknown"* ]]
	verdict 1 '.confidence == null and .stats[0].low == null'
	run -0 cyclestatctl diff old old
	[[ $output == *"Nothing rose past the threshold."* ]]
}

@test "tick rates compare as time, between snapshots and within a run" {
	ten_runs old 1e6
	ten_runs new 3e6 '.hz = 3e9'
	verdict 0 '.stats[0] | .unit == "ns" and (.change | fabs) < 0.01'
	ten_runs new 1e6 '.hz = 8e8'
	verdict 1 '.stats[0].change | 0.249 < . and . < 0.251'

	synthesize new 'once([timed("parse"; [1e6]), timed("parse"; around(5e4)) + {hz: 5e7}])'
	verdict 0 '.stats[0].new | .samples == 101 and (.value - 1e6 | fabs) < 2e4'
}

@test "a stat that came passes, and one that went is trouble unless it is excluded" {
	synthesize old 'once([timed("parse"; [1000])])'
	synthesize new 'once([timed("parse"; [1000]), timed("link"; [1000])])'
	verdict 0 '.stats[0] | .name == "link" and .verdict == "new" and .old.value == null'
	run -2 cyclestatctl diff new old
	[[ $output == *link*gone*vanished* ]]
	run -0 cyclestatctl diff --exclude 'l*' new old
	run -0 cyclestatctl diff --stat parse new old

	synthesize old 'once([timed("parse"; [1000]), timed("link"; [])])'
	run -2 cyclestatctl diff new old
	run -0 cyclestatctl diff old old
}

@test "a stat that few of the baseline's runs reached may be missing by chance" {
	ten_runs new 1e6
	jq '.entries[:4][].stats |= . + [.[0] + {name: "retry"}]' new >old
	verdict 0 '.stats[1].verdict == "rare"'
	jq '.entries[:5][].stats |= . + [.[0] + {name: "retry"}]' new >old
	verdict 2 '.stats[0].verdict == "gone"'
}

@test "nothing to compare is trouble" {
	synthesize old 'snapshot([])'
	run -2 cyclestatctl diff old old
	[[ $output == *"nothing to compare"* ]]
	ten_runs new 1e6
	run -2 cyclestatctl diff old new
	run -2 cyclestatctl diff --stat absent new new
}

@test "heavy drops are trouble, and light ones or a fork's are not" {
	ten_runs old 1e6
	ten_runs new 1e6 '.dropped.not_counting = 25'
	verdict 2 '.stats[0] | .verdict == "drops" and .new.dropped == 0.2'
	run -2 cyclestatctl diff new old
	ten_runs new 1e6 '.dropped = {not_counting: 1, forked: 100}'
	run -0 cyclestatctl diff old new

	jq '.entries[].dropped.limit = 50' old >new
	run -2 cyclestatctl diff old new
	[[ $output == *"before reaching any stat"* ]]
}

@test "one run that fell back on another clock is set aside" {
	ten_runs old 1e6
	jq '.entries[0].stats[0].clock = "ticks"' old >new
	verdict 0 '[.stats[] | [.verdict, .new.runs]] == [["ok", 9], ["ignored", 1]]'
}

@test "a percentile that moves in coarse steps gives way to a mean" {
	# The median flips from one step of the clock to two, though the region is 1% slower.
	synthesize old 'once([timed("tiny"; [(range(51) | 25), (range(49) | 50)]) + {resolution: 25}])'
	synthesize new 'once([timed("tiny"; [(range(49) | 25), (range(51) | 50)]) + {resolution: 25}])'
	verdict 0 '.stats[0] | .statistic == "trimmed" and .change > 0.01 and .change < 0.02'

	# A change of many steps needs nothing finer.
	synthesize new 'once([timed("tiny"; [(range(98) | 25), 500, 500]) + {resolution: 25}])'
	verdict 1 '.stats[0].statistic == "p99"' --statistic p99

	# Every sample is in the overflow bin, where no percentile is known.
	local linear='{layout: {type: "linear", nbins: 2, divisor: 10}, bins: [[20, 18446744073709551615, 3]]}'
	synthesize old "once([timed(\"linear\"; [100, 200, 900]) + $linear])"
	synthesize new "once([timed(\"linear\"; [100, 800, 900]) + $linear])"
	verdict 1 '.stats[0] | .statistic == "mean" and .change == 0.5'
}

@test "counters and values are shown, and gated on request" {
	synthesize old 'once([timed("t"; [1000]), counter("hits"; 0), measured("size"; "B"; [10])])'
	synthesize new 'once([timed("t"; [1000]), counter("hits"; 5), measured("size"; "B"; [20])])'
	verdict 0 '[.stats[] | [.verdict, .change]] == [["changed", null], ["changed", 1], ["ok", 0]]'
	verdict 1 '.stats[1].verdict == "regressed"' --all-kinds
}

@test "a lone program may change its name and user, and several are matched by name" {
	ten_runs old 1e6
	jq '.entries[] += {name: "app-2", uid: 7}' old >new
	run -0 cyclestatctl diff old new

	synthesize old 'snapshot([process("a"; [timed("x"; [1000])]), process("b"; [timed("x"; [2000])])])'
	synthesize new 'snapshot([process("b"; [timed("x"; [1000])]), process("a"; [timed("x"; [2000])])])'
	verdict 1 '[.stats[] | [.program, .verdict]] == [["a", "regressed"], ["b", "improved"]]'
}

@test "names stay text in every format" {
	local name=$'<img src=x>|`@all`\e[2J\n'
	# shellcheck disable=SC2016 # The variable is jq's.
	synthesize old 'once([timed($name; around(1e6))])' --arg name "$name"
	run -0 cyclestatctl diff old old
	[[ $output == *'\x1b[2J\x0a'* ]]
	run -0 cyclestatctl diff --format markdown old old
	# shellcheck disable=SC2016 # The backticks are Markdown's.
	[[ $output == *'| `` <img src=x>\|`@all`\x1b[2J\x0a `` |'* ]]
	cyclestatctl diff --format json old old | jq -e --arg name "$name" '.stats[0].name == $name'
	run -0 cyclestatctl diff --format html old old
	[[ $output == *'&#60;img src=x&#62;'* && $output != *'<img'* ]]
}

@test "the page overlays both histograms, and -o keeps the table and the exit status" {
	ten_runs old 1e6
	ten_runs new 1.2e6
	run -1 cyclestatctl diff -o page.html old new
	[[ $output == *regressed* ]]
	grep -q 'data-bins=" [0-9].*data-bins=" [0-9]' page.html
}

@test "the page names both snapshots, and marks the rows that regressed" {
	synthesize '<base>.json' 'once([timed("lex", "parse"; [1000])])'
	synthesize head.json 'once([timed("lex"; [1000]), timed("parse"; [2000])])'
	run -1 cyclestatctl diff -o page.html '<base>.json' head.json
	grep 'old.*&#60;base&#62;.json' page.html
	grep 'new.*head.json' page.html
	run -0 grep '<tr class=bad>' page.html
	[[ $output == *parse*regressed* && $output != *lex* ]]
	grep '^tr.bad .*background' page.html
}

@test "a bad file, option or destination is trouble, never a regression or a pass" {
	ten_runs old 1e6
	head -c 500 old >short
	run -2 cyclestatctl diff old short
	[[ $output == *short*truncated* ]]
	run -2 cyclestatctl diff missing old
	run -2 cyclestatctl diff old
	local option
	for option in --threshold={-1,nan,'2,5',} --statistic=p101 --format=xml --output=/dev/full; do
		run -2 cyclestatctl diff "$option" old old
	done
	run -2 sh -c 'cyclestatctl diff old old >/dev/full'
}

# shared_leaf FILE COST: `copy` takes 1,000 under `read`, and COST under `write`.
shared_leaf() {
	# shellcheck disable=SC2016 # These are jq's variables.
	synthesize "$1" '
		def step($parent; $stat; $mean):
			{parent: $parent, stat: $stat, clock: "cputicks", count: 100, sum: (100 * $mean)};
		runs(steady(1); [timed("job"; around(. * (4500 + $cost))),
			timed("copy"; around(. * 1000) + around(. * $cost))])
		| .entries[].paths = [step(null; "job"; 4500 + $cost), step(0; "read"; 4000),
			step(1; "copy"; 1000), step(0; "write"; 500 + $cost), step(3; "copy"; $cost)]
	' --argjson cost "$2"
}

@test "it names the path under which a regression sits" {
	shared_leaf old 100
	shared_leaf new 900
	verdict 1 '[.stats[] | [.name, .path]] ==
		[["copy", ["job", "write", "copy"]], ["job", ["job", "write", "copy"]]]' --statistic mean
	run -1 cyclestatctl diff old new
	[[ $output =~ job\ +job\ \>\ write\ \>\ copy ]]
	jq 'del(.entries[].paths)' old >older
	mv older old
	verdict 1 'all(.stats[]; .path == null)'
}
