#include "daemon/collector/collector.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "common/base/saturate.h"
#include "common/clock/timer.h"
#include "daemon/collector/admission.h"
#include "daemon/collector/control.h"
#include "daemon/collector/files.h"
#include "daemon/collector/history.h"
#include "daemon/collector/process.h"
#include "daemon/collector/slicer.h"
#include "daemon/collector/sweep.h"
#include "daemon/link.h"
#include "daemon/log.h"
#include "daemon/procfs.h"

#define SPARE_FDS 32
#define SURVIVORS_GRACE_US 200000

/* A message leaves the link only once it has been dealt with, so that a crash loses none. */
static ssize_t take_from_link(struct collector *collector, int link)
{
	struct link_message message = { 0 };
	int fd;
	ssize_t size = link_peek(link, &message, &fd);

	if (size <= 0)
		return size;
	interrupt_timer_start(&collector->interrupt_timer);
	if (fd == -EMFILE)
		log_line("a client was turned away: out of descriptors");
	else if (fd < 0)
		store_refuse(&collector->store, message.peer.uid, REFUSED_UNSEALED);
	else if (message.type == LINK_CONTROL)
		control_accept(collector, fd, message.pid_namespace);
	else
		admit_segment(collector, message.peer, message.pid_namespace, fd);
	recv(link, NULL, 0, MSG_DONTWAIT);
	return size;
}

static int on_link(sd_event_source *source, int fd, uint32_t events, void *collector)
{
	(void)events;
	if (!take_from_link(collector, fd))
		sd_event_source_set_enabled(source, SD_EVENT_OFF);
	return 0;
}

static int on_heartbeat(sd_event_source *source, int fd, uint32_t events, void *context)
{
	char beat = 0;

	(void)events;
	(void)context;
	if (read(fd, &beat, 1) != 1)
		return sd_event_exit(sd_event_source_get_event(source), 0);
	sd_notify(false, "WATCHDOG=1");
	return 0;
}

static int on_grace_over(sd_event_source *source, uint64_t now, void *collector)
{
	(void)source;
	(void)now;
	admit_watch_survivors(collector);
	return 0;
}

/* Each running process takes a memfd and a pidfd. */
static uint64_t count_processes_max(void)
{
	struct rlimit files = { 0 };

	getrlimit(RLIMIT_NOFILE, &files);

	uint64_t spare = min_u64(CONNECTIONS_MAX, files.rlim_cur / 4) + SPARE_FDS;

	return min_u64(PROCESSES_MAX, saturating_sub(files.rlim_cur, spare) / 2);
}

/* The journal does not say what was thinned or dropped, and the settings may have changed. */
static void resume_history(struct store *store)
{
	uint64_t now_ns = clock_ns(CLOCK_REALTIME);

	if (!history_is_on(store->settings))
		store->history_began_ns = 0;
	else if (!store->history_began_ns || store->history_began_ns > now_ns)
		store->history_began_ns = now_ns;
	history_age(store, now_ns);
	for (size_t i = 0; i < ARRAY_SIZE(store->users); i++)
		for (struct usage *user = store->users[i]; user; user = user->next)
			history_trim(store, user, now_ns);
}

static void restore(struct collector *collector, const struct inheritance *inheritance)
{
	collector->journal = (struct journal){
		.store = &collector->store,
		.directory = collector->settings->is_private ? -1 : collector->directory->state,
		.fd = -1,
		.timer_hz = collector->facts.timer_hz,
	};
	journal_replay(&collector->journal);
	collector->facts.timer_hz = collector->journal.timer_hz;
	resume_history(&collector->store);
	admit_survivors(collector, inheritance);
	files_remove_strays(collector);
	journal_rewrite(&collector->journal);
}

static int make_loop(struct collector *collector, int link, int heartbeat)
{
	int result = sd_event_new(&collector->loop);
	sd_event *loop = collector->loop;

	/* SIGINT stays blocked: on ^C it is the broker that says when to end. */
	if (result >= 0)
		result = sd_event_add_signal(loop, NULL, SIGTERM, NULL, NULL);
	if (result >= 0)
		result = sd_event_add_io(loop, NULL, link, EPOLLIN, on_link, collector);
	if (result >= 0)
		result = sd_event_add_io(loop, NULL, heartbeat, EPOLLIN, on_heartbeat, collector);
	if (result >= 0 && collector->store.lists[RECORD_RUNNING].count)
		result = sd_event_add_time_relative(loop, NULL, CLOCK_MONOTONIC, SURVIVORS_GRACE_US,
						    1, on_grace_over, collector);
	if (result >= 0)
		result = interrupt_timer_open(&collector->interrupt_timer, loop);
	if (result >= 0)
		result = slicer_start(collector);
	return result < 0 ? result : sweep_start(collector);
}

/* The fd store does not outlast a stop, and without systemd there is none. */
static void save(struct collector *collector, int link)
{
	const struct record_list *running = &collector->store.lists[RECORD_RUNNING];

	while (take_from_link(collector, link) > 0)
		;
	/* Backwards, since each may leave the list. */
	for (size_t i = running->count; i--;) {
		struct record *process = record_ref(running->records[i]);

		process_check(collector, process);
		slicer_cut(collector, process);
		process_save(collector, process);
		record_unref(process);
	}
	if (journal_lags(&collector->journal))
		journal_rewrite(&collector->journal);
}

int collector_run(const struct settings *settings, const struct directory *directory,
		  const struct inheritance *inheritance, int heartbeat)
{
	int link = inheritance->link[1];
	struct collector collector = {
		.settings = settings,
		.directory = directory,
		.pid_namespace = procfs_pid_namespace(getpid()),
		.processes_max = count_processes_max(),
		.store.settings = settings,
	};

	if (read(heartbeat, &collector.facts, sizeof(collector.facts)) != sizeof(collector.facts))
		return -EPIPE; /* the broker has said why */
	restore(&collector, inheritance);

	int result = make_loop(&collector, link, heartbeat);

	if (result >= 0)
		result = write(heartbeat, "", 1) < 0 ? -errno : sd_event_loop(collector.loop);
	if (result < 0)
		log_error(result, "the collector cannot go on");
	else if (!settings->is_private)
		save(&collector, link);
	control_close_all(&collector);
	sweep_stop(&collector);
	slicer_stop(&collector);
	interrupt_timer_close(&collector.interrupt_timer);
	journal_close(&collector.journal);
	store_clear(&collector.store);
	sd_event_unref(collector.loop);
	return result;
}
