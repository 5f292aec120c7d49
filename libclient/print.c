/* The process's own report: when it asks, and at its exit. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/report/report.h"
#include "libclient/arena.h"
#include "libclient/link.h"
#include "libclient/process.h"
#include "libclient/readout.h"
#include "libclient/reload.h"
#include "libclient/settings.h"
#include "libclient/thread.h"

static uint64_t wall_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC_RAW) - process->start.ns;
}

static int print_process(FILE *out, bool running)
{
	struct entry entry = { 0 };
	struct snapshot snapshot = { .entries = &entry, .entry_count = 1 };

	if (thread_is_live(current_thread))
		thread_note_time(current_thread);

	int error = readout(NULL, &entry);

	if (!error && !(entry.name = strdup(settings.name)))
		error = -ENOMEM;
	if (!error) {
		snapshot.time_ns = clock_ns(CLOCK_REALTIME);
		entry.pid = arena_header()->pid;
		entry.uid = getuid();
		entry.running = running;
		entry.processes = 1;
		entry.start_ns = arena_header()->start_ns;
		entry.wall_ns = wall_ns();
		error = report_table(out, &snapshot, &(struct report_options){ 0 });
	}
	entry_clear(&entry);
	return error;
}

int cyclestat_print(FILE *out)
{
	if (!out)
		return -EINVAL;
	if (!process_prepare() && LOAD(settings.off))
		return 0;

	struct printing printing = printing_begin();
	int error = print_process(out, true);

	printing_end(printing);
	return error;
}

/* Processes that share a file each append their report in one piece. */
static void write_report(const char *text, size_t length)
{
	bool to_file = !settings.report_fd;
	int flags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
	int fd = to_file ? open(settings.report, flags, 0666) : settings.report_fd;

	if (!to_file)
		(void)fflush(fd == STDOUT_FILENO ? stdout : stderr);
	if ((fd < 0 || write(fd, text, length) < 0) && to_file)
		(void)fprintf(stderr, "cyclestat: cannot write CYCLESTAT_REPORT: %m\n");
	if (to_file && fd >= 0)
		close(fd);
}

/* A closed pipe or a file-size limit must not change how the program ends. */
static void write_harmlessly(const char *text, size_t length)
{
	struct critical_section section;
	sigset_t provoked;

	if (!critical_enter(&section))
		return;
	write_report(text, length);
	sigemptyset(&provoked);
	sigaddset(&provoked, SIGPIPE);
	sigaddset(&provoked, SIGXFSZ);
	while (sigtimedwait(&provoked, NULL, &(struct timespec){ 0 }) > 0)
		continue;
	critical_leave(&section);
}

static void report_at_exit(void)
{
	char *text = NULL;
	size_t length = 0;
	FILE *out = open_memstream(&text, &length);

	if (!out)
		return;

	int error = print_process(out, false);

	if (!fclose(out) && !error)
		write_harmlessly(text, length);
	free(text);
}

static void finish_recording(void)
{
	if (thread_is_live(current_thread))
		thread_wind_up(current_thread);
	STORE(arena_header()->wall_ns, wall_ns());
	link_finish();
	if (settings.report_fd || *settings.report)
		report_at_exit();
}

/* No memory is given back: other threads and later destructors may still record. */
__attribute__((destructor(101))) static void finish_process(void)
{
	if (process_is_ready())
		finish_recording();
	if (reload_save)
		reload_save();
}
