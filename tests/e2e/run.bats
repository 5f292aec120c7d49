# cyclestatctl run.
# shellcheck disable=SC2016 # The commands expand their own variables.
load ../harness
load daemon

@test "it reports on stderr, and leaves the command its streams and exit status" {
	run -3 --separate-stderr cyclestatctl run sh -c 'cat; "$CLIENT" brief 1234; exit 3' <<<hello
	# shellcheck disable=SC2154 # bats sets it.
	[[ $output == hello && $stderr == *daemon_client*1,234* ]]
}

@test "with no privilege and no daemon it starts one, and leaves nothing behind" {
	as_nobody cyclestatctl run -o out.json -- sh -c 'echo "$CYCLESTAT_DIR" >dir; "$CLIENT" brief 5'
	is 5 samples_in out.json
	[[ $(<dir) == /tmp/cyclestat-* && ! -e $(<dir) ]]
}

@test "the private daemon goes even when run is killed" {
	spawn cyclestatctl run -- sh -c 'echo "$CYCLESTAT_DIR $$" >new; mv new seen; exec sleep 100'
	local pid=$! directory command daemon
	eventually test -e seen
	read -r directory command <seen
	track "$command"
	daemon=$(child_of "$pid" | grep -vx "$command")
	kill -KILL "$pid"
	eventually has_ended "$daemon"
	[[ ! -e $directory ]]
}

@test "beside other processes and resets, it counts exactly its own descendants" {
	start_daemon --exited-count 8
	spawn "$CLIENT" children 100
	local other=$!
	cyclestatctl run -o out.json -- \
		sh -c '"$CLIENT" children 120; cyclestatctl reset; "$CLIENT" children 80'
	is '[200,600]' jq -c '.entries[] | [.processes, .stats[].count]' out.json
	wait "$other"
	is 900 "$ROGUE" lifetime
}

@test "finished runs leave one total, not one each" {
	start_daemon --exited-bytes 0 --user-programs 2
	cyclestatctl run --repeat 5 -- "$CLIENT" brief 10
	is '[5,50]' dumped '.entries[] | [.processes, .stats[].count]'
}

@test "--repeat keeps the runs apart, and stops at a failure" {
	cyclestatctl run --repeat 3 -o out.json -- "$CLIENT" children 2
	is '[[1,6],[2,6],[3,6]]' jq -c '[.entries[] | [.run, .stats[].count]]' out.json
	run -4 cyclestatctl run --repeat 3 -- sh -c 'echo >>ran; exit 4'
	[[ $output == *"stopped after run 1 of 3"* ]]
	is 1 grep -c '' ran
}

@test "a run that crashes marks the snapshot, even if it recorded nothing" {
	run -134 cyclestatctl run --repeat 10 -o out.json -- \
		sh -c '[ ! -e ran ] || kill -ABRT $$; touch ran; "$CLIENT" brief 5'
	is '{"run":2,"exit_status":null,"signal":6}' jq -c .failure out.json
	cyclestatctl dump --file out.json | grep -Fx 'Incomplete: run 2 was ended by signal 6.'
}

@test "--repeat gives every run the same input, from a file or a pipe" {
	seq 100000 >input
	cyclestatctl run --repeat 3 -- cat <input >thrice
	cat input input input | cmp - thrice
	seq 100000 | cyclestatctl run --repeat 3 -- cat | cmp - thrice
	is '1 1 1' xargs < <(seq inf | cyclestatctl run --repeat 3 -- head -1)
	# Later runs may read further than the first.
	seq 100000 | cyclestatctl run --repeat 2 -- sh -c '[ -e ran ] && exec cat; touch ran; head -c 9000 >/dev/null' |
		cmp - input
}

@test "--repeat neither waits for input that the command does not read, nor takes it" {
	mkfifo silent
	timeout 60 cyclestatctl run --repeat 2 -- true <>silent
	is kept sh -c 'echo kept | { cyclestatctl run --repeat 2 -- sleep 0.05; cat; }'
}

@test "a child that clears its environment is counted" {
	local script='"$CLIENT" brief 3; env -i LD_LIBRARY_PATH="$LD_LIBRARY_PATH" "$CLIENT" brief 4'
	as_nobody cyclestatctl run -o private.json -- sh -c "$script"
	is 7 samples_in private.json
	start_daemon
	cyclestatctl run -o shared.json -- sh -c "$script"
	is 7 samples_in shared.json
}

@test "--by process shows each process" {
	cyclestatctl run --by process -o out.json -- "$CLIENT" children 3
	is 3 jq '[.entries[].pid] | unique | length' out.json
}

@test "a signal reaches the command, and the report still comes" {
	start_daemon
	spawn cyclestatctl run -o out.json -- "$CLIENT" wide_and_waits 1
	local pid=$! status=0
	eventually test -e recorded
	kill -TERM "$pid"
	wait "$pid" || status=$?
	((status == 143))
	is 100 samples_in out.json
}

@test "--clock is used, or else run fails and saves nothing" {
	cyclestatctl run --clock ticks -o out.json -- "$CLIENT" timed
	is '"ticks"' jq '.entries[].stats[].clock' out.json
	start_daemon --counter-group 3001
	run -125 as_nobody cyclestatctl run --clock cputicks -o none.json -- "$CLIENT" timed
	[[ $output == *"cputicks is not available"*group* && ! -e none.json ]]
}

@test "--clock fails too if only the command is refused that clock" {
	require_root
	start_daemon --counter-group 3001
	run -125 cyclestatctl run --clock cputicks -o none.json -- \
		sh -c 'touch ran && exec "$@"' sh "${AS_NOBODY[@]}" "$CLIENT" timed
	[[ $output == *"cputicks is not available"*group* && -e ran && ! -e none.json ]]
}

@test "mistakes are named before anything runs" {
	run -127 cyclestatctl run -- ./no-such-command
	[[ $output == *"cannot run ./no-such-command"* ]]
	run -126 cyclestatctl run -- /dev/null
	run -125 cyclestatctl run -o missing/out.json -- touch ran
	run -2 cyclestatctl run --repeat 0 -- touch ran
	run -2 cyclestatctl run --clock sundial -- touch ran
	run -2 cyclestatctl run
	[[ ! -e ran ]]
}

@test "a command that records nothing is told why that may be" {
	run -0 cyclestatctl run true
	[[ $output == *"linked with -lcyclestat"* ]]
}
