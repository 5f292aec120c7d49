# What every end-to-end test shares:
#
#	load ../harness
#	@test "it dumps" { start_daemon; spawn "$PROGRAMS/busy"; eventually cyclestatctl dump "$!"; }
#	make check TESTS=tests/e2e/it.bats    # or: BUILD_DIR=build/host bats tests/e2e/it.bats
#
# Each test starts in an empty directory, with a CYCLESTAT_DIR of its own. cyclestatd and
# cyclestatctl are on the PATH, the rest in $PROGRAMS (tests/programs) and $EXAMPLES, and the
# library in $LIBRARIES. All are real executables, not libtool's scripts, that any user can run.
# A file that defines its own teardown calls `cleanup` from it.

bats_require_minimum_version 1.5.0

SOURCE_DIR=$(realpath "${BASH_SOURCE[0]%/*}/..")
BUILD_DIR=$(realpath "${BUILD_DIR:-$SOURCE_DIR/build/host}")
STAGE=$BATS_RUN_TMPDIR/stage
PROGRAMS=$STAGE/programs
EXAMPLES=$STAGE/examples
LIBRARIES=$STAGE/lib
NOBODY=65534
export SOURCE_DIR BUILD_DIR PROGRAMS EXAMPLES LIBRARIES

# stage DESTINATION DIRECTORY...: copies what was linked there. libtool keeps the real file of a
# wrapped program in .libs, which therefore goes last.
stage() {
	local destination=$1 directory source
	shift
	mkdir -p "$destination"
	for directory; do
		for source in "$BUILD_DIR/$directory"{,/.libs}; do
			[[ -d $source ]] || continue
			find "$source" -maxdepth 1 ! -type d -perm -u+x ! -name '*.la' \
				-exec cp -Pf -t "$destination" {} +
		done
	done
}

# Other users may be unable to enter the build directory.
if [[ ! -d $STAGE ]]; then
	stage "$STAGE/bin" daemon ctl
	stage "$PROGRAMS" tests/programs
	stage "$EXAMPLES" libclient/examples
	stage "$LIBRARIES" libclient patcher
	chmod -R a+rX "$BATS_RUN_TMPDIR"
fi

unset "${!CYCLESTAT@}" NOTIFY_SOCKET
export PATH=$STAGE/bin:$PATH LD_LIBRARY_PATH=$LIBRARIES
umask 022
if [[ -d ${BATS_TEST_TMPDIR:-} ]]; then
	chmod a+rx "${BATS_TEST_TMPDIR%/*}" "$BATS_TEST_TMPDIR"
	export CYCLESTAT_DIR=$BATS_TEST_TMPDIR/run
	DAEMON_LOG=$BATS_TEST_TMPDIR/daemon.log
	mkdir -m 1777 "$BATS_TEST_TMPDIR/work"
	cd "$BATS_TEST_TMPDIR/work" || exit
fi

# A prefix, not a function, so that $! is the program: spawn "${AS_NOBODY[@]}" COMMAND.
# It is empty for a caller who has no privilege to begin with.
AS_NOBODY=()
if ((EUID == 0)); then
	AS_NOBODY=(setpriv --reuid "$NOBODY" --regid "$NOBODY" --clear-groups)
fi

as_nobody() {
	"${AS_NOBODY[@]}" "$@"
}

# as_user UID COMMAND...: for root alone.
as_user() {
	setpriv --reuid "$1" --regid "$1" --clear-groups "${@:2}"
}

require_root() {
	((EUID == 0)) || skip "needs root"
}

# The one kind of skip that CI accepts: skip_for_hardware "a PMU".
skip_for_hardware() {
	skip "no hardware: $1"
}

# eventually COMMAND...: retries until it succeeds, for at most $PATIENCE seconds.
# The pauses grow, so that a long wait leaves the CPU to what it waits for.
eventually() {
	local deadline=$((SECONDS + ${PATIENCE:-30})) pause_ms=20 pause
	until "$@"; do
		if ((SECONDS >= deadline)); then
			echo "never succeeded: $*" >&2
			return 1
		fi
		printf -v pause 0.%03d "$pause_ms"
		sleep "$pause"
		((pause_ms >= 250)) || pause_ms=$((pause_ms * 9 / 8))
	done
}

# spawn COMMAND...: runs it in the background, as $!, until the test ends at the latest.
spawn() {
	"$@" <&0 3>&- &
}

# Has cleanup end a process that is not this shell's child.
track() {
	TRACKED_PIDS+=("$@")
}

# A zombie has ended too.
has_ended() {
	! grep -qs '^State:.[^Z]' "/proc/$1/status"
}

daemon_listens() {
	[[ -S $CYCLESTAT_DIR/ipc/socket && ! $CYCLESTAT_DIR/ipc/socket -ef $STALE_SOCKET ]]
}

daemon_has_settled() {
	daemon_listens || has_ended "$DAEMON_PID"
}

# launch_daemon COMMAND...: sets DAEMON_PID, and returns once the daemon listens.
launch_daemon() {
	# A killed daemon leaves its socket. The link tells that one from its successor's.
	STALE_SOCKET=$BATS_TEST_TMPDIR/stale-socket
	if [[ -S $CYCLESTAT_DIR/ipc/socket ]]; then
		ln -f "$CYCLESTAT_DIR/ipc/socket" "$STALE_SOCKET"
	fi
	spawn "$@" >>"$DAEMON_LOG" 2>&1
	DAEMON_PID=$!
	eventually daemon_has_settled
	daemon_listens
}

start_daemon() {
	launch_daemon cyclestatd "$@"
}

start_daemon_as_nobody() {
	mkdir -p "$CYCLESTAT_DIR"
	((EUID != 0)) || chown "$NOBODY:$NOBODY" "$CYCLESTAT_DIR"
	launch_daemon "${AS_NOBODY[@]}" cyclestatd "$@"
}

# Fails unless the daemon exits cleanly, which is how a sanitizer's report fails a test.
stop_daemon() {
	local pid=$DAEMON_PID
	DAEMON_PID=
	kill -CONT "$pid" && kill -TERM "$pid"
	eventually has_ended "$pid" && wait "$pid"
}

kill_daemon() {
	kill -KILL "$DAEMON_PID"
	wait "$DAEMON_PID" 2>/dev/null || true
	DAEMON_PID=
}

cleanup() {
	local status=0 pid
	[[ -z ${DAEMON_PID:-} ]] || stop_daemon || status=$?
	for pid in $(jobs -pr) $(jobs -ps) "${TRACKED_PIDS[@]}"; do
		kill -KILL "$pid" 2>/dev/null || true
		wait "$pid" 2>/dev/null || true
	done
	# bats shows this only when the test fails.
	[[ ! -s $DAEMON_LOG ]] || sed 's/^/cyclestatd: /' "$DAEMON_LOG"
	return "$status"
}

teardown() {
	cleanup
}
