/* Asking the tool for plans. If it has gone, the program runs on with what it has. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/abi/message.h"
#include "patcher/patcher.h"

static struct {
	uid_t uid;
	char secret[PATCH_SECRET_LENGTH];
	struct sockaddr_un address;
} tool = { .address.sun_family = AF_UNIX };

bool tool_locate(char **environment)
{
	static const char prefix[] = PATCH_VARIABLE "=";
	char *rest;

	while (*environment && strncmp(*environment, prefix, strlen(prefix)) != 0)
		environment++;
	if (!*environment)
		return false;
	tool.uid = (uid_t)strtoul(*environment + strlen(prefix), &rest, 10);
	if (strlen(rest) != 1 + PATCH_SECRET_LENGTH + 1 + PATCH_ADDRESS_LENGTH)
		return false;
	memcpy(tool.secret, rest + 1, PATCH_SECRET_LENGTH);
	memcpy(tool.address.sun_path + 1, rest + 2 + PATCH_SECRET_LENGTH, PATCH_ADDRESS_LENGTH);
	return true;
}

/* Once the tool has ended anyone may take its address, and plans are code. */
static int connect_to_tool(void)
{
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (fd < 0)
		return -1;
	if (!connect(fd, (struct sockaddr *)&tool.address, PATCH_ADDRESS_SIZE) &&
	    !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) && peer.uid == tool.uid)
		return fd;
	close(fd);
	return -1;
}

static bool send_request(int socket_fd, const char *path, int fd)
{
	static struct patch_request request; /* the caller's stack may be small */

	memcpy(request.secret, tool.secret, sizeof(request.secret));
	stpcpy(request.path, path);
	return await_peer(socket_fd, POLLOUT, -1) &&
	       !message_send(socket_fd, &request, sizeof(request), &fd, fd >= 0);
}

static bool offer(int socket_fd, struct object *object)
{
	int fd = open(object->path, O_RDONLY | O_CLOEXEC);
	struct stat status;

	if (fd < 0)
		return false;

	bool is_sent = !fstat(fd, &status) && send_request(socket_fd, object->path, fd);

	if (is_sent) {
		object->device = status.st_dev;
		object->inode = status.st_ino;
	}
	close(fd);
	return is_sent;
}

/* Maps the memfd that comes with the next answer, if the protection is not PROT_NONE. */
static void *receive(int socket_fd, int protection)
{
	struct attachments attachments = { 0 };
	void *memory = MAP_FAILED;
	struct stat status;
	char answer;

	if (await_peer(socket_fd, POLLIN, -1) &&
	    message_receive(socket_fd, &answer, sizeof(answer), &attachments) > 0 &&
	    attachments.fd_count && protection != PROT_NONE && !fstat(attachments.fds[0], &status))
		memory = mmap(NULL, (size_t)status.st_size, protection, MAP_SHARED,
			      attachments.fds[0], 0);
	attachments_close(&attachments);
	return memory == MAP_FAILED ? NULL : memory;
}

void tool_fetch_plans(struct object *objects)
{
	int socket_fd = connect_to_tool();

	if (socket_fd < 0)
		return;
	for (struct object *object = objects; object; object = object->next)
		if (object->is_new && !object->plan)
			object->is_new = offer(socket_fd, object);
	send_request(socket_fd, "", -1);
	board = receive(socket_fd, board ? PROT_NONE : PROT_READ | PROT_WRITE) ?: board;
	for (struct object *object = objects; board && object; object = object->next)
		if (object->is_new && !object->plan)
			object->plan = receive(socket_fd, PROT_READ);
	close(socket_fd);
}
