#include "ctl/attach/session.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "common/abi/message.h"
#include "common/base/parse.h"
#include "common/base/saturate.h"
#include "ctl/attach/complain.h"
#include "ctl/attach/launch.h"
#include "ctl/attach/memory.h"
#include "ctl/attach/meter.h"
#include "ctl/attach/systemd.h"
#include "ctl/client.h"
#include "ctl/command.h"

#define CHECK_INTERVAL_NS (20 * NS_PER_MS)
#define CHECKS_PER_FORK_SEARCH 5
#define CHECKS_PER_SUBMISSION 50

struct session {
	const struct attach_options *options;
	struct systemd_unit unit;
	struct target_process process;
	struct plan plan;
	struct meter meter;
	struct entry identity;
	uint64_t began_ns; /* on CLOCK_MONOTONIC */
	int signal_fd;
	bool is_reaped; /* the command, which ended with `wait_status` */
	int wait_status;
};

static void identify(const struct target_process *process, struct entry *entry)
{
	const size_t comm_max = 15;
	FILE *status = fdopen(openat(process->proc_fd, "status", O_RDONLY | O_CLOEXEC), "r");
	const char *executable = process->modules[0]->name;
	struct nspid nspid = nspid_read(process->proc_fd, "status");
	char *line = NULL;
	size_t size = 0;

	snprintf(entry->id, sizeof(entry->id), "%d-attach%d", process->pid, getpid());
	entry->pid = (uint32_t)process->pid;
	entry->ns_pid = nspid.depth > 1 ? nspid.innermost : 0;
	entry->processes = 1;
	while (status && getline(&line, &size, status) > 0) {
		char *rest = line, *key = strsep(&rest, "\t"), *first = strsep(&rest, "\t\n");

		if (!strcmp(key, "Name:") && strncmp(first, executable, comm_max) != 0)
			entry->name = must(strdup(first));
		else if (!strcmp(key, "Uid:"))
			entry->uid = (uint32_t)strtoul(rest, NULL, 10); /* the effective one */
	}
	if (!entry->name)
		entry->name = must(strdup(executable));
	free(line);
	if (status)
		fclose(status);
}

static bool has_ended(const struct target_process *process)
{
	return poll(&(struct pollfd){ .fd = process->pidfd, .events = POLLIN }, 1, 0) > 0;
}

/* No daemon need be running. */
static int read_and_submit(struct session *session, struct entry *entry, uint64_t now_ns)
{
	int error = entry_copy(entry, &session->identity);

	entry->wall_ns = now_ns - session->began_ns;
	entry->running = !has_ended(&session->process);
	if (!error)
		error = meter_read(&session->meter, entry);
	if (!error)
		client_submit(runtime_dir(), entry);
	return error;
}

/* Gives whether the process ended, or a signal asked to stop. */
static bool await(const struct session *session, uint64_t timeout_ns)
{
	struct pollfd events[] = { { .fd = session->signal_fd, .events = POLLIN },
				   { .fd = session->process.pidfd, .events = POLLIN } };
	struct timespec timeout = { (time_t)(timeout_ns / NS_PER_SECOND),
				    (long)(timeout_ns % NS_PER_SECOND) };

	return command_interruption() || ppoll(events, ARRAY_SIZE(events), &timeout, NULL) > 0 ||
	       command_interruption();
}

static void measure(struct session *session)
{
	uint64_t duration_ns = session->options->duration_ns;
	uint64_t end_ns = duration_ns ? saturating_add(session->began_ns, duration_ns) : UINT64_MAX;
	uint64_t now_ns = session->began_ns;

	for (uint64_t checks = 1;
	     !await(session, min_u64(saturating_sub(end_ns, now_ns), CHECK_INTERVAL_NS)) &&
	     (now_ns = clock_ns(CLOCK_MONOTONIC)) < end_ns;
	     checks++) {
		struct entry entry = { 0 };

		meter_keep_budget(&session->meter, session->options->budget_ppm,
				  now_ns - session->began_ns);
		if (checks % CHECKS_PER_FORK_SEARCH == 0)
			meter_follow_forks(&session->meter);
		if (checks % CHECKS_PER_SUBMISSION == 0)
			read_and_submit(session, &entry, now_ns);
		entry_clear(&entry);
		now_ns = clock_ns(CLOCK_MONOTONIC);
	}
}

static int reap(struct session *session, pid_t command)
{
	if (!session->is_reaped)
		session->wait_status = command_wait(command);
	session->is_reaped = true;
	return session->wait_status;
}

