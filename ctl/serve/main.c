/* cyclestatctl serve: the daemon's lifetime totals, for Prometheus. */
#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <netdb.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "common/abi/message.h"
#include "common/base/parse.h"
#include "ctl/serve/endpoint.h"
#include "ctl/verbs.h"

#define LOOPBACK "127.0.0.1"
#define LISTEN_DEFAULT LOOPBACK ":9925"
#define TOKEN_NAME "cyclestat/token"

struct serve_request {
	const char *address;
	const char *token_path; /* NULL for the default */
	struct exposition exposition;
	bool one_offs;
};

static void print_help(void)
{
	printf("Usage: cyclestatctl serve [OPTION...]\n"
	       "Answer Prometheus at /metrics with each program's totals.\n\n"
	       "      --listen ADDR:PORT  where to listen (" LISTEN_DEFAULT ")\n"
	       "      --token-file FILE   the bearer token that a scrape must show, which is made\n"
	       "                          if missing (~/.local/state/" TOKEN_NAME ")\n"
	       "      --max-series N      leave out series past this many (%d)\n"
	       "      --idle DURATION     how long a stat may record nothing before its series\n"
	       "                          make room for new ones (1h)\n"
	       "      --buckets N         classic buckets to a decade: 3, 10, 20 or 40 (%d)\n"
	       "      --one-off           also export the jobs of `run` and `attach`\n",
	       SERIES_MAX_DEFAULT, BOUNDS_PER_DECADE_DEFAULT);
}

static bool take_series_max(size_t *max)
{
	if (parse_whole(optarg, SERIES_MAX_LEAST, INT_MAX, max))
		return true;
	warnx("--max-series takes a whole number from %d up, not '%s'", SERIES_MAX_LEAST, optarg);
	return false;
}

static bool take_idle(uint64_t *ns)
{
	if (parse_duration(optarg, ns) && *ns)
		return true;
	warnx("--idle takes a duration above 0, such as 30m or 2d, not '%s'", optarg);
	return false;
}

static bool take_buckets(size_t *per_decade)
{
	if (parse_whole(optarg, 0, INT_MAX, per_decade) && bounds_can_divide_decade(*per_decade))
		return true;
	warnx("--buckets takes 3, 10, 20 or 40, not '%s'", optarg);
	return false;
}

static bool take_option(struct serve_request *request, int option)
{
	switch (option) {
	case 'l':
		request->address = optarg;
		return true;
	case 't':
		request->token_path = optarg;
		return true;
	case 'm':
		return take_series_max(&request->exposition.cap.max);
	case 'i':
		return take_idle(&request->exposition.cap.idle_ns);
	case 'b':
		return take_buckets(&request->exposition.bounds_per_decade);
	case 'o':
		request->one_offs = true;
		return true;
	case 'h':
		print_help();
		exit(EXIT_SUCCESS);
	default:
		warnx("--help lists the options");
		return false;
	}
}

static bool parse_options(struct serve_request *request, int argc, char **argv)
{
	static const struct option options[] = {
		{ "listen", required_argument, NULL, 'l' },
		{ "token-file", required_argument, NULL, 't' },
		{ "max-series", required_argument, NULL, 'm' },
		{ "idle", required_argument, NULL, 'i' },
		{ "buckets", required_argument, NULL, 'b' },
		{ "one-off", no_argument, NULL, 'o' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};

	for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;)
		if (!take_option(request, option))
			return false;
	if (optind < argc)
		warnx("serve takes options only, not '%s'", argv[optind]);
	return optind == argc;
}

/* "HOST:PORT" or "[HOST]:PORT". Leaving the host out means loopback, not every interface. */
static struct addrinfo *resolve(const char *address)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
	const char *colon = strrchr(address, ':');
	const char *port = colon ? colon + 1 : address;
	int length = colon ? (int)(colon - address) : 0;
	int bracket = length > 2 && address[0] == '[' && address[length - 1] == ']';
	struct addrinfo *found = NULL;
	char host[NI_MAXHOST];
	size_t number;

	if (!parse_whole(port, 0, UINT16_MAX, &number)) {
		warnx("--listen takes ADDR:PORT, such as " LISTEN_DEFAULT ", not '%s'", address);
		return NULL;
	}
	snprintf(host, sizeof(host), "%.*s", length - 2 * bracket, address + bracket);

	int error = getaddrinfo(*host ? host : LOOPBACK, port, &hints, &found);

	if (error)
		warnx("cannot listen on %s: %s", address, gai_strerror(error));
	return found;
}

static int open_listener(const struct addrinfo *address)
{
	int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0)
		return -errno;
	if (!setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) &&
	    !bind(fd, address->ai_addr, address->ai_addrlen) && !listen(fd, SOMAXCONN))
		return fd;

	int error = -errno;

	close(fd);
	return error;
}

static bool load_token(struct token *token, const char *path)
{
	const char *state = getenv("XDG_STATE_HOME");
	const char *home = getenv("HOME");
	char usual[PATH_MAX];

	if (path)
		return token_load(token, path);
	if (state && *state == '/') {
		snprintf(usual, sizeof(usual), "%s/" TOKEN_NAME, state);
	} else if (home && *home) {
		snprintf(usual, sizeof(usual), "%s/.local/state/" TOKEN_NAME, home);
	} else {
		warnx("HOME is not set, so name a place for the token with --token-file");
		return false;
	}
	return token_load(token, usual);
}

/* With the port that the kernel chose, if 0 was asked for. */
static void announce(int listener)
{
	struct sockaddr_storage address = { 0 };
	socklen_t size = sizeof(address);
	char host[NI_MAXHOST];
	char port[NI_MAXSERV];

	if (!getsockname(listener, (struct sockaddr *)&address, &size) &&
	    !getnameinfo((struct sockaddr *)&address, size, host, sizeof(host), port, sizeof(port),
			 NI_NUMERICHOST | NI_NUMERICSERV))
		warnx(address.ss_family == AF_INET6 ? "serving http://[%s]:%s/metrics"
						    : "serving http://%s:%s/metrics",
		      host, port);
	sd_notify(0, "READY=1");
}

static int serve_until_stopped(struct endpoint *endpoint, int listener)
{
	sigset_t stoppers;
	int received;

	/* Blocked before the server's thread starts, which inherits the mask. */
	sigemptyset(&stoppers);
	sigaddset(&stoppers, SIGINT);
	sigaddset(&stoppers, SIGTERM);
	sigprocmask(SIG_BLOCK, &stoppers, NULL);
	signal(SIGPIPE, SIG_IGN);
	if (!endpoint_start(endpoint, listener)) {
		warn("cannot start the HTTP server");
		return EXIT_FAILURE;
	}
	announce(listener);
	sigwait(&stoppers, &received);
	endpoint_stop(endpoint);
	return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	struct serve_request request = { .address = LISTEN_DEFAULT,
					 .exposition = EXPOSITION_DEFAULT };

	if (!parse_options(&request, argc, argv))
		return EXIT_USAGE;

	struct endpoint endpoint = { .directory = runtime_dir(),
				     .exposition = request.exposition,
				     .serves_one_offs = request.one_offs };
	struct addrinfo *address = resolve(request.address);

	if (!address)
		return EXIT_USAGE;

	int listener = open_listener(address);

	freeaddrinfo(address);
	if (listener < 0) {
		warnx("cannot listen on %s: %s", request.address, strerror(-listener));
		return EXIT_FAILURE;
	}
	if (!load_token(&endpoint.token, request.token_path)) {
		close(listener);
		return EXIT_FAILURE;
	}
	return serve_until_stopped(&endpoint, listener);
}
