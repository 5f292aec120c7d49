/*
 * daemon_keeper COMMAND...: does for the daemon what its units have systemd do, where systemd is
 * not at hand. It holds the socket and the fd store, and starts the command whenever all of it
 * has ended. The file "stored" says how many descriptors the store had at the last start.
 */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "common/abi/message.h"
#include "tests/programs/scenario.h"

#define FIRST_FD 3
#define STORE_MAX 400

static struct stored {
	char name[32];
	int fd;
} store[STORE_MAX];
static size_t store_count;
static volatile sig_atomic_t stopping;

static void keep(const char *name, int fd)
{
	REQUIRE(store_count < STORE_MAX);
	snprintf(store[store_count].name, sizeof(store->name), "%s", name);
	/* Out of the way of where the command will have them. */
	store[store_count++].fd = fcntl(fd, F_DUPFD_CLOEXEC, FIRST_FD + STORE_MAX);
}

static void forget(const char *name)
{
	for (size_t i = store_count; i--;) {
		if (!strcmp(store[i].name, name)) {
			close(store[i].fd);
			store[i] = store[--store_count];
		}
	}
}

static int bind_to(int type, const char *name)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd = socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	snprintf(address.sun_path, sizeof(address.sun_path), "%s/%s", runtime_dir(), name);
	REQUIRE(bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0);
	REQUIRE(chmod(address.sun_path, 0666) == 0);
	return fd;
}

static void take_notices(int notices)
{
	struct attachments attachments;
	char text[256];

	for (ssize_t size;
	     (size = message_receive(notices, text, sizeof(text) - 1, &attachments)) > 0;) {
		text[size] = '\0';

		const char *name = strstr(text, "FDNAME=");

		if (name && strstr(text, "FDSTORE=1") && attachments.fd_count)
			keep(strchr(name, '=') + 1, attachments.fds[0]);
		else if (name && strstr(text, "FDSTOREREMOVE=1"))
			forget(strchr(name, '=') + 1);
		attachments_close(&attachments);
	}
}

static pid_t start(char **command)
{
	static char text[STORE_MAX * sizeof(store->name)];
	FILE *stored = fopen("stored", "we");

	REQUIRE(stored && fprintf(stored, "%zu\n", store_count) > 0 && fclose(stored) == 0);

	pid_t pid = fork();
	char *end = text;

	if (pid)
		return pid;
	for (size_t i = 0; i < store_count; i++) {
		dup2(store[i].fd, FIRST_FD + (int)i);
		end += sprintf(end, "%s%s", i ? ":" : "", store[i].name);
	}
	setenv("LISTEN_FDNAMES", text, true);
	sprintf(text, "%zu", store_count);
	setenv("LISTEN_FDS", text, true);
	sprintf(text, "%d", getpid());
	setenv("LISTEN_PID", text, true);
	snprintf(text, sizeof(text), "%s/../notices", runtime_dir());
	setenv("NOTIFY_SOCKET", text, true);
	execvp(command[0], command);
	err(1, "%s", command[0]);
}

static void stop(int number)
{
	stopping = number;
}

/* Gives whether the command, and all that it forked, either exited 0 or 1 or was killed. */
static bool supervise(pid_t pid, int notices)
{
	bool sound = true;
	int status = 0;

	for (pid_t ended = 0; ended >= 0; ended = waitpid(-1, &status, WNOHANG)) {
		if (ended)
			sound &= WIFEXITED(status) ? WEXITSTATUS(status) <= 1
						   : WTERMSIG(status) == SIGKILL;
		if (ended == pid)
			pid = 0;
		if (stopping && pid)
			kill(pid, SIGTERM);
		poll(&(struct pollfd){ .fd = notices, .events = POLLIN }, 1, 5);
		take_notices(notices);
	}
	return sound;
}

int main(int argc, char **argv)
{
	int notices = bind_to(SOCK_DGRAM, "../notices");
	int listener = bind_to(SOCK_SEQPACKET, SOCKET_PATH);

	REQUIRE(argc > 1 && listen(listener, SOMAXCONN) == 0);
	keep("cyclestatd.socket", listener);
	prctl(PR_SET_CHILD_SUBREAPER, 1L);
	signal(SIGTERM, stop);
	while (!stopping)
		REQUIRE(supervise(start(argv + 1), notices));
	return 0;
}
