load guest

# bats test_tags=armv7-unit
@test "the unit tests pass as 32-bit programs" {
	local suites suite failed=
	suites=$(guest 'ls /opt/unit/*')
	for suite in $suites; do
		guest "cd /tmp && $suite" | sed '/^ok /d' || failed+=" $suite"
	done
	[ -z "$failed" ]
}
