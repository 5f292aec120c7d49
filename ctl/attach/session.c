#include "ctl/attach/session.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/message.h"
#include "common/saturate.h"
#include "common/text.h"
#include "ctl/attach/complain.h"
#include "ctl/attach/launch.h"
#include "ctl/attach/memory.h"
#include "ctl/attach/meter.h"
#include "ctl/client.h"

#pragma weak client_submit

#define SUBMIT_INTERVAL_NS NS_PER_SECOND

struct session {
	const struct attach_options *options;
	struct process process;
	struct plan plan;
	struct meter meter;
	struct entry identity;
	uint64_t began_ns; /* on CLOCK_MONOTONIC */
	int signal_fd;
};

static void list_probes(const struct plan *plan)
{
	for (const struct probe *probe = plan->probes; probe < plan->probes + plan->probe_count;
	     probe++) {
		uint32_t roles = probe->site.roles, function = probe->site.function;
		const char *exit = roles & SITE_RETURN ? "return"
				   : roles & SITE_LOOP ? "loop"
				   : roles & SITE_JUMP ? "tail-call"
						       : "";
		char *file = must(text_escape(probe->location.module->name));
		char *name =
			must(text_escape(function == NO_FUNCTION ? "(reached by a tail call)"
								 : plan->functions[function].name));

		printf("%s\t%#" PRIx64 "\t%s%s%s\t%s\n", file, probe->location.address,
		       roles & SITE_ENTRY ? "entry" : "", roles & SITE_ENTRY && *exit ? "," : "",
		       exit, name);
		free(file);
		free(name);
	}
}

static void identify(const struct process *process, struct entry *entry)
{
	const size_t comm_max = 15;
	FILE *status = fdopen(openat(process->proc_fd, "status", O_RDONLY | O_CLOEXEC), "r");
	const char *executable = process->modules[0]->name;
	char *line = NULL;
	size_t size = 0;

	snprintf(entry->id, sizeof(entry->id), "%d-attach%d", process->pid, getpid());
	entry->pid = (uint32_t)process->pid;
	entry->processes = 1;
	while (status && getline(&line, &size, status) > 0) {
		char *rest = line, *key = strsep(&rest, "\t"), *first = strsep(&rest, "\t\n");

		if (!strcmp(key, "Name:") && strncmp(first, executable, comm_max) != 0)
			entry->name = must(strdup(first));
		else if (!strcmp(key, "Uid:"))
			entry->uid = (uint32_t)strtoul(rest, NULL, 10); /* the effective one */
		else if (!strcmp(key, "NSpid:"))
			entry->ns_pid = (uint32_t)strtoul(strrchr(rest, '\t') ?: rest, NULL, 10);
	}
	if (!entry->name)
		entry->name = must(strdup(executable));
	free(line);
	if (status)
		fclose(status);
}

static bool has_ended(const struct process *process)
{
	return poll(&(struct pollfd){ .fd = process->pidfd, .events = POLLIN }, 1, 0) > 0;
}

/* The daemon is optional, and takes an entry that is not running for the last. */
static int read_and_submit(struct session *session, struct entry *entry, uint64_t now_ns)
{
	int error = entry_copy(entry, &session->identity);

	entry->wall_ns = now_ns - session->began_ns;
	entry->running = !session->meter.has_stopped;
	if (!error)
		error = meter_read(&session->meter, entry);
	if (!error && client_submit)
		client_submit(runtime_dir(), entry);
	return error;
}

/* A terminal sends its signals to the command too. Others are for us to pass on. */
static void take_signal(const struct session *session)
{
	struct signalfd_siginfo signal;

	if (read(session->signal_fd, &signal, sizeof(signal)) > 0 && session->options->command &&
	    signal.ssi_code != SI_KERNEL)
		kill(session->process.pid, (int)signal.ssi_signo);
}

/* Gives whether the process ended or a signal came. */
static bool await(const struct session *session, uint64_t timeout_ns)
{
	struct pollfd events[] = { { .fd = session->signal_fd, .events = POLLIN },
				   { .fd = session->process.pidfd, .events = POLLIN } };
	struct timespec timeout = { (time_t)(timeout_ns / NS_PER_SECOND),
				    (long)(timeout_ns % NS_PER_SECOND) };

	if (ppoll(events, ARRAY_SIZE(events), &timeout, NULL) <= 0)
		return false;
	if (events[0].revents)
		take_signal(session);
	return true;
}

