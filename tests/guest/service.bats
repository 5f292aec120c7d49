# The daemon as systemd runs it.
# shellcheck disable=SC2016
load profile

broker_pid() {
	guest systemctl show --property MainPID --value cyclestatd
}

collector_pid() {
	guest "grep -vx $(broker_pid) $SERVICE_GROUP/cgroup.procs"
}

# await_successor PID: of the broker.
await_successor() {
	guest_until "! test -e /proc/$1 && systemctl is-active --quiet cyclestatd"
}

# Everything that is known of this test's processes, and of their program.
recorded_totals() {
	dump --by program
	jq --sort-keys '.entries[] | {processes, stats}' "$SNAPSHOT"
	dump
	jq --sort-keys '.entries | sort_by(.id)[] | {id, pid, uid, state, stats}' "$SNAPSHOT"
}

# expect_nothing_lost COMMAND...: which ends the daemon. The program that is left running is
# stopped, so it cannot help by coming back.
expect_nothing_lost() {
	local before broker
	record 'known_work 3*known=work:1; known_work 4*known=work:1'
	begin known_work 5*known=work:1 stop 6*known=work:1 stop
	before=$(recorded_totals)
	broker=$(broker_pid)
	"$@"
	await_successor "$broker"
	diff <(echo "$before") <(recorded_totals)

	proceed
	guest kill -KILL "$PID"
	record known_work 7*known=work:1
	dump --by program
	expect '.processes == 4'
	expect_stat known '.count == 25 and lost == 0'
}

# bats test_tags=arm64-once,armv7-once
@test "a restart loses nothing" {
	expect_nothing_lost guest systemctl restart cyclestatd
}

# bats test_tags=arm64-again
@test "kill -9 of the broker loses nothing" {
	expect_nothing_lost guest kill -KILL "$(broker_pid)"
}

# bats test_tags=arm64-again
@test "kill -9 of the collector loses nothing" {
	expect_nothing_lost guest kill -KILL "$(collector_pid)"
}

# bats test_tags=arm64-once
@test "a program that ends while the daemon is down is counted" {
	local broker collector
	begin known_work 5*known=work:1 stop 6*known=work:1 stop
	broker=$(broker_pid) collector=$(collector_pid)
	guest kill -STOP "$broker" "$collector"
	proceed
	guest kill -KILL "$PID"
	# An idle guest's time races, so the watchdog may have ended these two already.
	guest "kill -KILL $collector $broker || true"
	await_successor "$broker"
	dump
	expect '.state == "exited" and stat("known").count == 11'
}

# bats test_tags=arm64-once,armv7-once
@test "the broker holds five capabilities, the collector none, and neither is root" {
	local broker collector read_search=2 sys_ptrace=19 sys_admin=21 perfmon=38 bpf=39 five
	five=$(printf %016x $((1 << read_search | 1 << sys_ptrace | 1 << sys_admin | 1 << perfmon | 1 << bpf)))
	broker=$(guest cat "/proc/$(broker_pid)/status")
	collector=$(guest cat "/proc/$(collector_pid)/status")
	[ "$(grep -cE "^Cap(Prm|Eff|Bnd):.$five$" <<<"$broker")" = 3 ]
	[ "$(grep -cE '^Cap(Prm|Eff|Inh|Amb):.0+$' <<<"$collector")" = 4 ]
	[ "$(grep -cP '^(Uid:(\t[1-9]\d*){4}|NoNewPrivs:\t1|Seccomp:\t2)$' <<<"$broker"$'\n'"$collector")" = 6 ]
}

# bats test_tags=arm64-once,armv7-once,compat
@test "a service under SystemCallFilter=@system-service gets cycles" {
	guest "cat >/run/systemd/system/hardened.service <<-END
		[Service]
		Type=oneshot
		Environment=CYCLESTAT_NAME=$NAME CYCLESTAT_CLOCK=cycles CYCLESTAT_EVENTS=page-faults
		ExecStart=/opt/native/known_work 5*nap=work:1,sleep:20 thread 5*nap=work:1,sleep:20
		DynamicUser=yes
		MemoryDenyWriteExecute=yes
		PrivateNetwork=yes
		PrivateUsers=yes
		ProtectProc=invisible
		RestrictAddressFamilies=AF_UNIX
		SystemCallFilter=@system-service
		SystemCallFilter=~@privileged @resources
	END
	systemctl start hardened"
	dump
	expect '.service | startswith("hardened")'
	expect_stat nap '.clock == "cycles" and .count == 10 and (.sleep_ns | near(200 | ms; 4 | ms))'
}

# bats test_tags=arm64-again
@test "the Prometheus endpoint starts, makes its token, and answers only to that" {
	local token=/var/lib/cyclestat-serve/token url=http://127.0.0.1:9925/metrics
	record known_work 5*known=work:1
	change 'systemctl start cyclestat-serve' 'systemctl stop cyclestat-serve'
	guest "wget -qO- --header \"Authorization: Bearer \$(cat $token)\" $url" |
		grep -E "_count\{.*\"$NAME\".*\"known\".*\} 5$"
	run ! guest wget -qO- $url
	[[ $output == *401* ]]
	run ! guest_as alice cat $token
	[[ $output == *"Permission denied"* ]]
}
