# What the guest tests share. They run on this machine, and send commands to a guest that run.sh
# has booted; the tags of a test say in which guests it runs.
#
#	load guest
#	# bats test_tags=arm64
#	@test "it reports" { guest 'cyclestatctl dump --format json' | jq -e .entries; }
#
# The programs in mk/tests/guests.am are on the guest's PATH, and in /opt/arm64 and /opt/armhf.
# shellcheck disable=SC2016 # The guest expands what is quoted.

bats_require_minimum_version 1.5.0
set -o pipefail

# guest SCRIPT: runs it as root, and passes on its output, errors and exit status.
guest() {
	"$BATS_TEST_DIRNAME/vm.sh" exec "$GUEST_DIR" "$*"
}

# guest_as USER SCRIPT
guest_as() {
	local script=${*:2}
	guest "su $1 -c ${script@Q}"
}

# guest_spawn USER COMMAND: leaves it running until the test ends, and prints its PID.
guest_spawn() {
	local command="set -f; exec env ${*:2}"
	guest "su $1 -c ${command@Q} & echo \$! | tee -a /run/spawned"
}

# guest_until SCRIPT: retries until it succeeds, for ten seconds of the guest's time.
guest_until() {
	guest "for i in \$(seq 100); do { $*; } && exit; sleep 0.1; done; exit 1"
}

# A file that defines its own teardown calls this from it.
cleanup() {
	guest '[ ! -e /run/spawned ] || { kill -9 $(cat /run/spawned) 2>/dev/null; rm /run/spawned; }'
	[[ -n ${BATS_TEST_COMPLETED:-} ]] || guest journalctl --quiet --lines 10 --output cat \
		_TRANSPORT=kernel _TRANSPORT=stdout _TRANSPORT=journal
}

teardown() {
	cleanup
}
