load guest

# bats test_tags=armv7-again
@test "the unit tests pass as 32-bit programs" {
	local suites suite failed=
	suites=$(guest 'ls /opt/unit/*')
	for suite in $suites; do
		guest "cd /tmp && $suite" | sed '/^ok /d; /^1\.\./d; /^# TEST_SEED/d' || failed+=" $suite"
	done
	[ -z "$failed" ]
}

# bats test_tags=armv7-once,i386
@test "a reader never sees half of a 64-bit value" {
	guest torn_values
}
