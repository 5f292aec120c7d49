#include "ctl/attach/patch/server.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/abi/message.h"
#include "common/abi/names.h"
#include "common/base/saturate.h"
#include "ctl/attach/match.h"
#include "ctl/attach/memory.h"

/* So that a short run is timed whole. */
#define FIRST_ALLOWANCE_MS 10
/* Anyone may connect, so only a process that has shown the secret is waited for any longer. */
#define STRANGER_PATIENCE_MS 2000
#define PATIENCE_MS 20000

struct cached_plan {
	const struct module *module;
	int fd;
};

/* The files that one process asks about; NULL for any that is not ELF. */
struct batch {
	struct module **modules;
	size_t count;
};

static int plan_for(struct server *server, struct module *module)
{
	for (size_t i = 0; i < server->plan_count; i++)
		if (server->plans[i].module == module)
			return server->plans[i].fd;

	int fd = module ? planner_plan(&server->planner, module) : -1;

	APPEND(server->plans, server->plan_count, (struct cached_plan){ module, fd });
	return fd;
}

static bool receive_batch(struct server *server, int socket_fd, struct batch *batch)
{
	struct attachments attachments;
	struct patch_request request;

	while (await_peer(socket_fd, POLLIN, batch->count ? PATIENCE_MS : STRANGER_PATIENCE_MS)) {
		ssize_t size = message_receive(socket_fd, &request, sizeof(request), &attachments);
		bool is_valid = size == sizeof(request) &&
				!memcmp(request.secret, server->secret, sizeof(request.secret)) &&
				memchr(request.path, '\0', sizeof(request.path));

		if (!is_valid || attachments.fd_count != 1) {
			attachments_close(&attachments);
			return is_valid && !*request.path;
		}

		struct module *module = process_add_module(&server->planner.files,
							   attachments.fds[0], request.path);

		if (module)
			module->is_loaded = true;
		APPEND(batch->modules, batch->count, module);
	}
	return false;
}

static bool is_served(const struct planner *planner, size_t pattern)
{
	bool has_patched = false, has_refused = false;

	for (size_t i = 0; i < planner->candidate_count; i++) {
		const struct candidate *candidate = &planner->candidates[i];

		if (candidate->name && candidate->pattern == pattern)
			*(candidate->refusal ? &has_refused : &has_patched) = true;
	}
	/* With neither, it only repeats another pattern. */
	return has_patched || !has_refused;
}

/* The first process has loaded all that a pattern may refer to, but for files given by path. */
static enum verdict judge(struct server *server)
{
	struct planner *planner = &server->planner;
	const struct plan_request *request = planner->request;
	struct matches matches = { 0 };
	bool all_match =
		!request->pattern_count || match_patterns(&planner->files, request->patterns,
							  request->pattern_count, &matches);

	matches_clear(&matches);
	if (!all_match)
		return VERDICT_NO_MATCH;
	for (size_t i = 0; i < planner->files.module_count; i++)
		plan_for(server, planner->files.modules[i]);
	if (server->lists_only)
		return VERDICT_LISTED;
	for (size_t i = 0; i < request->pattern_count; i++)
		if (!is_served(planner, i))
			return VERDICT_REFUSED;
	return recorder_await(server->recorder) ? VERDICT_RUN : VERDICT_NO_DAEMON;
}

static bool answer(int socket_fd, int fd)
{
	return await_peer(socket_fd, POLLOUT, PATIENCE_MS) &&
	       !message_send(socket_fd, "", 1, &fd, fd >= 0);
}

static void end_peer(int socket_fd)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (!getsockopt(socket_fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) && peer.pid > 0)
		kill(peer.pid, SIGKILL);
}

static void open_board(struct server *server)
{
	struct patch_board *board = server->board;

	board->hz = timer_hz_since(server->began);
	board->budget_ppm = server->budget_ppm;
	board->first_allowance = board->hz * FIRST_ALLOWANCE_MS / 1000;
	server->began = timer_pair_now();
}

