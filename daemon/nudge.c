#include "daemon/nudge.h"

#include <errno.h>
#include <signal.h>

#define INTERVAL_US 2000

static void do_nothing(int signal)
{
	(void)signal;
}

static int stop(sd_event_source *source, uint64_t now, void *userdata)
{
	const struct nudge *nudge = userdata;

	(void)source, (void)now;
	timer_settime(nudge->timer, 0, &(struct itimerspec){ 0 }, NULL);
	return 0;
}

int nudge_open(struct nudge *nudge, sd_event *loop)
{
	struct sigaction action = { .sa_handler = do_nothing, .sa_flags = SA_RESTART };
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGURG };
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGURG);
	if (sigaction(SIGURG, &action, NULL) < 0 || sigprocmask(SIG_UNBLOCK, &signals, NULL) < 0 ||
	    timer_create(CLOCK_MONOTONIC, &event, &nudge->timer) < 0)
		return -errno;

	int error = sd_event_add_time(loop, &nudge->stop, CLOCK_MONOTONIC, 0, 1, stop, nudge);

	return error ? error : sd_event_source_set_enabled(nudge->stop, SD_EVENT_OFF);
}

void nudge_close(struct nudge *nudge)
{
	if (nudge->stop)
		timer_delete(nudge->timer);
	nudge->stop = sd_event_source_disable_unref(nudge->stop);
}

void nudge_start(struct nudge *nudge)
{
	const struct timespec interval = { .tv_nsec = INTERVAL_US * 1000 };

	if (sd_event_source_get_enabled(nudge->stop, NULL) > 0)
		return;
	timer_settime(nudge->timer, 0, &(struct itimerspec){ interval, interval }, NULL);
	sd_event_source_set_time_relative(nudge->stop, INTERVAL_US / 2);
	sd_event_source_set_enabled(nudge->stop, SD_EVENT_ONESHOT);
}
