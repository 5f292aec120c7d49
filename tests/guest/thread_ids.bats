# Finding a thread by the id that its PID namespace gives it.
load profile

# bats test_tags=arm64-once,armv7-once
@test "threads are found after their namespace's ids have wrapped around" {
	guest "CYCLESTAT_NAME=$NAME unshare -pf off_cpu_work falling_tids"
	dump
	expect_stat nap '.count == 8 and .clock != "ticks" and (.sleep_ns | near(160 | ms; 8 | ms))'
}