static void measure(struct session *session)
{
	uint64_t duration_ns = session->options->duration_ns;
	uint64_t end_ns = duration_ns ? saturating_add(session->began_ns, duration_ns) : UINT64_MAX;
	uint64_t now_ns = session->began_ns;

	while (!await(session, min_u64(saturating_sub(end_ns, now_ns), SUBMIT_INTERVAL_NS)) &&
	       (now_ns = clock_ns(CLOCK_MONOTONIC)) < end_ns) {
		struct entry entry = { 0 };

		read_and_submit(session, &entry, now_ns);
		entry_clear(&entry);
		now_ns = clock_ns(CLOCK_MONOTONIC);
	}
}

static bool report(struct session *session)
{
	const struct attach_options *options = session->options;
	uint64_t ended_ns = clock_ns(CLOCK_MONOTONIC);
	struct entry entry = { 0 };
	struct snapshot snapshot = { .time_ns = clock_ns(CLOCK_REALTIME),
				     .entries = &entry,
				     .entry_count = 1 };

	meter_stop(&session->meter);

	int error = read_and_submit(session, &entry, ended_ns);

	entry.running = !has_ended(&session->process);
	if (error)
		complain("cannot read the figures: %s", strerror(-error));
	else /* A command's output is its own. */
		error = output_write(&options->output, options->command ? stderr : stdout,
				     &snapshot);
	entry_clear(&entry);
	return !error;
}

static bool start(struct session *session)
{
	const struct plan *plan = &session->plan;
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGHUP);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	session->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
	identify(&session->process, &session->identity);
	if (!meter_start(&session->meter, &session->process, plan, session->options->clock))
		return false;
	session->began_ns = clock_ns(CLOCK_MONOTONIC);
	session->identity.start_ns = clock_ns(CLOCK_REALTIME);
	if (!session->options->command)
		complain("timing %zu function%s of %s (%d) with %zu probe%s; Ctrl-C stops",
			 plan->function_count, plan->function_count == 1 ? "" : "s",
			 session->identity.name, session->process.pid, plan->probe_count,
			 plan->probe_count == 1 ? "" : "s");
	return true;
}

static int exit_status_of(int wait_status)
{
	return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 128 + WTERMSIG(wait_status);
}

static int run(struct session *session, pid_t pid)
{
	const struct attach_options *options = session->options;
	int wait_status = 0;

	if (!process_open(&session->process, pid) ||
	    !plan_make(&session->process, &options->request, &session->plan))
		return EXIT_FAILURE;
	if (options->lists_only) {
		list_probes(&session->plan);
		return EXIT_SUCCESS;
	}
	if (!start(session))
		return EXIT_FAILURE;
	if (options->command)
		launch_release(pid);
	measure(session);

	bool reported = report(session);

	meter_close(&session->meter);
	while (options->command && !waitpid(pid, &wait_status, WNOHANG))
		await(session, SUBMIT_INTERVAL_NS);
	return wait_status ? exit_status_of(wait_status) : reported ? EXIT_SUCCESS : EXIT_FAILURE;
}

int attach_session(const struct attach_options *options)
{
	struct session session = { .options = options, .process = PROCESS_NONE, .signal_fd = -1 };
	pid_t pid = options->pid;
	int status;

	if (options->command) {
		pid = fork();
		if (!pid) {
			launch_prepare();
			execvp(options->command[0], options->command);
			err(errno == ENOENT ? 127 : 126, "cannot run %s", options->command[0]);
		}
		if (!launch_hold(pid, &status))
			return exit_status_of(status);
	}
	status = run(&session, pid);
	/* A command that is still held has run none of its own code. */
	if (options->command && !session.began_ns && !kill(pid, SIGKILL))
		waitpid(pid, NULL, 0);
	meter_close(&session.meter);
	plan_clear(&session.plan);
	process_close(&session.process);
	entry_clear(&session.identity);
	if (session.signal_fd >= 0)
		close(session.signal_fd);
	return status;
}
