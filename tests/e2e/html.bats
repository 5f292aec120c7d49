#!/usr/bin/env bats
# The HTML pages, in Chromium.
# shellcheck disable=SC2016 # The variables in single quotes are jq's.

load ../harness
load daemon
load synthetic
load html_browser

setup_file() {
	start_browser "$BATS_FILE_TMPDIR"
}

teardown_file() {
	stop_browser
}

# A request takes 100 us on the CPU, and sleeps for 300 in db.
SERVER='def path($parent; $stat; $count; $self; $off):
		{$parent, $stat, clock: "cputicks", $count, sum: $self, $self, switches: 0, off_ns: $off,
		 wait_ns: 0, sleep_ns: $off};
	def server($parse): process("server"; [timed("request", "parse", "db", "copy"; around(1e4))])
		+ {paths: [path(null; "request"; 100; 1e6; 3e7), path(0; "parse"; 100; $parse; 0),
			path(0; "db"; 100; 1e6; 3e7), path(1; "copy"; 200; 2e6; 0),
			path(2; "copy"; 100; 1e6; 0)]};'

# Of 102 requests, one slept for a lock in db, and one retried so often that it outran the ring.
SLOW='def span($name; $depth; $start; $ran; $waited; $slept): {$name, $depth, start_ns: $start,
		value: $ran, elapsed_ns: ($ran + $waited + $slept), switches: 0, off_ns: ($waited + $slept),
		wait_ns: $waited, sleep_ns: $slept};
	def call($ran; $waited; $slept): span(null; 0; 0; $ran; $waited; $slept)
		| del(.name, .depth, .start_ns) + {time_ns: (1735732801e9 + $ran), tid: 413};
	def locked: call(1e7; 1e7; 3e7) + {syscall: "futex", tags: ["<img src=x>\u001b"], inside: [
		span("parse"; 1; 0; 9e6; 1e6; 0), span("db"; 1; 1e7; 1e3; 9e6; 3e7) + {syscall: "futex", tags: ["row 7"]},
		span("copy"; 2; 1e7; 500; 0; 0)]};
	def retried: call(4e7; 0; 0) + {tags: ["order 2"], left_out: 3999, inside: [span("parse"; 1; 39e6; 1e4; 0; 0)],
		children: [{name: "parse", clock: "cputicks", count: 4000, sum: 39e6, switches: 0, off_ns: 0,
			wait_ns: 0, sleep_ns: 0, unwatched: 0}]};
	def troubled: server(5e6)
		| .stats[0] = timed("request"; around(1e4) + [1e7, 4e7]) + {slow: [locked, retried]};'

# report EXPRESSION [ARGUMENT_OF_VISIT...]
report() {
	synthesize snapshot.json "$SERVER $SLOW $1"
	cyclestatctl dump --file snapshot.json -o report.html
	visit report.html "${@:2}"
}

# comparison OLD_EXPRESSION NEW_EXPRESSION
comparison() {
	synthesize old.json "$SERVER $1"
	synthesize new.json "$SERVER $2"
	run -1 cyclestatctl diff -o diff.html old.json new.json
	visit diff.html
}

stored_report() {
	cyclestatctl dump --file "$SOURCE_DIR/tests/data/version1.json" -o report.html
	visit report.html "$@"
}

sort_by() {
	click "named('th button', '$1')"
}

@test "the page refers to nothing outside itself" {
	cyclestatctl dump --file "$SOURCE_DIR/tests/data/version1.json" -o report.html
	run ! grep -E 'https?:|src=|url\(|@import' report.html
}

@test "a stored snapshot's stats are all drawn, light or dark" {
	stored_report
	evaluate 'dispatchEvent(new Event("beforeprint"))'
	expect '[...document.querySelectorAll(".bars")].filter(bars => bars.getTotalLength()).length' 11
	expect '["background-color", "color"].map(p => colourOf(document.body, p)[0] > 128)' '[true,false]'
	visit report.html 1280 dark
	expect '["background-color", "color"].map(p => colourOf(document.body, p)[0] > 128)' '[false,true]'
}

