#include "tests/broker/client.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE_MS 30000

static pid_t daemon_pid;
static int daemon_leash;

pid_t daemon_start(const char *option)
{
	char directory[] = "/tmp/cyclestat-test.XXXXXX", path[PATH_MAX] = "cyclestatd", ready;
	int leash[2];

	if (getenv("BUILD_DIR"))
		snprintf(path, sizeof(path), "%s/daemon/cyclestatd", getenv("BUILD_DIR"));
	if (!mkdtemp(directory) || chmod(directory, 0755) < 0 ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, leash) < 0)
		err(1, "cannot prepare for a daemon");
	setenv("CYCLESTAT_DIR", directory, true);
	daemon_pid = fork();
	if (!daemon_pid) {
		dup2(leash[1], STDIN_FILENO);
		execlp(path, "cyclestatd", "--private", option, NULL);
		err(1, "%s", path);
	}
	close(leash[1]);
	daemon_leash = leash[0];
	if (read(daemon_leash, &ready, 1) != 1)
		errx(1, "the daemon did not start");
	return daemon_pid;
}

bool daemon_stop(void)
{
	int status = -1;

	shutdown(daemon_leash, SHUT_RDWR);
	close(daemon_leash);
	waitpid(daemon_pid, &status, 0);
	return status == 0;
}

int door_connect(void)
{
	int fd = message_connect(runtime_dir());

	for (int waited = 0; fd == -EAGAIN && waited < PATIENCE_MS; waited++) {
		usleep(1000);
		fd = message_connect(runtime_dir());
	}
	if (fd < 0)
		errx(1, "cannot connect: error %d", -fd);
	return fd;
}

int door_knock(enum message_type type, int attached_fd)
{
	struct message_header header = MESSAGE_HEADER((uint16_t)type);
	int fd = door_connect();

	message_send(fd, &header, sizeof(header), &attached_fd, attached_fd >= 0);
	return fd;
}

struct reply door_reply(int fd)
{
	struct reply reply = { 0 };

	if (poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, PATIENCE_MS) != 1)
		errx(1, "the daemon is silent");
	reply.size = message_receive(fd, &reply, sizeof(reply.features), &reply.attachments);
	return reply;
}

struct message_ask ask_for(enum clock_id clock, uint8_t flags)
{
	return (struct message_ask){
		.header = MESSAGE_HEADER(MESSAGE_ASK),
		.tid = (uint32_t)gettid(),
		.clock = (uint8_t)clock,
		.flags = flags,
	};
}

struct message_features door_features(void)
{
	int fd = door_knock(MESSAGE_STATUS, -1);
	struct reply reply = door_reply(fd);

	close(fd);
	if (!message_is(&reply.header, MESSAGE_FEATURES))
		errx(1, "the daemon gave no features");
	return reply.features;
}

int door_ask(const struct message_ask *ask, struct reply *reply)
{
	int fd = door_connect();

	message_send(fd, ask, sizeof(*ask), NULL, 0);
	*reply = door_reply(fd);
	return fd;
}

struct reply door_prove(int fd, struct message_nonce challenge)
{
	challenge.header.type = MESSAGE_PROOF;
	message_send(fd, &challenge, sizeof(challenge), NULL, 0);
	return door_reply(fd);
}

struct reply door_grant(struct message_ask ask)
{
	struct reply reply;
	int fd = door_ask(&ask, &reply);

	if (message_is(&reply.header, MESSAGE_CHALLENGE))
		reply = door_prove(fd, reply.challenge);
	close(fd);
	return reply;
}

struct reply door_hello(void)
{
	return door_reply(door_knock(MESSAGE_HELLO, memfd_create("segment", MFD_CLOEXEC)));
}

void become(uid_t user)
{
	if (setgroups(0, NULL) < 0 || setgid(user) < 0 || setuid(user) < 0)
		err(1, "cannot become user %u", user);
}