static void answer_batch(struct server *server, int socket_fd, const struct batch *batch)
{
	if (!server->verdict) {
		server->verdict = judge(server);
		open_board(server);
	}
	if (server->verdict != VERDICT_RUN) {
		end_peer(socket_fd);
		return;
	}

	bool is_heard = !server->board->has_stopped && answer(socket_fd, server->board_fd);

	for (size_t i = 0; is_heard && i < batch->count; i++)
		is_heard = answer(socket_fd, plan_for(server, batch->modules[i]));
}

static void serve_one(struct server *server)
{
	int socket_fd = accept4(server->listen_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	struct batch batch = { 0 };

	if (socket_fd < 0)
		return;
	if (receive_batch(server, socket_fd, &batch))
		answer_batch(server, socket_fd, &batch);
	close(socket_fd);
	free(batch.modules);
}

static int remaining_ms(const struct server *server)
{
	if (!server->duration_ns || !server->verdict || server->board->has_stopped)
		return -1;

	uint64_t passed_ns = timer_pair_now().ns - server->began.ns;

	return (int)min_u64(saturating_sub(server->duration_ns, passed_ns) / NS_PER_MS, INT32_MAX);
}

/* A process that outlives the command takes its patches out when it next looks at the board. */
void server_serve(pid_t command, void *context)
{
	struct server *server = context;
	struct pollfd events[] = { { (int)syscall(SYS_pidfd_open, command, 0), POLLIN, 0 },
				   { server->listen_fd, POLLIN, 0 } };

	raise_descriptor_limit(); /* only now, or the command would inherit it */
	while (events[0].fd >= 0 && !events[0].revents) {
		poll(events, ARRAY_SIZE(events), remaining_ms(server));
		if (!remaining_ms(server))
			server->board->has_stopped = true;
		if (events[1].revents)
			serve_one(server);
	}
	server->board->has_stopped = true;
	close(events[0].fd);
	close(server->listen_fd);
	unsetenv(PATCH_VARIABLE);
}

static bool make_random(char *text, size_t length)
{
	if (getrandom(text, length, 0) != (ssize_t)length)
		return false;
	for (size_t i = 0; i < length; i++)
		text[i] = (char)('a' + (text[i] & 0xf));
	return true;
}

/* An abstract address needs no cleaning up, and reaches into a chroot. */
static bool listen_and_announce(struct server *server)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	char *name = address.sun_path + 1, *suffix = stpcpy(name, "cyclestat-");

	server->listen_fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (!make_random(server->secret, PATCH_SECRET_LENGTH) ||
	    !make_random(suffix, PATCH_ADDRESS_LENGTH - strlen(name)) ||
	    bind(server->listen_fd, (struct sockaddr *)&address, PATCH_ADDRESS_SIZE) ||
	    listen(server->listen_fd, SOMAXCONN))
		return false;

	char *value = formatted("%u %s %s", geteuid(), server->secret, name);

	setenv(PATCH_VARIABLE, value, true);
	free(value);
	return true;
}

static bool make_board(struct server *server)
{
	int fd = server->board_fd =
		memfd_create("cyclestat-board", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (ftruncate(fd, sizeof(*server->board)) ||
	    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW))
		return false;
	server->board =
		mmap(NULL, sizeof(*server->board), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	return server->board != MAP_FAILED;
}

bool server_open(struct server *server)
{
	server->began = timer_pair_now();
	process_open(&server->planner.files, 0);
	if (make_board(server) && listen_and_announce(server))
		return true;
	warn("cannot set up for patching");
	return false;
}

void server_clear(struct server *server)
{
	if (!server->board)
		return;
	for (size_t i = 0; i < server->plan_count; i++)
		if (server->plans[i].fd >= 0)
			close(server->plans[i].fd);
	free(server->plans);
	munmap(server->board, sizeof(*server->board));
	close(server->board_fd);
	planner_clear(&server->planner);
}
