# Machines with no PMU, and architectures that the library knows nothing about.
load profile

# bats test_tags=x86
@test "with no PMU, the default is cputicks" {
	record known_work 5*nap=work:1,sleep:20
	expect_stat nap '.clock == "cputicks" and .count == 5 and (ns | near(5 | ms; 250000))'
}

# bats test_tags=i386
@test "on any other architecture, ticks are the kernel's nanoseconds" {
	record CYCLESTAT_CLOCK=ticks known_work 5*nap=work:1,sleep:20
	expect_stat nap '.clock == "ticks" and .hz == 1e9 and .count == 5 and
		(.p50 | near(21 | ms; 500000))'
}
