#!/usr/bin/env bats
# cyclestatctl serve, as an HTTP client sees it.

load ../harness
load serve
load synthetic

setup() {
	require_tools curl jq
}

# answers STATUS [CURL_OPTION...]
answers() {
	[ "$(fetch -o body -w '%{http_code}' "${@:2}" "http://$ADDRESS${PAGE:-/metrics}")" = "$1" ]
}

series() {
	grep -v '^#' "$1" | sed 's/ [^ ]*$//' | sort
}

# never_fell EARLIER LATER: every series is still there, and no total is lower.
never_fell() {
	awk '/^#/ || /^cyclestat_series_/ { next }
		{ value = $NF; sub(/ [^ ]*$/, "") }
		NR == FNR { later[$0] = value; next }
		!($0 in later) || later[$0] + 0 < value + 0 { print "fell: " $0; failed = 1 }
		END { exit failed }' "$2" "$1"
}

@test "it listens on loopback, and makes a private token that survives a restart" {
	start_daemon
	start_server
	[[ $ADDRESS == 127.0.0.1:* && $(<token) =~ ^[0-9a-f]{64}$ ]]
	[ "$(stat -c %a token)" = 600 ]
	run -1 grep -Ff token "$SERVER_LOG"
	cp token first
	stop_server
	start_server
	cmp token first
	scrape
	stop_server

	spawn env -u XDG_STATE_HOME HOME="$PWD/home" cyclestatctl serve --listen :0
	eventually test -s home/.local/state/cyclestat/token
	run -1 cmp token home/.local/state/cyclestat/token
}

@test "only the whole token admits, and only to GET /metrics" {
	start_daemon
	start_server
	local token wrong
	token=$(<token)
	answers 401
	for wrong in "Bearer" "Bearer ${token%?}" "Bearer ${token}0" "Bearer x${token#?}" \
		"Basic $token" "$token" "Bearer $(printf %02000d 0)"; do
		answers 401 -H "Authorization: $wrong"
	done
	answers 200 -H "authorization: bearer $token"
	answers 200 --oauth2-bearer "$token" --head
	answers 405 --oauth2-bearer "$token" -X DELETE
	PAGE=/token answers 404 --oauth2-bearer "$token"
	stop_server
}

@test "a token saved on Windows works, and one that is empty or two words is refused" {
	start_daemon
	printf '\xef\xbb\xbfsecret\r\n\r\n' >token
	start_server
	answers 200 --oauth2-bearer secret

	printf '\r\n' >bad
	run -1 cyclestatctl serve --listen :0 --token-file bad
	[[ $output == *"is empty"* ]]
	printf 'one\ntwo\n' >bad
	run -1 cyclestatctl serve --listen :0 --token-file bad
	[[ $output == *"one word"* ]]
}

@test "a bad address, a busy port and a bad cap are explained" {
	start_server
	run -1 cyclestatctl serve --token-file token --listen "$ADDRESS"
	[[ $output == *"in use"* ]]
	run -2 cyclestatctl serve --token-file token --listen 127.0.0.1
	[[ $output == *ADDR:PORT* ]]
	run -2 cyclestatctl serve --token-file token --listen 127.0.0.1:65536
	run -2 cyclestatctl serve --token-file token --max-series -1
	run -2 cyclestatctl serve --token-file token --buckets 30
	[[ $output == *"3, 10, 20 or 40"* ]]
	run -2 cyclestatctl serve --token-file token --idle 0
}

@test "without the daemon a scrape fails, and works again once it is back" {
	start_server
	answers 503 --oauth2-bearer "$(<token)"
	answers 503 --oauth2-bearer "$(<token)"
	[ "$(grep -c 'not running' "$SERVER_LOG")" = 1 ]
	start_daemon
	scrape
	stop_server
}

@test "totals never fall when workers exit or someone resets, and dump gives the same text" {
	start_daemon
	start_server
	LINGER=1 spawn "$PROGRAMS/every_kind" 1000
	local worker=$!
	eventually grep -q '^State:.T' "/proc/$worker/status"
	scrape >first
	cyclestatctl reset
	scrape | cmp - first
	kill -KILL "$worker"
	eventually has_ended "$worker"
	scrape >second
	never_fell first second
	cyclestatctl reset
	"$PROGRAMS/every_kind" 50
	scrape >third
	never_fell second third
	run -1 never_fell third second
	grep -Eq '^cyclestat_region_elapsed_seconds_count\{.*stat="request"\} 200$' third
	run -1 grep pid= third
	cyclestatctl dump --format prometheus | cmp - third
	stop_server
}

@test "the cap shows when it is hit, and a newcomer displaces nothing" {
	start_daemon
	CYCLESTAT_NAME=oldest "$PROGRAMS/every_kind" 1000
	CYCLESTAT_NAME=middle "$PROGRAMS/every_kind" 1000
	start_server --max-series 250
	scrape >first
	(($(series first | wc -l) <= 250))
	grep -q '^cyclestat_series_omitted [1-9]' first
	grep -q 'leaving out' "$SERVER_LOG"

	# A new program that sorts first, and new series in the oldest.
	CYCLESTAT_NAME=a "$PROGRAMS/every_kind" 1000
	CYCLESTAT_NAME=oldest CYCLESTAT_CLOCK=ticks "$PROGRAMS/every_kind" 1000
	scrape >second
	(($(series second | wc -l) <= 250))
	never_fell first second

	cyclestatctl dump --format prometheus >all
	local omitted
	omitted=$(sed -n 's/^cyclestat_series_omitted //p' second)
	(($(series second | wc -l) + omitted == $(series all | wc -l)))
	stop_server
}

@test "protobuf goes only to a scraper that prefers it" {
	start_daemon
	start_server
	local protobuf='application/vnd.google.protobuf;proto=io.prometheus.client.MetricFamily'
	local type accept
	while read -r type accept; do
		[[ $(scrape -H "Accept: $accept" -o body -w '%{content_type}') == "$type"/* ]]
	done <<-EOF
		text
		text */*
		text $protobuf;encoding=text
		text $protobuf;encoding=delimited;q=0
		text $protobuf;encoding=delimited;q=0.4,text/plain;version=0.0.4;q=0.5
		application $protobuf;encoding=delimited
		application text/plain; q=0.3, ${protobuf^^} ; encoding=delimited ; Q=0.7, */*;q=0.1
	EOF
	stop_server
}

# exported PROGRAM [LABELS]: scrapes, and prints how many requests the program has.
exported() {
	scrape | sed -n "s/^cyclestat_region_elapsed_seconds_count{program=\"$1\".*${2:-}.*} //p"
}

@test "one-off jobs are exported only on request, folded or not, and after a restart" {
	local folding
	for folding in 64M 0; do
		export CYCLESTAT_DIR=$BATS_TEST_TMPDIR/run-$folding CYCLESTAT_NAME=app
		start_daemon --exited-bytes "$folding"
		"$PROGRAMS/every_kind" 1000
		cyclestatctl run --repeat 2 -o job.json -- "$PROGRAMS/every_kind" 1000
		synthesize probed.json 'snapshot([process("probed"; [timed("f"; [9]) + {clock: "ticks"}])])'
		"$PROGRAMS/submit" probed.json
		# The first restart replays the changes, and the second reads them rewritten.
		for _ in 1 2 3; do
			start_server
			[[ $(exported app) == 100 && ! $(exported probed) ]]
			cyclestatctl dump --format prometheus | cmp - <(scrape)
			stop_server
			start_server --one-off
			[[ $(exported app one_off) == 200 && $(exported probed one_off) == 1 ]]
			stop_server
			kill_daemon
			start_daemon --exited-bytes "$folding"
		done
		cyclestatctl dump --format prometheus probed | grep -q probed
		stop_daemon
	done
}

@test "25 attaches that would fill the cap take nothing from a service, old or new" {
	start_daemon --exited-bytes 0 --user-programs 20
	start_server --max-series 2000 --one-off
	CYCLESTAT_NAME=old "$PROGRAMS/every_kind" 1000
	scrape >first
	# shellcheck disable=SC2016 # The variables are jq's.
	synthesize attaches.json 'snapshot([range(25) as $job
		| process("job\($job)"; [timed("f\(range(10))"; [9])]) + {pid: (1 + $job)}])'
	"$PROGRAMS/submit" attaches.json
	scrape | grep -q '^cyclestat_series_omitted [1-9]'
	CYCLESTAT_NAME=new "$PROGRAMS/every_kind" 1000
	scrape >second
	never_fell first second
	stop_server

	start_server --max-series 2000
	scrape >services
	grep -qx 'cyclestat_series_omitted 0' services
	[ "$(exported new)" = 100 ]
	never_fell services second
	stop_server
}

@test "the daemon keeps the total of a service that is running, however stale" {
	start_daemon --exited-bytes 0 --user-programs 2
	start_server
	CYCLESTAT_NAME=app "$PROGRAMS/every_kind" 1000
	CYCLESTAT_NAME=app LINGER=1 spawn "$PROGRAMS/every_kind" 1000
	eventually grep -q '^State:.T' "/proc/$!/status"
	for name in a b c; do
		CYCLESTAT_NAME=$name "$PROGRAMS/every_kind" 1000
		[ "$(exported app)" = 200 ]
	done
	[[ ! $(exported a) ]]
	stop_server
}

@test "past the limits on totals a service's counters go on rising, also after a restart" {
	local limits=(--exited-bytes 0 --user-programs 1 --user-total-bytes 16K) name
	export CYCLESTAT_NAME=app
	start_daemon "${limits[@]}"
	start_server
	for name in other app; do
		CYCLESTAT_NAME=$name LINGER=1 spawn "$PROGRAMS/every_kind" 1000
		eventually grep -q '^State:.T' "/proc/$!/status"
		CYCLESTAT_NAME=$name "$PROGRAMS/every_kind" 1000
	done
	[ "$(exported app)" = 200 ]
	for _ in {1..8}; do
		"$PROGRAMS/daemon_client" wide 10
	done
	scrape | grep '^cyclestat_dropped_samples_total{program="app",.*reason="limit"'
	stop_daemon
	start_daemon "${limits[@]}"
	scrape >before

	# A stat that the total has no room for is never shown, and so cannot fall.
	spawn "$PROGRAMS/daemon_client" wide_and_waits 1
	eventually test -e recorded
	scrape >during
	kill "$!"
	eventually has_ended "$!"
	"$PROGRAMS/every_kind" 1000
	scrape >after
	never_fell before during
	never_fell during after
	[ "$(exported app)" = 300 ]
	stop_server
}

@test "an idle series makes room for a new one, and comes back with its whole total" {
	start_daemon
	CYCLESTAT_NAME=old "$PROGRAMS/every_kind" 1000
	start_server --idle 1s --max-series "$(cyclestatctl dump --format prometheus | grep -cv '^#')"
	scrape >first
	sleep 1
	scrape | cmp - first
	CYCLESTAT_NAME=new "$PROGRAMS/every_kind" 1000
	scrape >second
	diff <(series second) <(series first | sed 's/"old"/"new"/')
	sleep 1
	CYCLESTAT_NAME=old "$PROGRAMS/every_kind" 1000
	scrape >third
	never_fell first third
	grep -q 'stat="request"} 200$' third
	stop_server
}
