#include "tests/unit/simulated_daemon.h"

#include <check.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

static char directory[] = "/tmp/cyclestat-XXXXXX";
static struct sockaddr_un address = { .sun_family = AF_UNIX };
static int listen_fd, connection_fd;
static ask_handler *answer_ask;

/* Says whether to go on. */
static bool answer(void)
{
	struct message_welcome welcome = { .header = MESSAGE_HEADER(MESSAGE_WELCOME) };
	struct attachments attachments;
	struct message_ask request;

	if (message_receive(connection_fd, &request, sizeof(request), &attachments) <= 0)
		return false;
	attachments_close(&attachments);
	if (message_is(&request.header, MESSAGE_HELLO))
		return !message_send(connection_fd, &welcome, sizeof(welcome), NULL, 0);
	return answer_ask(connection_fd, &request);
}

static bool has_message(int timeout_ms)
{
	return poll(&(struct pollfd){ .fd = connection_fd, .events = POLLIN }, 1, timeout_ms) == 1;
}

static void *serve(void *unused)
{
	connection_fd = accept4(listen_fd, NULL, NULL, SOCK_CLOEXEC);
	while (has_message(-1) && answer())
		continue;
	return unused;
}

void simulated_daemon_serve(void)
{
	if (has_message(0))
		answer();
}

void simulated_daemon_start(ask_handler *handler)
{
	pthread_t thread;

	answer_ask = handler;
	ck_assert_ptr_nonnull(mkdtemp(directory));
	(void)snprintf(address.sun_path, sizeof(address.sun_path), "%s/ipc", directory);
	ck_assert_int_eq(mkdir(address.sun_path, 0700), 0);
	(void)snprintf(address.sun_path, sizeof(address.sun_path), "%s/" SOCKET_PATH, directory);
	listen_fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	ck_assert_int_eq(bind(listen_fd, (struct sockaddr *)&address, sizeof(address)), 0);
	ck_assert_int_eq(listen(listen_fd, 8), 0);
	ck_assert_int_eq(pthread_create(&thread, NULL, serve, NULL), 0);
	pthread_detach(thread);
	setenv("CYCLESTAT_DIR", directory, true);
	setenv("CYCLESTAT_TIMEOUT_MS", "60000", true);
}

void simulated_daemon_stop(void)
{
	unlink(address.sun_path);
	*strrchr(address.sun_path, '/') = '\0';
	rmdir(address.sun_path);
	rmdir(directory);
}
