/* cyclestatd: sets up, forks the collector, and runs the broker until either is to end. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "common/clock/timer.h"
#include "daemon/collector/collector.h"
#include "daemon/log.h"
#include "daemon/privilege.h"

#define DRAIN_WAIT_US 100000

struct daemon {
	struct settings settings;
	struct directory directory;
	char real_directory[PATH_MAX];
	struct inheritance inheritance;
	struct broker *broker;
	sd_event *loop;
	pid_t collector;
	int heartbeat;
	uint64_t watchdog_us;
	bool owns_socket;
	bool stopping;
	bool collector_is_gone;
};

static void prepare_process(void)
{
	struct rlimit files;
	sigset_t signals;

	umask(022);
	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGINT);
	sigprocmask(SIG_BLOCK, &signals, NULL);
}

/* Comes before the broker opens anything, so that the collector inherits none of it. */
static int fork_collector(struct daemon *daemon)
{
	struct inheritance *inheritance = &daemon->inheritance;
	int heartbeat[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, heartbeat) < 0)
		return log_error(-errno, "cannot make a socket pair");
	daemon->collector = fork();
	if (daemon->collector < 0)
		return log_error(-errno, "cannot start the collector");
	if (!daemon->collector) {
		close(heartbeat[0]);
		close(inheritance->link[0]);
		if (inheritance->listener >= 0)
			close(inheritance->listener);
		prctl(PR_SET_NAME, "cyclestatd-col");

		bool failed = privilege_drop_all() < 0 ||
			      collector_run(&daemon->settings, &daemon->directory, inheritance,
					    heartbeat[1]) < 0;

		if (daemon->settings.is_private)
			directory_remove(&daemon->directory, daemon->settings.directory);
		exit(failed);
	}
	daemon->heartbeat = heartbeat[0];
	close(heartbeat[1]);
	close(inheritance->link[1]);
	for (size_t i = 0; i < inheritance->segment_count; i++)
		close(inheritance->segments[i].fd);
	return 0;
}

static int on_signal(sd_event_source *source, const struct signalfd_siginfo *info, void *context)
{
	(void)source;
	(void)info;
	((struct daemon *)context)->stopping = true;
	return 0;
}

static int on_hangup(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct daemon *daemon = context;

	(void)events;
	daemon->stopping = true;
	daemon->collector_is_gone |= fd == daemon->heartbeat;
	return sd_event_source_set_enabled(source, SD_EVENT_OFF);
}

/* The collector passes this on to systemd, so the watchdog barks if either half hangs. */
static int on_watchdog(sd_event_source *source, uint64_t now, void *context)
{
	const struct daemon *daemon = context;

	(void)now;
	send(daemon->heartbeat, "", 1, MSG_DONTWAIT);
	sd_event_source_set_time_relative(source, daemon->watchdog_us / 3);
	return sd_event_source_set_enabled(source, SD_EVENT_ONESHOT);
}

static int make_loop(struct daemon *daemon)
{
	int result = sd_event_default(&daemon->loop);

	if (result >= 0)
		result = sd_event_add_signal(daemon->loop, NULL, SIGTERM, on_signal, daemon);
	if (result >= 0)
		result = sd_event_add_signal(daemon->loop, NULL, SIGINT, on_signal, daemon);
	if (result >= 0)
		result = sd_event_add_io(daemon->loop, NULL, daemon->heartbeat, 0, on_hangup,
					 daemon);
	if (result >= 0 && daemon->settings.is_private)
		result = sd_event_add_io(daemon->loop, NULL, STDIN_FILENO, 0, on_hangup, daemon);
	if (result >= 0 && sd_watchdog_enabled(false, &daemon->watchdog_us) > 0)
		result = sd_event_add_time_relative(daemon->loop, NULL, CLOCK_MONOTONIC, 0, 0,
						    on_watchdog, daemon);
	return result < 0 ? log_error(result, "cannot make the event loop") : 0;
}

