# How attach finds, starts and leaves a process.
load ../harness
load attach

setup() {
	require_root
	require_probes
}

# start_paced COMMAND...: leaves probed waiting, as $TARGET. `resume` lets it go on.
start_paced() {
	mkfifo pace
	exec {PACE}<>pace
	spawn "$@" paced <pace >said
	TARGET=$!
	eventually grep -q ready said
}

resume() {
	echo >&"$PACE"
	eventually grep -q 'done' said
}

# start_attach ARGUMENT...: returns once the probes are in, with the tool as $TOOL.
start_attach() {
	spawn cyclestatctl attach -p "$TARGET" "$@" >report 2>messages
	TOOL=$!
	eventually grep -q 'Ctrl-C stops' messages
}

stop_attach() {
	kill -INT "$TOOL"
	wait "$TOOL"
}

# has_probes COUNT: whether the target's code differs from its file in so many words.
has_probes() {
	local range offset start
	read -r range _ offset _ < <(grep -m1 ' r-xp .*/probed$' "/proc/$TARGET/maps")
	start=$((0x${range%-*}))
	dd if="/proc/$TARGET/mem" iflag=skip_bytes skip="$start" bs=1M count=1 status=none of=code
	[[ -s code ]] && cmp -l -n $((0x${range#*-} - start)) -i "0:$((0x$offset))" code "$PROGRAMS/probed" |
		awk -v wanted="$1" '!seen[int(($1 - 1) / 4)]++ { words++ } END { exit words != wanted }'
}

is_unprobed() {
	has_probes 0
}

@test "another user's running process is timed until Ctrl-C, new threads too" {
	start_paced "${AS_NOBODY[@]}" "$PROGRAMS/probed" threads 2
	start_attach --format json tick
	resume
	stop_attach
	mv report out.json
	holds tick '.count == 8000 and .dropped == {}'
	jq -e ".entries[0] | .pid == $TARGET and .uid == $NOBODY and .name == \"probed\" and
		.state == \"running\"" out.json
	is_unprobed
}

@test "the report comes when the process exits, and dump and diff read it" {
	start_paced "$PROGRAMS/probed" work 20
	start_attach -o out.json work
	resume
	echo >&"$PACE"
	wait "$TOOL"
	grep -E '^work +20 ' report
	cyclestatctl dump --file out.json | grep -E '^work +20 '
	cyclestatctl diff out.json out.json
}

@test "--duration ends it, and the process runs on" {
	start_paced "$PROGRAMS/probed" tick 1
	cyclestatctl attach -p "$TARGET" --duration 30ms -o out.json tick
	jq -e '.entries[0] | .state == "running" and .wall_ns >= 30e6' out.json
	is_unprobed
	resume
}

@test "calls that are cut off at either end are drops" {
	start_paced "$PROGRAMS/probed" tick 1
	start_attach -o out.json pause_for_line
	resume
	stop_attach
	holds pause_for_line '.count == 0 and .dropped == {unmatched: 2}'
}

@test "kill -9 leaves no probe behind" {
	start_paced "$PROGRAMS/probed" tick 1000
	start_attach tick work 'tail_*'
	run ! is_unprobed
	kill -KILL "$TOOL"
	eventually is_unprobed
	resume
}

@test "a command outlives a tool that is killed" {
	mkfifo pace
	exec {PACE}<>pace
	spawn cyclestatctl attach --uprobes tick -- "$PROGRAMS/probed" tick 1000 paced <pace >said
	TOOL=$!
	eventually grep -q ready said
	TARGET=$(pgrep -P "$TOOL")
	track "$TARGET"
	kill -KILL "$TOOL"
	eventually is_unprobed
	resume
}

@test "two tools can time one function, and another process of that file is left alone" {
	spawn "$PROGRAMS/probed" tick 1000000000000
	local bystander=$!
	eventually test "/proc/$!/exe" -ef "$PROGRAMS/probed"
	start_paced "$PROGRAMS/probed" tick 500
	start_attach -o out.json tick
	cyclestatctl attach -p "$TARGET" --duration 10ms tick
	TARGET=$bystander is_unprobed
	resume
	stop_attach
	holds tick '.count == 500'
}

@test "a file that was replaced is probed as it was loaded" {
	cp "$PROGRAMS/probed" old
	start_paced ./old tick 100
	cp "$PROGRAMS/thrower" new
	mv new old
	start_attach -o out.json old:tick
	resume
	stop_attach
	holds tick '.count == 100 and .dropped == {}'
}

@test "a process in a container is timed, with files that exist only there" {
	mkdir inside
	# shellcheck disable=SC2016 # The inner shell expands it.
	start_paced unshare --mount --pid --kill-child sh -c \
		'mount -t tmpfs none inside && cp "$0" inside/app && exec inside/app "$@"' \
		"$PROGRAMS/probed" tick 100
	TARGET=$(pgrep -P "$TARGET")
	start_attach -o out.json "$PWD/inside/app:tick"
	resume
	stop_attach
	holds tick '.count == 100 and .slowest.tid == 1'
	jq -e '.entries[0].ns_pid == 1' out.json
}

@test "code that the process has changed in memory is refused" {
	start_paced "$PROGRAMS/probed" tick 1
	local base address
	base=$(awk -F- '/probed$/ { print $1; exit }' "/proc/$TARGET/maps")
	address=$(nm "$PROGRAMS/probed" | awk '$3 == "work" { print $1 }')
	printf 1234 | dd of="/proc/$TARGET/mem" bs=1 seek=$((0x$base + 0x$address)) conv=notrunc
	run -1 cyclestatctl attach -p "$TARGET" --duration 10ms work
	[[ $output == *"differs from the file"* ]]
}

@test "a running daemon shows the stats under the process, and keeps them" {
	start_daemon
	start_paced "$PROGRAMS/probed" tick 300
	start_attach tick
	resume
	eventually grep -qsE '^tick +300 ' "$CYCLESTAT_DIR/$TARGET.txt"
	cyclestatctl dump "$TARGET" | grep -E '^tick +300 '
	stop_attach
	cyclestatctl dump probed | grep -E '^tick +300 '
	cyclestatctl dump probed | grep '^probed: .*, running'
	echo >&"$PACE"
	eventually sh -c 'cyclestatctl dump probed | grep "^probed: .*, exited"'
}

@test "a process's children are timed with it" {
	# shellcheck disable=SC2016 # The inner shell expands it.
	start_paced sh -c '"$0" "$@"; true' "$PROGRAMS/probed" tick 100
	track "$(pgrep -P "$TARGET")"
	start_attach -o out.json "$PROGRAMS/probed:tick"
	resume
	stop_attach
	holds tick '.count == 100'
}

# As those of nginx or PostgreSQL do.
@test "a master's workers are timed, which do not exec and run as another user" {
	cat >app.c <<-EOF
		#include <stdio.h>
		#include <sys/wait.h>
		#include <unistd.h>
		void serve(void) {}
		void say(const char *word) { puts(word); fflush(stdout); getchar(); }
		int main(void) {
			int gate[2], byte;
			if (pipe(gate)) return 1;
			for (int worker = 0; worker < 3; worker++) {
				if (fork()) continue;
				if (close(gate[1]) || setuid($NOBODY) || read(gate[0], &byte, 1)) return 1;
				for (int i = 0; i < 50; i++) serve();
				return 0;
			}
			say("ready");
			close(gate[1]);
			while (wait(NULL) > 0) continue;
			say("done");
		}
	EOF
	gcc app.c -o app
	start_paced ./app
	start_attach -o out.json serve
	resume
	stop_attach
	holds serve '.count == 150 and .dropped == {}'
}

@test "a child that is forked later joins" {
	mkfifo pace
	exec {PACE}<>pace
	# shellcheck disable=SC2016 # The inner shell expands it.
	spawn sh -c 'echo started; read -r _; "$0" idle 100 paced; true' "$PROGRAMS/probed" <pace >said
	TARGET=$!
	eventually grep -q started said
	start_attach -o out.json "$PROGRAMS/probed:idle"
	echo >&"$PACE"
	eventually grep -q ready said
	TARGET=$(pgrep -P "$TARGET")
	track "$TARGET"
	eventually has_probes 2
	resume
	stop_attach
	holds idle '.count == 100'
}

@test "Redis's getCommand is counted alike, with or without pingCommand" {
	ln -s "$(command -v redis-check-rdb)" redis-server
	spawn ./redis-server --port 0 --unixsocket socket --save '' >log
	TARGET=$!
	eventually redis_answers
	for other in getCommand pingCommand; do
		start_attach -o out.json --budget none getCommand "$other"
		redis-benchmark -s socket -q -n 200 -c 1 -t get >/dev/null
		stop_attach
		holds getCommand '.count == 200 and .dropped == {}'
	done
}

@test "several processes of one program are timed together" {
	mkdir other && cd other
	start_paced "$PROGRAMS/probed" work 2
	local other=$TARGET other_pace=$PACE
	cd ..
	start_paced "$PROGRAMS/probed" tick 100
	start_attach -p "$other" -o out.json tick work
	resume
	(cd other && PACE=$other_pace resume)
	stop_attach
	holds tick '.count == 100'
	holds work '.count == 2'
	spawn sleep 100
	eventually test "/proc/$!/exe" -ef "$(command -v sleep)"
	run -1 cyclestatctl attach -p "$TARGET,$!" tick
	[[ $output == *"as the first process does"* ]]
}

@test "a process whose main thread has ended is timed" {
	echo '#include <pthread.h>
		#include <stdio.h>
		void say(const char *word) { puts(word); fflush(stdout); }
		void *rest(void *unused) { say("ready"); getchar(); say("done"); getchar(); return unused; }
		int main(void) { pthread_create(&(pthread_t){ 0 }, 0, rest, 0); pthread_exit(0); }' >app.c
	gcc app.c -o app
	start_paced ./app
	eventually grep -q '^State:.Z' "/proc/$TARGET/status"
	start_attach -o out.json say
	resume
	stop_attach
	holds say '.count == 1'
}

@test "a command keeps its output, its status and its signals" {
	run -7 --separate-stderr cyclestatctl attach malloc -- sh -c 'echo out; exit 7'
	[ "$output" = out ]
	[[ ${stderr:-} == *malloc* ]]
	cyclestatctl attach malloc -- grep -E '^(Sig[BI]|TracerPid)' /proc/self/status >probed
	grep -E '^(Sig[BI]|TracerPid)' /proc/self/status | diff - probed
	run -127 cyclestatctl attach malloc -- ./absent
}

@test "a command does not run if its functions cannot be timed" {
	run -1 cyclestatctl attach no_such_function -- touch ran
	[ ! -e ran ]
}

@test "a path reaches a program behind a wrapper" {
	cyclestatctl attach --uprobes -o out.json "$PROGRAMS/probed:tick" -- env A=1 "$PROGRAMS/probed" tick 9
	holds tick '.count == 9'
}

@test "calls from a library's constructor, and in static and non-PIE programs, are counted" {
	echo 'int f(int n) { return n + 1; } __attribute__((constructor)) void c(void) { f(1); }' >f.c
	echo 'int f(int); int main(void) { return f(-1); }' >main.c
	compile -shared -fPIC f.c -o libf.so
	compile main.c "$PWD/libf.so" -o dynamic
	compile -no-pie main.c f.c -o fixed
	compile -static main.c f.c -o static
	for program in dynamic fixed static; do
		cyclestatctl attach --uprobes -o out.json f -- "./$program"
		holds f '.count == 2 and .dropped == {}'
	done
}

@test "a process that is gone, and a user who is not root, get the cause" {
	run -1 cyclestatctl attach -p 2147483647 tick
	[[ $output == *"No such process"* ]]
	run -1 as_nobody cyclestatctl attach --uprobes tick -- "$PROGRAMS/probed" tick 1
	[[ $output == *"needs root"* ]]
}
