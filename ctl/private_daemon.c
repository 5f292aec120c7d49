#include "ctl/private_daemon.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ctl/sibling.h"

/* In a session of its own, it outlasts ^C for long enough to give the figures. */
static int spawn(struct private_daemon *daemon, const char *path, int input_fd)
{
	char *argv[] = { "cyclestatd",	"--private",	   "--config=/dev/null",
			 "--directory", daemon->directory, NULL };
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;

	posix_spawn_file_actions_init(&files);
	posix_spawn_file_actions_adddup2(&files, input_fd, STDIN_FILENO);
	posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);

	int error = posix_spawn(&daemon->pid, path, &files, &attributes, argv, environ);

	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&files);
	return error;
}

static bool give_up(struct private_daemon *daemon, int error)
{
	char path[PATH_MAX];

	find_sibling("cyclestatd", path);
	warnx("no cyclestatd is running, and %s could not be started%s%s", path, error ? ": " : "",
	      error ? strerror(error) : "");
	private_daemon_stop(daemon);
	rmdir(daemon->directory);
	return false;
}

bool private_daemon_start(struct private_daemon *daemon)
{
	char path[PATH_MAX];
	int sockets[2];

	find_sibling("cyclestatd", path);
	/* Not $TMPDIR: a socket's path must be short, and the command may change user. */
	*daemon = (struct private_daemon){ .directory = "/tmp/cyclestat-XXXXXX" };
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) < 0 ||
	    !mkdtemp(daemon->directory) || chmod(daemon->directory, 0711) < 0) {
		warn("cannot make a directory in /tmp for a private cyclestatd");
		return false;
	}

	int error = spawn(daemon, path, sockets[1]);

	close(sockets[1]);
	daemon->socket_fd = sockets[0];
	return !error || give_up(daemon, error);
}

bool private_daemon_await(struct private_daemon *daemon)
{
	char ready;

	if (!daemon->is_ready && daemon->pid > 0)
		daemon->is_ready = TEMP_FAILURE_RETRY(read(daemon->socket_fd, &ready, 1)) == 1 ||
				   give_up(daemon, 0);
	return daemon->is_ready;
}

void private_daemon_dismiss(struct private_daemon *daemon)
{
	if (private_daemon_await(daemon))
		shutdown(daemon->socket_fd, SHUT_RDWR);
}

void private_daemon_stop(struct private_daemon *daemon)
{
	if (daemon->pid <= 0)
		return;
	close(daemon->socket_fd);
	while (waitpid(daemon->pid, NULL, 0) < 0 && errno == EINTR)
		;
	daemon->pid = 0;
}
