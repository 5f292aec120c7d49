# The recipe of docs/containers.md, with namespaces.
load ../harness
load daemon

# A prefix that runs a script as PID 1, with nothing of the daemon's but ipc/.
# shellcheck disable=SC2016 # The inner shell expands them.
CONTAINER=(unshare --pid --net --mount-proc --kill-child sh -c '
	mkdir -p inside && mount -t tmpfs none inside && mkdir inside/ipc &&
	mount --bind -o ro "$CYCLESTAT_DIR/ipc" inside/ipc &&
	mount -t tmpfs none "$CYCLESTAT_DIR" &&
	export CYCLESTAT_DIR=$PWD/inside && eval "$1"' sh)

# Sets INIT.
start_container() {
	spawn "${CONTAINER[@]}" "$1"
	eventually child_of $!
	INIT=$(child_of $!)
}

in_container() {
	nsenter --target "$1" --pid --mount env CYCLESTAT_DIR="$PWD/inside" "${@:2}"
}

setup() {
	require_namespaces
	start_daemon --history-slice 50ms
}

@test "equal PIDs in two containers stay apart, each shown with both its PIDs" {
	start_container "exec $CLIENT steps 10"
	local first=$INIT
	start_container "exec $CLIENT steps 200"
	soon "[[$first,1,10],[$INIT,1,200]]" \
		dumped '[.entries[] | [.pid, .ns_pid, .stats[].count]] | sort_by(.[2])'
	is true dumped 'all(.entries[]; .service != null)'
}

@test "root in a container sees and resets that container alone, by its own PIDs" {
	spawn "$CLIENT" steps 1
	start_container "exec $CLIENT steps 20"
	start_container "exec $CLIENT steps 300"
	soon 321 samples
	# shellcheck disable=SC2034 # dumped reads it.
	local ASK=(in_container "$INIT")
	is '[1,300]' dumped '.entries[] | [.pid, .stats[].count]'
	is 300 samples 1
	is 300 samples --since yesterday
	is 300 samples --since yesterday 1
	in_container "$INIT" cyclestatctl reset
	run -1 in_container "$INIT" "$ROGUE" submits 1
	unset ASK
	is 21 samples
}

@test "a container sees its own exited processes, but not an earlier container's" {
	for count in 10 200 3000; do
		is "$count" "${CONTAINER[@]}" "$CLIENT brief $count; $ROGUE lifetime"
		sleep 0.1 # so that the kernel can use its number again
	done
	is 3210 samples
}

@test "a container's history is its own too, though its namespace's number is used again" {
	for count in 10 200 3000; do
		"${CONTAINER[@]}" "$CLIENT steps $count &
			until cyclestatctl dump -o seen.json daemon_client &&
				jq -e '($SAMPLES) >= $count' seen.json; do sleep 0.1; done
			sleep 0.2; cyclestatctl dump -S yesterday -o seen.json"
		is "$count" samples_in seen.json
		sleep 0.3
	done
	is 3210 samples --since yesterday
}

@test "processes that were gone before the daemon saw them take their siblings' container" {
	start_container "exec sleep 100"
	eventually in_container "$INIT" test -S "$PWD/inside/ipc/socket"
	for count in 2 4; do
		kill -STOP "$DAEMON_PID"
		CYCLESTAT_TIMEOUT_MS=1 in_container "$INIT" "$CLIENT" brief 10
		kill -CONT "$DAEMON_PID"
		spawn in_container "$INIT" "$CLIENT" steps 10
		soon "[$count,true]" dumped '.entries[] | [.processes, .service != null]' --by program
	done
	kill -KILL "$INIT"
}

step_and_count() {
	kill -USR1 "$INIT"
	dumped '.entries[] | [.notes // [], .stats[].count > 10]'
}

@test "a container's program comes back after the daemon restarts" {
	start_container "exec $CLIENT steps 10"
	soon 10 samples
	kill_daemon
	start_daemon
	soon '[[],true]' step_and_count
}

@test "a container's program gets the same clock as one outside" {
	"$CLIENT" timed
	"${CONTAINER[@]}" "$CLIENT timed"
	is '[2,1]' dumped '[.entries[].stats[].clock] | [length, (unique | length)]'
}

@test "run works in a container, with the host's daemon or its own" {
	start_container "exec sleep 100"
	eventually in_container "$INIT" test -S "$PWD/inside/ipc/socket"
	in_container "$INIT" cyclestatctl run -o "$PWD/host.json" -- "$CLIENT" children 5
	in_container "$INIT" env CYCLESTAT_DIR=/none \
		cyclestatctl run -o "$PWD/own.json" -- "$CLIENT" children 6
	is 15 samples_in host.json
	is 18 samples_in own.json
}
