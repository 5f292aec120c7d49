# The other tests mean little unless the guests are like a stock Debian.
load guest

# bats test_tags=all
@test "systemd is the first process, and perf is closed to users" {
	[ "$(guest cat /proc/1/comm)" = systemd ]
	[ "$(guest cat /proc/sys/kernel/perf_event_paranoid)" = 3 ]
	[ "$(guest_as alice id -u)" = 1000 ]
}
