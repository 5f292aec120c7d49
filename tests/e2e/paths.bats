#!/usr/bin/env bats
# A real program's paths and threads, in the reports.

load ../harness

POOL=$PROGRAMS/reports_pool

# The counts of each entry's paths, least first.
counts() {
	cyclestatctl dump --format json "$@" |
		jq -c '[.entries[] | {(.thread // "all"): ([.paths[].count] | sort)}] | add'
}

counts_are() {
	[[ $(counts "${@:2}") == "$1" ]]
}

nests() {
	diff <(grep -oE '^ *(job|copy|descend) +[0-9]+' "$1" | sed -E 's/([a-z]) +/\1 /' | LC_ALL=C sort) - <<-'EOF'
		    copy 33
		  copy 33
		  descend 330
		job 33
	EOF
}

@test "the daemon's report and the library's own nest scopes, and fold recursion" {
	start_daemon
	CYCLESTAT_REPORT=own "$POOL"
	nests own
	cyclestatctl dump >table
	nests table
	grep -E '^job +33 .*ms (asleep|waiting|off CPU)' table
}

@test "an uneven pool shows by thread after it has exited, and in a snapshot" {
	local parts='{"busy":[30,30,30,300],"idle":[3,3,3,30]}'
	start_daemon
	"$POOL"
	eventually counts_are '{"all":[33,33,33,330]}'
	counts_are "$parts" --by thread
	cyclestatctl dump --by thread -o saved.json
	counts_are "$parts" --file saved.json
	counts_are '{"all":[33,33,33,330]}' --by program
}

is_busy() {
	[[ $(counts --by thread) == *busy* ]]
}

a_window_has_a_job() {
	counts --by thread --interval 200ms | tee window | jq -e '.busy[0] > 0'
}

@test "a window and a reset leave only what each thread did since" {
	start_daemon
	spawn "$POOL" forever
	eventually is_busy
	eventually a_window_has_a_job
	jq -e '.idle == [0, 0, 0, 0]' window
	cyclestatctl reset
	counts --by thread | jq -e '.idle == [0, 0, 0, 0]'
}
