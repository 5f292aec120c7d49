#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/clock/assess.h"
#include "common/clock/timer.h"
#include "daemon/broker/state.h"
#include "daemon/log.h"

#define ACCEPT_RETRY_US 10000
#define PREPARING_NS_MAX (2 * NS_PER_SECOND)

static void note_facts(struct broker *broker)
{
	const struct message_features *features = &broker->catalogue.features;

	broker->facts.timer_hz = features->has_timer ? features->clocks[CLK_TICKS].hz : 0;
	for (size_t i = 0; i < CLK_COUNT; i++) {
		broker->facts.overhead[i] = features->clocks[i].overhead;
		broker->facts.resolution[i] = features->clocks[i].resolution;
	}
}

void broker_check_again(struct broker *broker)
{
	if (catalogue_check_again(&broker->catalogue))
		note_facts(broker);
}

int broker_new(const struct broker_settings *settings, struct broker **broker)
{
	struct broker *made = calloc(1, sizeof(*made));

	if (!made)
		return -ENOMEM;
	made->settings = *settings;
	made->warm_up_fd = -1;
	catalogue_init(&made->catalogue, settings->clock);
	note_facts(made);
	*broker = made;
	return 0;
}

void broker_free(struct broker *broker)
{
	if (!broker)
		return;
	sd_event_source_disable_unref(broker->listener);

	/* These may still welcome programs, which lends the liveness page and can start a job. */
	bool is_idle = background_wait(&broker->background);

	handover_close(&broker->handover);
	is_idle = is_idle && background_wait(&broker->background);
	liveness_close(&broker->liveness);
	if (!is_idle)
		return; /* a job that a client holds up may still be using the rest */
	quotas_clear(&broker->quotas);
	programs_clear(&broker->programs);
	interrupt_timer_close(&broker->interrupt_timer);
	background_close(&broker->background);
	sched_free(broker->sched);
	if (broker->warm_up_fd >= 0)
		close(broker->warm_up_fd);
	sd_event_unref(broker->loop);
	free(broker);
}

const struct clock_facts *broker_clock_facts(const struct broker *broker)
{
	return &broker->facts;
}

bool broker_has_backlog(const struct broker *broker)
{
	return !STAILQ_EMPTY(&broker->handover.line);
}

struct daemon_defaults broker_defaults(const struct broker *broker, bool allowed)
{
	const struct message_features *features = &broker->catalogue.features;
	bool needs_note = features->set_clock && features->set_clock != features->default_clock;

	/* It is when a thread asks that a PMU which was taken is tried again. */
	bool may_change = features->clocks[CLK_CYCLES].support.cause == CAUSE_TAKEN ||
			  features->clocks[CLK_CYCLES_USER].support.cause == CAUSE_TAKEN;

	if (!allowed || needs_note || may_change || !features->clocks[CLK_CPUTICKS].support.usable)
		return (struct daemon_defaults){ .clock = CLK_NONE };
	return (struct daemon_defaults){ .clock = features->default_clock,
					 .has_bpf = features->bpf.usable };
}

/* Programs that found the queue full have given up, and wait to be found. */
static void note_queue(struct broker *broker, int listen_fd)
{
	broker->accepted_in_a_row++;
	if (poll(&(struct pollfd){ listen_fd, POLLIN, 0 }, 1, 0) == 1)
		return;
	if (broker->accepted_in_a_row >= BROKER_BACKLOG) {
		log_line("the socket's queue may have been full, and short programs turned away");
		discover_all(broker);
	}
	broker->accepted_in_a_row = 0;
}

static int on_connection(sd_event_source *source, int listen_fd, uint32_t events, void *userdata)
{
	struct broker *broker = userdata;

	(void)events;
	/* What waits in systemd's socket outlives the daemon. The line does not. */
	if (broker->settings.socket_is_kept && handover_pause(&broker->handover, source))
		return 0;

	int fd = accept4(listen_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	if (fd >= 0) {
		exchange_begin(broker, fd);
		note_queue(broker, listen_fd);
	} else if (errno != EAGAIN) {
		usleep(ACCEPT_RETRY_US); /* the machine is out of files or memory: do not spin */
	}
	return 0;
}

void broker_stop_accepting(struct broker *broker)
{
	broker->handover.paused = NULL;
	broker->listener = sd_event_source_disable_unref(broker->listener);
}

bool broker_awaits_hello(const struct broker *broker)
{
	const struct connection *each = LIST_FIRST(&broker->quotas.connections);

	while (each && !each->expendable)
		each = LIST_NEXT(each, among_all);
	return each;
}

static void start_bpf(struct broker *broker)
{
	int error = sched_new(broker->loop, &broker->background, programs_welcome_waiting, broker,
			      &broker->sched);

	catalogue_set_bpf(&broker->catalogue, error);
	if (!error && broker->settings.is_private) {
		sched_stay_attached(broker->sched);
		sched_prepare(broker->sched, getuid());
	}
}

static void await_background(struct broker *broker)
{
	uint64_t until_ns = clock_ns(CLOCK_MONOTONIC) + PREPARING_NS_MAX;

	while (!LIST_EMPTY(&broker->background.jobs) && clock_ns(CLOCK_MONOTONIC) < until_ns &&
	       sd_event_run(broker->loop, PREPARING_NS_MAX / 10000) >= 0)
		continue;
}

int broker_prepare(struct broker *broker, sd_event *loop, int link_fd)
{
	broker->loop = sd_event_ref(loop);
	broker->warm_up_fd = warm_up_event_open();
	quotas_init(&broker->quotas);
	programs_init(&broker->programs);

	int error = liveness_open(&broker->liveness);

	error = error ?: interrupt_timer_open(&broker->interrupt_timer, loop);
	error = error ?: background_open(&broker->background, loop);
	error = error ?: handover_open(&broker->handover, loop, link_fd);
	if (error)
		return error;
	if (broker->settings.use_bpf)
		start_bpf(broker);
	if (!broker->settings.is_private)
		discover_all(broker);
	await_background(broker);
	return 0;
}

int broker_listen(struct broker *broker, int listen_fd)
{
	/* Those that started since the last search found no socket. */
	if (!broker->settings.is_private)
		discover_all(broker);

	int error = sd_event_add_io(broker->loop, &broker->listener, listen_fd, EPOLLIN,
				    on_connection, broker);

	return error ?: sd_event_source_set_priority(broker->listener, PRIORITY_ACCEPT);
}
