#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/clock/assess.h"
#include "daemon/broker/state.h"

#define ACCEPT_RETRY_US 10000

int broker_new(const struct broker_settings *settings, struct broker **broker)
{
	struct broker *made = calloc(1, sizeof(*made));

	if (!made)
		return -ENOMEM;
	made->settings = *settings;
	made->warm_up_fd = -1;
	catalogue_init(&made->catalogue, settings->clock);

	const struct message_features *features = &made->catalogue.features;

	made->facts.timer_hz = features->has_timer ? features->clocks[CLK_TICKS].hz : 0;
	for (size_t i = 0; i < CLK_COUNT; i++) {
		made->facts.overhead[i] = features->clocks[i].overhead;
		made->facts.resolution[i] = features->clocks[i].resolution;
	}
	*broker = made;
	return 0;
}

void broker_free(struct broker *broker)
{
	if (!broker)
		return;
	sd_event_source_disable_unref(broker->listener);
	handover_close(&broker->handover);
	liveness_close(&broker->liveness);
	quotas_clear(&broker->quotas);
	interrupt_timer_close(&broker->interrupt_timer);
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

static int on_connection(sd_event_source *source, int listen_fd, uint32_t events, void *broker)
{
	int fd = accept4(listen_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

	(void)source, (void)events;
	if (fd >= 0)
		exchange_begin(broker, fd);
	else if (errno != EAGAIN)
		usleep(ACCEPT_RETRY_US); /* the machine is out of files or memory: do not spin */
	return 0;
}

int broker_serve(struct broker *broker, sd_event *loop, int listen_fd, int link_fd)
{
	broker->loop = sd_event_ref(loop);
	broker->warm_up_fd = warm_up_event_open();
	quotas_init(&broker->quotas);
	if (broker->settings.use_bpf)
		broker->catalogue.features.bpf = support_of_errno(sched_new(loop, &broker->sched));

	int error = liveness_open(&broker->liveness, &broker->facts);

	if (!error)
		error = interrupt_timer_open(&broker->interrupt_timer, loop);
	if (!error)
		error = handover_open(&broker->handover, loop, link_fd, &broker->liveness);
	if (!error)
		error = sd_event_add_io(loop, &broker->listener, listen_fd, EPOLLIN, on_connection,
					broker);
	return error ? error : sd_event_source_set_priority(broker->listener, PRIORITY_ACCEPT);
}