@test "names stay text in tables, plots, frames and the index" {
	local name='</script><img src=x>\"'"'"'&amp;\u001b' shown='"</script><img src=x>\"'"'"'&amp;\\x1b"'
	report "\"$name\" as \$name | process(\$name; [timed(\$name; [5]), measured(\"size\"; \$name; [5])])
		+ {paths: [path(null; \$name; 1; 5; 0)]} | snapshot([., . + {id: \"2-2\", pid: 2}])"
	click "shown('.graph div')[1]"
	expect '[".graph div:last-child", ".frame b", ".plot b", "td a"].map(s => texts(s)[0])' \
		"[$shown,$shown,$shown,$shown]"
	expect 'texts(".histogram .x-title", plotOf("size"))[0]' "$shown"
	expect "texts('nav a')[0].startsWith($shown)" true
	expect 'document.images.length' 0
}

@test "a bar's range and count are read by pointer, touch and keyboard, and axes have titles" {
	report 'once([timed("work"; [(range(30) | 10), (range(60) | 50), (range(10) | 1000, 1001)])])'
	local readout='texts("output", plotOf("work"))[0]'
	hover 'chartOf("work")' 0.01
	expect "$readout" '"10.0ns: 30 calls (27.3%)"'
	tap 'chartOf("work")' 0.99
	expect "$readout" '"1.00us: 20 calls (18.2%)"'
	evaluate 'shown("td a")[0].focus()'
	press Tab Home ArrowRight
	expect "$readout" '"50.0ns: 60 calls (54.5%)"'
	expect 'texts(".x-title, .y-title")' '["calls","time per call, log scale","time per call","percentile"]'
}

@test "the bars' counts add up to the samples, and their ranges hold them" {
	report 'once([measured("size"; "bytes"; [range(1; 300) | . * . * 7 % 9973])])'
	evaluate '{
		const chart = chartOf("size"), bars = new Set();
		chart.focus();
		for (let i = 0; i < 100; i++) {
			bars.add(texts(".plot output")[0]);
			chart.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowRight" }));
		}
		return [...bars].map(bar => bar.match(/^(\d+)(?: to (\d+))?: (\d+)/).slice(1));
	}' | jq -en '[range(1; 300) | . * . * 7 % 9973] as $samples
		| input | map(.[1] //= .[0] | map(tonumber)) | (map(.[2]) | add) == 299 and
		all(. as [$low, $high, $count] | $count == ($samples | map(select(. >= $low and . <= $high)) | length))'
}

@test "overflow is marked, and a stat that is always 1 is one bar" {
	report 'once([measured("one"; null; [1, 1, 1])])'
	hover 'chartOf("one")'
	expect '[texts(".x-tick", chartOf("one")), texts(".plot output")]' '[["1"],["1: 3 samples (100.0%)"]]'
	expect 'shown(".bars")[0].getBBox().width < 0.2' true
	stored_report
	evaluate 'plotOf("解析").scrollIntoView()'
	# A later process's part takes some frames to be laid out, and only then is drawn.
	evaluate '(async () => { while (!chartOf("解析")) await settled(); })()'
	hover 'chartOf("解析")' 0.99
	expect 'texts("output", plotOf("解析"))' '["overflow, 40 to 200: 2 calls (20.0%)"]'
	expect 'texts(".x-tick", chartOf("解析"))' '["0","10","20","30","overflow"]'
}

@test "tables sort by size within a clock, and drop the running total meanwhile" {
	report 'once([timed("a"; [9000]), timed("b"; [2e6]), timed("c"; [300, 300, 300]),
		(timed("d"; [500, 500]), timed("e"; [7e6]) | on_cycles)])'
	expect 'tableColumn(1)' '["e","d","b","a","c"]'
	sort_by p99
	sort_by p99
	expect 'tableColumn(1)' '["d","e","c","a","b"]'
	sort_by count
	expect '[tableColumn(1).slice(0, 2), texts("th").includes("cum.")]' '[["c","d"],false]'
	sort_by count
	sort_by count
	expect '[tableColumn(1), tableColumn(4).at(-1)]' '[["e","d","b","a","c"],"100.0%"]'
}

@test "scopes are ranked by their self time, so a mere caller goes last" {
	report 'snapshot([process("app"; [timed("main"; [900]) + {self: 100},
		timed("leaf"; [500]) + {self: 500}, timed("step"; [800]) + {self: 300}])
		+ {thread_time: {cputicks: 1000}}])'
	expect '[tableColumn(1), tableColumn(4)]' \
		'[["leaf","step","main","(in no scope)"],["50.0%","80.0%","90.0%",""]]'
}

@test "time off the CPU per call sorts as a figure" {
	report 'def asleep($name; $ns): timed($name; [100])
			+ {switches: 1, off_ns: $ns, sleep_ns: $ns, wait_ns: 0, unwatched: 0};
		once([asleep("a"; 9e5), asleep("b"; 1e7), asleep("c"; 0), asleep("d"; 2e6)])'
	sort_by 'per call'
	expect 'tableColumn(1)' '["b","d","a","c"]'
}

