#include "daemon/interrupt_timer.h"

#include <errno.h>
#include <signal.h>

#define INTERVAL_US 2000

static void do_nothing(int signal)
{
	(void)signal;
}

static int stop(sd_event_source *source, uint64_t now, void *userdata)
{
	const struct interrupt_timer *interrupt_timer = userdata;

	(void)source, (void)now;
	timer_settime(interrupt_timer->timer, 0, &(struct itimerspec){ 0 }, NULL);
	return 0;
}

int interrupt_timer_open(struct interrupt_timer *interrupt_timer, sd_event *loop)
{
	struct sigaction action = { .sa_handler = do_nothing, .sa_flags = SA_RESTART };
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGURG };
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGURG);
	if (sigaction(SIGURG, &action, NULL) < 0 || sigprocmask(SIG_UNBLOCK, &signals, NULL) < 0 ||
	    timer_create(CLOCK_MONOTONIC, &event, &interrupt_timer->timer) < 0)
		return -errno;

	int error = sd_event_add_time(loop, &interrupt_timer->stop, CLOCK_MONOTONIC, 0, 1, stop,
				      interrupt_timer);

	return error ? error : sd_event_source_set_enabled(interrupt_timer->stop, SD_EVENT_OFF);
}

void interrupt_timer_close(struct interrupt_timer *interrupt_timer)
{
	if (interrupt_timer->stop)
		timer_delete(interrupt_timer->timer);
	interrupt_timer->stop = sd_event_source_disable_unref(interrupt_timer->stop);
}

void interrupt_timer_start(struct interrupt_timer *interrupt_timer)
{
	const struct timespec interval = { .tv_nsec = INTERVAL_US * 1000 };

	if (sd_event_source_get_enabled(interrupt_timer->stop, NULL) > 0)
		return;
	timer_settime(interrupt_timer->timer, 0, &(struct itimerspec){ interval, interval }, NULL);
	sd_event_source_set_time_relative(interrupt_timer->stop, INTERVAL_US / 2);
	sd_event_source_set_enabled(interrupt_timer->stop, SD_EVENT_ONESHOT);
}
