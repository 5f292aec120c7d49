/* One run of `attach` that patches a command. */
#include "ctl/attach/session.h"

#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

#include "ctl/attach/complain.h"
#include "ctl/attach/patch/preload.h"
#include "ctl/attach/patch/report.h"
#include "ctl/command.h"
#include "ctl/recorder.h"

struct patch_session {
	const struct attach_options *options;
	bool is_nested; /* in `run` or `diff --run`, which collects the figures itself */
	struct recorder recorder;
	struct server server;
	struct snapshot snapshot;
	uint64_t cpu_ns;
};

static uint64_t children_cpu_ns(void)
{
	struct rusage usage;
	struct timeval sum;

	getrusage(RUSAGE_CHILDREN, &usage);
	timeradd(&usage.ru_utime, &usage.ru_stime, &sum);
	return (uint64_t)sum.tv_sec * NS_PER_SECOND + (uint64_t)sum.tv_usec * 1000;
}

static int fall_back(const struct attach_options *options)
{
	if (geteuid())
		explain("Kernel probes may work instead, but they need root.");
	else if (!options->request.pattern_count)
		explain("Name some functions, and kernel probes will be tried instead.");
	else {
		complain("using kernel probes, which cost microseconds a call");
		return probe_session(options);
	}
	return EXIT_FAILURE;
}

/* A process that called no timed function has told the daemon nothing. */
static void add_idle_entry(struct patch_session *session)
{
	struct entry *entry = must(snapshot_add_entry(&session->snapshot));

	entry->name = must(strdup(session->server.planner.files.modules[0]->name));
	entry->uid = geteuid();
	entry->processes = 1;
}

static int report(struct patch_session *session)
{
	struct snapshot *snapshot = &session->snapshot;

	if (snapshot->entry_count > 1 && snapshot_fold_by_program(snapshot))
		must(NULL);
	if (!snapshot->entry_count)
		add_idle_entry(session);
	snapshot->time_ns = clock_ns(CLOCK_REALTIME);
	patch_annotate(&session->server, session->cpu_ns, snapshot);
	/* The command keeps stdout to itself. */
	return output_write(&session->options->output, stderr, snapshot) ? EXIT_FAILURE : 0;
}

static int conclude(struct patch_session *session)
{
	switch (session->server.verdict) {
	case VERDICT_RUN:
		return session->is_nested ? EXIT_SUCCESS : report(session);
	case VERDICT_LISTED:
		patch_list(&session->server.planner);
		return EXIT_SUCCESS;
	case VERDICT_REFUSED:
		patch_print_refusals(&session->server.planner);
		return fall_back(session->options);
	case VERDICT_NONE:
		complain("nothing was timed, because %s never loaded the patcher",
			 *session->options->command);
		return EXIT_FAILURE;
	default:
		return EXIT_FAILURE;
	}
}

static int record(struct patch_session *session)
{
	char **command = session->options->command;

	if (!session->is_nested)
		return recorder_run(&session->recorder, command, 0, &session->snapshot);

	pid_t pid = command_start(command, NULL);

	if (pid < 0)
		return -pid;
	server_serve(pid, &session->server);
	session->recorder.wait_status = command_wait(pid);
	return 0;
}

static int run(struct patch_session *session)
{
	if ((!session->is_nested && recorder_open(&session->recorder)) ||
	    !server_open(&session->server))
		return EXIT_OWN_FAILURE;
	unsetenv("CYCLESTAT"); /* it may be `off` */
	preload_begin();

	int status = record(session);

	session->cpu_ns = children_cpu_ns();
	preload_end();
	return status;
}

int patch_session(const struct attach_options *options)
{
	struct patch_session session = {
		.options = options,
		.is_nested = getenv("CYCLESTAT_RUN"),
		.recorder = { .clock = options->clock,
			      .attend = server_serve,
			      .context = &session.server },
		.server = { .planner.request = &options->request,
			    .recorder = &session.recorder,
			    .budget_ppm = options->budget_ppm,
			    .duration_ns = options->duration_ns,
			    .lists_only = options->lists_only },
	};
	const char *obstacle = preload_obstacle(*options->command);

	if (obstacle) {
		complain("cannot patch %s: %s", *options->command, obstacle);
		return fall_back(options);
	}

	int status = run(&session);
	enum verdict verdict = session.server.verdict;
	bool has_run = !status && (verdict == VERDICT_RUN || verdict == VERDICT_NONE);

	private_daemon_dismiss(&session.recorder.daemon);
	status = status == EXIT_OWN_FAILURE ? EXIT_FAILURE : status ?: conclude(&session);
	if (!session.is_nested)
		recorder_close(&session.recorder);
	server_clear(&session.server);
	snapshot_clear(&session.snapshot);
	return has_run ? command_exit_status(session.recorder.wait_status) ?: status : status;
}