@test "a diff sorted by change leads with +inf, and its bars give both sides" {
	comparison 'once([timed("zero"; [0]), timed("less", "more"; [100])])' \
		'once([timed("zero"; [100]), timed("less"; [50]), timed("more"; [120])])'
	sort_by change
	expect 'tableColumn(1)' '["zero","more","less"]'
	hover 'chartOf("more")' 0.99
	expect 'texts("output span", plotOf("more"))' '["old none","new 120ns: 1 call (100.0%)"]'
	expect 'shown(".bars", plotOf("more")).map(bars => bars.getTotalLength() > 0)' '[true,true]'
}

@test "many processes have an index and a filter, and the process's name stays in view" {
	report 'snapshot([range(1; 41) as $n | process("app\($n)"; [timed("step \(range(30))"; [5]),
		(select($n % 20 == 0) | timed("Rare"; [1]))]) + {id: "\($n)-1", pid: $n}])'
	expect 'shown("nav a").length' 40
	click 'shown("nav input")[0]'
	type_text rare
	expect 'texts("nav li").map(text => text.replace(/:.* (?=\d+ stat)/, " "))' '["app20 1 stat","app40 1 stat"]'
	expect '[texts("td a"), texts(".plot b")]' '[["Rare","Rare"],["Rare","Rare"]]'
	evaluate 'shown("nav input")[0].select()'
	type_text 'app7:'
	click 'shown("nav a")[0]'
	expect '[shown("h2").length, tableColumn(1).length]' '[1,20]'
	click 'named("button", "Show all 30")'
	click 'named("td a", "step 9")'
	expect '[plotOf("step 9"), shown("h2")[0]].map(isInView)' '[true,true]'
}

@test "at 390 px nothing overflows, labels keep their size and names stay in view" {
	report 'snapshot([server(5e6)])' 390
	expect 'document.documentElement.scrollWidth <= innerWidth' true
	expect 'Math.min(...shown(".chart span").map(label => label.getBoundingClientRect().height)) >= 11' true
	evaluate 'shown(".table")[0].scrollLeft = 999'
	expect 'shown(".table")[0].scrollLeft > 100' true
	expect 'isInView(named("td a", "request"))' true
}

@test "printing draws everything within the paper, and keeps captions with their plots" {
	report 'once([timed("step \(range(30))"; around(1e4))])' 700 dark print
	devtools Page.printToPDF '{"transferMode": "ReturnAsStream"}'
	expect '[shown(".histogram").length, tableColumn(1).length]' '[30,30]'
	expect 'shown("figure").every(figure => getComputedStyle(figure).breakInside === "avoid")' true
	expect '[document.documentElement.scrollWidth <= innerWidth, colourOf(document.body, "color")[0] < 60]' '[true,true]'
}

@test "a flame graph shows time on the CPU, in all and off it" {
	local widths='["request", "parse", "db"].map(name => frameOf(name) ? frameWidth(name) : 0)'
	report 'snapshot([server(5e6)])'
	expect "$widths" '[100,70,20]'
	click 'named("button", "In all")'
	expect "$widths" '[100,17.5,80]'
	hover 'frameOf("db")'
	expect 'texts(".frame span")[0]' '"32.0ms · 80.0% of all scopes · 31.0ms self · 100 calls"'
	click 'named("button", "Off the CPU")'
	expect "$widths" '[100,0,100]'
}

@test "cycles are never added to time, and the timer's time off the CPU is not counted twice" {
	report 'snapshot([server(5e6) | .stats[] |= on_cycles | .paths[].clock = "cycles"])'
	expect '[texts(".choice button"), texts(".frame span")]' '[["On the CPU","Off the CPU"],["10.0M cycles"]]'
	report 'snapshot([server(5e6) | (.stats[], .paths[]).clock = "ticks" | .paths[2].self = 31e6])'
	expect '[texts("[aria-pressed=true]"), texts(".frame span")]' '[["In all"],["40.0ms"]]'
	click 'named("button", "On the CPU")'
	expect 'texts(".frame span")' '["10.0ms"]'
}

@test "a sleep inside mutual recursion counts once" {
	report 'snapshot([server(5e6) | .stats[0].recursive = 1 | .paths[1].off_ns = 3e7])'
	click 'named("button", "Off the CPU")'
	expect 'texts(".frame span")' '["30.0ms"]'
	hover 'frameOf("db")'
	expect 'texts(".frame span")[0].startsWith("~")' true
}