static bool report(struct session *session)
{
	const struct attach_options *options = session->options;
	uint64_t ended_ns = clock_ns(CLOCK_MONOTONIC);
	struct entry entry = { 0 };
	struct snapshot snapshot = { .time_ns = clock_ns(CLOCK_REALTIME),
				     .entries = &entry,
				     .entry_count = 1 };

	meter_keep_budget(&session->meter, 0, ended_ns - session->began_ns);
	meter_stop(&session->meter);

	int error = read_and_submit(session, &entry, ended_ns);

	if (options->command && has_ended(&session->process))
		snapshot.failure = command_failure(reap(session, session->process.pid), 0);
	if (error)
		complain("cannot read the figures: %s", strerror(-error));
	else /* A command keeps stdout to itself. */
		error = output_write(&options->output, options->command ? stderr : stdout,
				     &snapshot);
	entry_clear(&entry);
	return !error;
}

/* A shell's background job ignores SIGINT, but a blocked signal arrives all the same. */
static int catch_signals(void)
{
	struct sigaction hangup;
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		sigaddset(&signals, SIGHUP);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	return signalfd(-1, &signals, SFD_CLOEXEC);
}

/* The plan is made for the first process, so the rest must run the same program. */
static bool add_process(struct session *session, pid_t pid)
{
	const struct module *program = session->process.modules[0];
	struct target_process other;
	bool is_open = process_open(&other, pid);
	bool is_alike = is_open && other.modules[0]->device == program->device &&
			other.modules[0]->inode == program->inode;

	if (is_alike)
		family_add(&session->meter.family, pid, other.task);
	else if (is_open)
		complain("%d runs %s, and not %s as the first process does", pid,
			 other.modules[0]->path, program->path);
	session->meter.uprobes.in_bulk &= !is_alike || other.task == pid;
	process_close(&other);
	return is_alike;
}

static bool start(struct session *session)
{
	const struct attach_options *options = session->options;
	const struct plan *plan = &session->plan;

	for (size_t i = 1; i < options->pid_count; i++)
		if (!add_process(session, options->pids[i]))
			return false;
	identify(&session->process, &session->identity);
	if (!meter_start(&session->meter, &session->process, plan, options->clock))
		return false;
	session->began_ns = clock_ns(CLOCK_MONOTONIC);
	session->identity.start_ns = clock_ns(CLOCK_REALTIME);
	if (options->command)
		launch_release(session->process.pid);
	else
		complain("timing %zu function%s of %s (%d); Ctrl-C stops", plan->function_count,
			 plan->function_count == 1 ? "" : "s", session->identity.name,
			 session->process.pid);
	return true;
}

/* Gives the process whose files the names are looked for in; 0, with the cause printed. */
static pid_t join_unit(struct session *session)
{
	struct family members = { 0 };

	if (!systemd_find_unit(session->options->unit, &session->unit))
		return 0;
	members.cgroup = session->meter.family.cgroup = session->unit.cgroup;
	family_refresh(&members);

	pid_t first = session->unit.main_pid ?: family_lowest(&members);

	family_clear(&members);
	if (!first)
		complain("cannot attach to %s: it has no process", session->options->unit);
	return first;
}

static bool make_plan(struct session *session, pid_t pid)
{
	if (session->options->unit && !(pid = join_unit(session)))
		return false;
	return process_open(&session->process, pid) &&
	       plan_make(&session->process, &session->options->request, &session->plan);
}

static bool run(struct session *session, pid_t pid)
{
	if (session->options->lists_only) {
		if (!make_plan(session, pid))
			return false;
		plan_print(&session->plan);
		return true;
	}
	if (!session->options->command)
		session->signal_fd = catch_signals();
	if (!meter_open(&session->meter) || !make_plan(session, pid) || !start(session))
		return false;
	measure(session);
	return report(session);
}

static void session_close(struct session *session)
{
	meter_close(&session->meter);
	plan_clear(&session->plan);
	process_close(&session->process);
	entry_clear(&session->identity);
	free(session->unit.cgroup);
	if (session->signal_fd >= 0)
		close(session->signal_fd);
}

int probe_session(const struct attach_options *options)
{
	struct session session = { .options = options, .process = PROCESS_NONE, .signal_fd = -1 };
	pid_t pid = options->command	 ? command_start(options->command, launch_prepare)
		    : options->pid_count ? *options->pids
					 : 0;
	int wait_status = 0;

	if (pid < 0)
		return -pid;
	if (options->command && !launch_hold(pid, &wait_status))
		return command_exit_status(wait_status);

	int status = run(&session, pid) ? EXIT_SUCCESS : EXIT_FAILURE;

	session_close(&session);
	if (!options->command)
		return status;
	if (!session.began_ns) { /* It is still held, and has run none of its own code. */
		kill(pid, SIGKILL);
		command_wait(pid);
		return status;
	}
	wait_status = reap(&session, pid);
	return wait_status ? command_exit_status(wait_status) : status;
}
