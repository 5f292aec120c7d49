#include "daemon/collector/ending.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock/timer.h"
#include "common/segment/open_reader.h"
#include "daemon/collector/exit_status.h"
#include "daemon/collector/sweep.h"

void ending_keep_open(struct record *process, struct entry *reading)
{
	struct open_calls *open = &process->ending.open;

	open_calls_clear(open);
	*open = reading->open;
	reading->open = (struct open_calls){ 0 };
	for (size_t i = 0; i < open->count; i++)
		open->items[i].thread.is_lower_bound = true;
}

static void set_fate(struct ending *ending, enum thread_fate fate)
{
	for (size_t i = 0; i < ending->open.count; i++) {
		ending->open.items[i].thread.fate = fate;
		ending->open.items[i].thread.signal = ending->signal;
	}
}

/* When it is last known to have been alive, since the epoch. */
static uint64_t alive_ns(const struct record *process)
{
	return max_u64(process->ending.alive_ns,
		       max_u64(process->identity.start_ns, process->cut.until_ns));
}

/* The scopes were read just now, which is when it ended only if the daemon was there to see it. */
static void date(const struct collector *collector, struct record *process, bool is_witnessed)
{
	struct open_calls *open = &process->ending.open;
	uint64_t ago_ns = saturating_sub(clock_ns(CLOCK_REALTIME), alive_ns(process));
	bool is_exact = is_witnessed && sweep_has_kept_watch(collector, ago_ns);

	if (is_exact)
		ago_ns = 0;
	for (size_t i = 0; i < open->count; i++)
		ago_ns = min_u64(ago_ns, open->items[i].elapsed_ns);
	for (size_t i = 0; i < open->count; i++) {
		open->items[i].elapsed_ns -= ago_ns;
		open->items[i].thread.is_lower_bound = !is_exact;
	}
}

static enum exit_news ask_kernel(struct record *process, int pidfd)
{
	int status = 0;
	enum exit_news news = exit_status_ask(pidfd, (pid_t)process->identity.pid, &status);

	if (news == EXIT_KNOWN && WIFSIGNALED(status))
		process->ending.signal = (uint32_t)WTERMSIG(status);
	if (news == EXIT_KNOWN || news == EXIT_NOT_DYING)
		set_fate(&process->ending, process->ending.signal ? FATE_CUT_OFF : FATE_EXITED);
	return news;
}

static int on_reaped(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct record *process = context;
	struct collector *collector = process->collector;

	(void)source;
	(void)events;
	if (process->is_listed && ask_kernel(process, fd) == EXIT_KNOWN) {
		process->publication.is_current = false;
		journal_put(&collector->journal, process);
		sweep_wake(collector);
	}
	process->ending.watch = sd_event_source_disable_unref(process->ending.watch);
	return 0;
}

/* A parent may never reap, so this takes only descriptors that running processes do not need. */
static void await_reaping(struct collector *collector, struct record *process, int pidfd)
{
	const uint64_t *records = collector->store.all.records;
	bool has_room = records[RECORD_RUNNING] + records[RECORD_EXITED] < collector->processes_max;
	int fd = has_room ? fcntl(pidfd, F_DUPFD_CLOEXEC, 0) : -1;

	process->ending.watch = sd_event_source_disable_unref(process->ending.watch);
	if (fd < 0)
		return;
	if (sd_event_add_io(collector->loop, &process->ending.watch, fd, EPOLLHUP, on_reaped,
			    process) < 0)
		close(fd);
	else
		sd_event_source_set_io_fd_own(process->ending.watch, true);
}

void ending_settle(struct collector *collector, struct record *process)
{
	int pidfd = process->exit_watch ? sd_event_source_get_io_fd(process->exit_watch) : -1;
	enum exit_news news = EXIT_UNKNOWN;

	if (process->segment.fd < 0) {
		set_fate(&process->ending, FATE_UNSEEN);
		return;
	}

	bool has_exited = segment_has_exited(process->segment.view);

	set_fate(&process->ending, has_exited ? FATE_EXITED : FATE_CUT_OFF);
	if (pidfd >= 0 && !has_exited)
		news = ask_kernel(process, pidfd);
	if (news == EXIT_PENDING)
		await_reaping(collector, process, pidfd);
	date(collector, process, pidfd >= 0 && news != EXIT_NOT_DYING);
}

void ending_note_life(struct record *process)
{
	sd_event_source_disable_unref(process->ending.watch);
	open_calls_clear(&process->ending.open);
	process->ending = (struct ending){ .alive_ns = clock_ns(CLOCK_REALTIME) };
}

int ending_show(const struct record *process, struct entry *reading)
{
	reading->signal = process->ending.signal;
	return open_calls_merge(&reading->open, &process->ending.open);
}