@test "a sleep below a recursive call that is still open is shown" {
	report 'snapshot([server(5e6) | .stats[0].recursive = 1 | .paths[0].off_ns = 0])'
	click 'named("button", "Off the CPU")'
	expect 'texts(".frame span")' '["30.0ms"]'
}

@test "a flame graph zooms, searches, and leads to the histogram, by mouse and by keys" {
	report 'snapshot([server(5e6)])'
	click 'frameOf("db")'
	expect '[texts(".graph div"), frameWidth("copy")]' '[["all scopes","request","db","copy"],50]'
	click 'named(".frame a", "histogram")'
	expect 'texts(":target b")' '["db"]'
	evaluate 'shown(".graph")[0].focus()'
	press Escape ArrowLeft Enter ArrowDown
	expect '[frameWidth("parse"), texts(".frame b")]' '[100,["copy"]]'
	press Escape /
	type_text R
	expect '[texts(".found"), texts(".match")]' '[["2 paths, 100.0% of all scopes"],["request","parse"]]'
	press Enter n h
	expect '[texts(":target b"), isInView(plotOf("parse"))]' '[["parse"],true]'
}

@test "a diff's flame graph is coloured by the change in a call's cost" {
	comparison 'snapshot([server(5e6) | ., . + {id: "2-2"}])' \
		'snapshot([server(12e6) | .stats[1] = timed("parse"; around(2e4)) | .paths[2].self = 1e5
			| .paths += [path(0; "log"; 100; 2e6; 0)]])'
	expect '["parse", "copy", "db", "log"].map(name => frameOf(name).className)' '["slower","","faster","added"]'
	expect '["parse", "db"].map(name => colourOf(frameOf(name), "background-color")).map(([r, , b]) => r > b)' '[true,false]'
	click 'frameOf("parse")'
	expect 'texts(".frame span")[0].split(" · ")[0]' '"70.0us to 140us per call (+100.0%)"'
	press h
	expect 'texts(":target b")' '["parse"]'
}

@test "of 15,000 paths, wide or deep, only those that can be seen are drawn, and all can be found" {
	report 'snapshot([server(5e6) | .paths += [range(5; 15000) | path(if . < 7500 then 0 else . - 1 end;
		"f\(.)"; 1; if . < 7500 then 1 else 1000 end; 0)]])'
	expect 'shown(".graph div").length < 100' true
	click 'shown(".flame input")[0]'
	type_text f14999
	press Enter
	expect '[frameWidth("f14999"), texts(".frame b")]' '[100,["f14999"]]'
}

@test "a slow call's timeline shows where each scope ran, waited and slept, and its tags as text" {
	report 'snapshot([troubled])'
	click 'named("a", "2 slow calls")'
	expect '[texts(".took"), texts(".tags")[0], document.images.length]' \
		'[["50.0ms","40.0ms"],"“<img src=x>\\x1b” “row 7”",0]'
	evaluate 'texts(".cause")[0]' | grep '^"db: 30.0ms asleep in futex'
	expect '[texts(".culprit"), texts(".slow .frame b")]' '[["db “row 7”"],["db"]]'
	expect '[spanOf("parse"), spanOf("db")]' '[[0,20],[20,98]]'
	expect 'scopeOf("db").style.background.match(/asleep|waiting|[\d.]+%/g).slice(-5)' \
		'["0.003%","waiting","23.079%","asleep","100.000%"]'
	hover 'scopeOf("parse")'
	expect 'texts(".slow .frame b")' '["parse"]'
	hover 'scopeOf("db")'
	expect 'texts(".slow .frame span")[0].split(" · ").slice(1)' \
		'["1.00us running","9.00ms waiting for a CPU","30.0ms asleep, longest in futex","began at 10.0ms","“row 7”"]'
	click 'scopeOf("db")'
	press ArrowDown Enter
	expect '[spanOf("copy"), texts(".timeline span")]' '[[0,100],["0","100ns","200ns","300ns","400ns"]]'
	press Escape ArrowUp ArrowLeft
	expect '[texts(".slow .frame b"), texts(".outran")]' '[["parse"],[]]'
}

