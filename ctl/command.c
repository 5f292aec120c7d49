#include "ctl/command.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/abi/names.h"

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127
#define EXIT_SIGNAL_BASE 128

static const int passed_on[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2 };

static volatile sig_atomic_t command_pid, interruption;

static void pass_on(int number, siginfo_t *info, void *context)
{
	int saved_errno = errno;

	(void)context;
	if (number != SIGUSR1 && number != SIGUSR2)
		interruption = number;
	/* The terminal's keys have reached the command already. */
	if (command_pid > 0 && (info->si_code != SI_KERNEL || number == SIGHUP))
		kill(command_pid, number);
	errno = saved_errno;
}

/* A signal that was ignored, as under nohup, stays so. */
static void set_handlers(const struct sigaction *action)
{
	for (size_t i = 0; i < ARRAY_SIZE(passed_on); i++) {
		struct sigaction old;

		if (sigaction(passed_on[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
			sigaction(passed_on[i], action, NULL);
	}
}

static _Noreturn void become(char *const argv[], void (*prepare)(void), const sigset_t *mask,
			     int report)
{
	set_handlers(&(struct sigaction){ .sa_handler = SIG_DFL });
	sigprocmask(SIG_SETMASK, mask, NULL);
	if (prepare)
		prepare();
	execvp(argv[0], argv);

	int error = errno;

	_exit(write(report, &error, sizeof(error)) < 0 ? EXIT_CANNOT_RUN : EXIT_NOT_FOUND);
}

pid_t command_start(char *const argv[], void (*prepare)(void))
{
	sigset_t all, mask;
	int report[2];

	if (pipe2(report, O_CLOEXEC) < 0) {
		warn("cannot run %s", argv[0]);
		return -EXIT_CANNOT_RUN;
	}
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &mask);
	signal(SIGCHLD, SIG_DFL);
	set_handlers(&(struct sigaction){ .sa_sigaction = pass_on,
					  .sa_flags = SA_SIGINFO | SA_RESTART });

	pid_t pid = fork();
	int error = pid < 0 ? errno : 0;

	if (!pid)
		become(argv, prepare, &mask, report[1]);
	command_pid = pid;
	sigprocmask(SIG_SETMASK, &mask, NULL);
	close(report[1]);
	if (pid > 0 && read(report[0], &error, sizeof(error)) > 0)
		command_wait(pid);
	close(report[0]);
	if (!error)
		return pid;
	warnx("cannot run %s: %s", argv[0], strerror(error));
	return error == ENOENT ? -EXIT_NOT_FOUND : -EXIT_CANNOT_RUN;
}

int command_wait(pid_t pid)
{
	siginfo_t info;
	int status = 0;

	/* It is reaped only once no signal can be sent to its PID any more. */
	while (waitid(P_PID, (id_t)pid, &info, WEXITED | WNOWAIT) < 0 && errno == EINTR)
		;
	command_pid = 0;
	waitpid(pid, &status, 0);
	return status;
}

int command_interruption(void)
{
	return interruption;
}

struct failure command_failure(int wait_status, uint32_t run)
{
	if (WIFSIGNALED(wait_status))
		return (struct failure){ .run = run, .signal = (uint32_t)WTERMSIG(wait_status) };
	return (struct failure){ .run = run, .exit_status = (uint32_t)WEXITSTATUS(wait_status) };
}

int command_exit_status(int wait_status)
{
	if (!WIFSIGNALED(wait_status))
		return WEXITSTATUS(wait_status);

	int number = WTERMSIG(wait_status);

	if (number == SIGINT) {
		/* A shell leaves its loop only if its child really died of the signal. */
		fflush(NULL);
		signal(SIGINT, SIG_DFL);
		raise(SIGINT);
	} else if (number != SIGPIPE) {
		warnx("the command was ended by signal %d (%s)", number, strsignal(number));
	}
	return EXIT_SIGNAL_BASE + number;
}
