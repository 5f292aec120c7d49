#include "daemon/broker/background.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define USER_JOBS_MAX 256
#define STACK_SIZE (256 << 10)
#define JOB_WAIT_MS 500

struct closing {
	struct job job;
	int fd;
};

static void *run(void *argument)
{
	struct job *job = argument;

	job->work(job);
	(void)!write(job->report_fd, &argument, sizeof(argument));
	return NULL;
}

static int on_report(sd_event_source *source, int fd, uint32_t events, void *unused)
{
	void *reported;

	(void)source, (void)events, (void)unused;
	if (read(fd, &reported, sizeof(reported)) == sizeof(reported)) {
		struct job *job = reported;

		pthread_join(job->thread, NULL);
		LIST_REMOVE(job, link);
		job->done(job);
	}
	return 0;
}

int background_open(struct background *background, sd_event *loop)
{
	if (pipe2(background->reports, O_CLOEXEC) < 0)
		return -errno;
	return sd_event_add_io(loop, &background->source, background->reports[0], EPOLLIN,
			       on_report, NULL);
}

bool background_wait(struct background *background)
{
	struct pollfd report = { background->reports[0], POLLIN, 0 };

	while (!LIST_EMPTY(&background->jobs)) {
		if (poll(&report, 1, JOB_WAIT_MS) != 1)
			return false;
		on_report(NULL, report.fd, 0, NULL);
	}
	return true;
}

void background_close(struct background *background)
{
	if (background->source) {
		close(background->reports[0]);
		close(background->reports[1]);
	}
	background->source = sd_event_source_disable_unref(background->source);
}

int background_start(struct background *background, struct job *job)
{
	pthread_attr_t attributes;
	sigset_t all, before;

	job->report_fd = background->reports[1];
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	/* Signals are for the loop's thread. */
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);

	int error = pthread_create(&job->thread, &attributes, run, job);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);
	if (!error)
		LIST_INSERT_HEAD(&background->jobs, job, link);
	return -error;
}

bool background_is_stalled_by(const struct background *background, uid_t uid)
{
	size_t count = 0;

	for (const struct job *job = LIST_FIRST(&background->jobs); job; job = LIST_NEXT(job, link))
		count += job->uid == uid;
	return count >= USER_JOBS_MAX;
}

static void do_close(struct job *job)
{
	close(((struct closing *)job)->fd);
}

static void free_job(struct job *job)
{
	free(job);
}

void background_close_fd(struct background *background, uid_t uid, int fd)
{
	struct closing *closing = malloc(sizeof(*closing));

	if (closing)
		*closing =
			(struct closing){ { .work = do_close, .done = free_job, .uid = uid }, fd };
	if (!closing || background_start(background, &closing->job)) {
		free(closing);
		close(fd);
	}
}