@test "the histogram's tail leads to its slow call, by mouse, keys and touch" {
	local chosen='texts("[aria-selected=true] .took")[0]'
	report 'snapshot([troubled])'
	evaluate 'plotOf("request").scrollIntoView()'
	click 'chartOf("request")' 0.99
	expect "[$chosen, isInView(shown('.calls')[0]), shown('.kept').length]" '["40.0ms",true,2]'
	expect '[texts(".outran")[0].includes("outran the ring"), texts(".totals td")]' \
		'[true,["parse","4,000","39.0ms","0","0"]]'
	evaluate 'chartOf("request").focus()'
	press End ArrowLeft Enter
	expect "$chosen" '"50.0ms"'
	press Tab ArrowDown
	expect "$chosen" '"40.0ms"'
	visit report.html 390
	evaluate 'plotOf("request").scrollIntoView()'
	tap 'chartOf("request")' 0.99
	expect 'location.hash' '""'
	tap 'named("output a", "1 slow call")'
	evaluate '(async () => { while (!location.hash) await settled(); })()'
	expect "[$chosen, document.documentElement.scrollWidth <= innerWidth]" '["40.0ms",true]'
}

@test "slow calls that show inside another's come last, and on paper too they fit" {
	report 'snapshot([troubled | .stats[2].slow = [call(1e3; 9e6; 3e7) + {time_ns: locked.time_ns}]
		| .stats[3].slow = [call(1e6; 0; 0) + {tid: 9}]])' 700 light print
	evaluate 'dispatchEvent(new Event("beforeprint"))'
	expect '[texts(".slow figcaption b"), shown(".slow .graph").length]' '[["request","copy","db"],3]'
	expect 'document.documentElement.scrollWidth <= innerWidth' true
}

@test "on cycles a rare long sleep shows in the table, and a timeline marks its estimates" {
	report 'snapshot([troubled | .paths = [] | .stats[] |= on_cycles
		| .stats[0] += {switches: 1, off_ns: 3e8, sleep_ns: 3e8, wait_ns: 0, unwatched: 0}
		| .stats[0].slow[0].inside[1].estimated = true])'
	expect 'texts("tbody tr")[0].includes("2.94ms asleep")' true
	click 'named("a", "2 slow calls")'
	hover 'scopeOf("db")'
	expect 'texts(".slow .frame span")[0].split(" · ").slice(1, 5)' \
		'["~1.00us running","9.00ms waiting for a CPU","30.0ms asleep, longest in futex","1000 cycles"]'
}

@test "a call that hangs leads its process's part, with the scopes that it is in" {
	report 'snapshot([server(5e6) + {open: [{tid: 413, thread: "worker", state: "running", scopes: [
		{name: "request", elapsed_ns: 3e9, usual_ns: 4e5, limit_ns: 1e7}, {name: "<db>", elapsed_ns: 2e9}]}]}])'
	expect '[texts("h2 + .open p"), texts(".open .bad td").map(cell => cell.trim()), texts(".open td:nth-child(2)")]' \
		'[["Open for unusually long:"],["413 worker","request","3.00s","400us","overdue"],["request","  <db>"]]'
}

@test "a past window has a heat map, whose cells say when each sample came" {
	start_daemon --history-slice 50ms
	spawn "$CLIENT" steps 100
	soon 100 samples --since -1h
	sleep 0.2
	samples --since -1h
	kill -USR1 $!
	soon 200 samples --since -1h
	TZ=XXX-2 cyclestatctl dump --since -1h -o report.html
	visit report.html
	expect 'texts(".slices .x-title")[0].includes("UTC+2")' true
	click 'shown(".slices .area")[0]'
	press Home ArrowDown
	evaluate 'texts(".plot output")[0]' | grep -E '^"[0-9:.]+ for [0-9.]+m?s, 1: [0-9]+ samples? \(100.0%\)"$'
	press End
	expect 'texts(".plot output")[0].split(", ")[1]' '"1: 0 samples (0.0%)"'
	# Each slice's start, end, and count of ones and of twos.
	evaluate 'records(shown(".heat")[0].dataset.slices, 4)' | jq -en 'input
		| (transpose[2:] | map(add)) == [100, 100] and
		(map(select(.[2] > 0)[1]) | max) <= (map(select(.[3] > 0)[0]) | min)'
	expect 'shown(".cells").some(cells => cells.getTotalLength())' true
}

@test "the demo's page has its recorded paths, and leads to the file that was slow" {
	echo small >small
	seq 100000 >large
	local -a files
	mapfile -t files < <(yes small | head -300)
	cyclestatctl run -o report.html -- "$EXAMPLES/demo" "${files[@]}" large "${files[@]}" large
	visit report.html
	expect 'texts(".graph div").slice(0, 2)' '["all scopes","check_file"]'
	click 'frameOf("deflate level 9")'
	press h
	expect 'texts(":target b")' '["deflate level 9"]'
	evaluate 'plotOf("check_file").scrollIntoView()'
	click 'shown("figcaption a", plotOf("check_file"))[0]'
	expect 'texts(":target .tags").includes("“large”")' true
}
