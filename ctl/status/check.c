#include "ctl/status/check.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "ctl/check/row.h"
#include "ctl/command.h"
#include "ctl/sibling.h"

/* A reader that is wrong about the hardware may be killed for it, which is a finding too. */
static bool check_clock(char *program, enum clock_id clock)
{
	fflush(stdout);

	pid_t pid = command_start((char *[]){ program, (char *)clock_names[clock], NULL }, NULL);

	if (pid < 0)
		return false;

	int status = command_wait(pid);

	if (command_interruption())
		exit(command_exit_status(status));
	if (WIFSIGNALED(status))
		printf("%-8s  FAILED: the test was ended by a signal: %s\n", clock_names[clock],
		       strsignal(WTERMSIG(status)));
	return status == 0;
}

bool check_clocks(const struct message_features *features)
{
	char program[PATH_MAX];
	bool passed = true;

	find_sibling("cyclestat-check", program);
	printf(CHECK_ROW, CHECK_HEADINGS);
	for (enum clock_id clock = CLK_CYCLES; clock < CLK_COUNT; clock++)
		if (features->clocks[clock].support.usable)
			passed &= check_clock(program, clock);
	puts(passed ? "\nEvery available clock passed."
		    : "\nThe check FAILED. Please put this whole page in a bug report.");
	return passed;
}