static int start_broker(struct daemon *daemon)
{
	int listener = daemon->inheritance.listener;

	daemon->settings.broker.socket_is_kept = listener >= 0;
	daemon->settings.broker.is_private = daemon->settings.is_private;
	daemon->settings.broker.directory =
		realpath(daemon->settings.directory, daemon->real_directory);

	int result = broker_new(&daemon->settings.broker, &daemon->broker);
	char ready = 0;

	if (result < 0)
		return log_error(result, "cannot start the broker");
	if (write(daemon->heartbeat, broker_clock_facts(daemon->broker),
		  sizeof(struct clock_facts)) < 0 ||
	    read(daemon->heartbeat, &ready, 1) != 1)
		return -EPIPE; /* the collector has said why */
	result = broker_prepare(daemon->broker, daemon->loop, daemon->inheritance.link[0]);
	if (result < 0)
		return log_error(result, "cannot start the broker");
	directory_publish_defaults(
		&daemon->directory,
		broker_defaults(daemon->broker, !daemon->settings.broker.restrict_counters));
	if (listener < 0) {
		listener = directory_listen(&daemon->directory);
		if (listener < 0)
			return listener;
		daemon->owns_socket = true;
	}
	result = broker_listen(daemon->broker, listener);
	if (result < 0)
		return log_error(result, "cannot serve");
	if (daemon->settings.is_private)
		send(STDIN_FILENO, "", 1, 0);
	sd_notify(false, "READY=1");
	return 0;
}

/* Programs that have connected may be gone by the time that another daemon starts. */
static void drain(const struct daemon *daemon)
{
	uint64_t until_ns = clock_ns(CLOCK_MONOTONIC) + NS_PER_SECOND;

	if (daemon->owns_socket)
		directory_unlisten(&daemon->directory);
	else
		broker_stop_accepting(daemon->broker);
	while (clock_ns(CLOCK_MONOTONIC) < until_ns) {
		bool must_wait = broker_awaits_hello(daemon->broker) ||
				 (broker_has_backlog(daemon->broker) && !daemon->collector_is_gone);

		if (sd_event_run(daemon->loop, must_wait ? DRAIN_WAIT_US : 0) <= 0 && !must_wait)
			break;
	}
}

static int serve(struct daemon *daemon)
{
	while (!daemon->stopping) {
		int result = sd_event_run(daemon->loop, UINT64_MAX);

		if (result < 0)
			return log_error(result, "the event loop failed");
		if (sd_event_get_state(daemon->loop) == SD_EVENT_FINISHED)
			return -EPIPE;
	}
	drain(daemon);
	return 0;
}

/* Gives whether it ended well. */
static bool end_collector(const struct daemon *daemon)
{
	/* systemd heeds the collector's last messages only while it can still look its PID up. */
	int options = WEXITED | (fd_store_exists() ? WNOWAIT : 0);
	siginfo_t end = { 0 };

	close(daemon->heartbeat);
	waitid(P_PID, (id_t)daemon->collector, &end, options);
	if (end.si_code != CLD_EXITED)
		log_line("the collector was ended by signal %d", end.si_status);
	return end.si_code == CLD_EXITED && !end.si_status;
}

int main(int argc, char **argv)
{
	static struct daemon daemon;
	struct settings *settings = &daemon.settings;

	settings_load(settings, argc, argv);
	prepare_process();
	if (settings->is_private)
		unsetenv("NOTIFY_SOCKET"); /* it is that of the service which ran the tool */
	if (!privilege_can_change_user())
		settings->user.uid = NO_USER;
	if (fd_store_inherit(&daemon.inheritance) < 0 ||
	    directory_open(&daemon.directory, settings->directory, &settings->user) < 0 ||
	    privilege_keep_for_broker(settings->user, settings->broker.use_bpf) < 0 ||
	    fork_collector(&daemon) < 0)
		return EXIT_FAILURE;

	bool served = make_loop(&daemon) >= 0 && start_broker(&daemon) >= 0 && serve(&daemon) >= 0;
	bool collected = end_collector(&daemon);

	if (settings->is_private)
		directory_remove(&daemon.directory, settings->directory);
	if (daemon.broker)
		broker_free(daemon.broker);
	sd_event_unref(daemon.loop);
	return served && collected ? EXIT_SUCCESS : EXIT_FAILURE;
}
