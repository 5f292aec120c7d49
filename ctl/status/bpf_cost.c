#include "ctl/status/bpf_cost.h"

#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/abi/message.h"
#include "common/base/saturate.h"
#include "common/clock/timer.h"

#define ROUNDS 15
#define ROUND_TRIPS 200
#define THREADS 20
#define WELCOME_WAIT_MS 2000

/* CPU time, so that a busy machine matters little. */
struct costs {
	uint64_t switch_ns, thread_ns;
};

struct worker {
	pid_t pid;
	int fd; /* each byte sent here is answered by a round's costs */
};

static int there[2], back[2];

static void *echo(void *unused)
{
	for (char byte; read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;)
		continue;
	return unused;
}

/* That is when a thread gets its slot. Yielding is no switch if nothing else can run. */
static void *leave_cpu_once(void *unused)
{
	usleep(1);
	return unused;
}

static struct costs time_round(void)
{
	uint64_t start_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	pthread_t thread;
	char byte = 0;

	for (int i = 0; i < ROUND_TRIPS; i++)
		if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
			_exit(EXIT_FAILURE);

	uint64_t middle_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);

	for (int i = 0; i < THREADS; i++)
		if (pthread_create(&thread, NULL, leave_cpu_once, NULL) ||
		    pthread_join(thread, NULL))
			_exit(EXIT_FAILURE);
	return (struct costs){ (middle_ns - start_ns) / ROUND_TRIPS / 2,
			       (clock_ns(CLOCK_PROCESS_CPUTIME_ID) - middle_ns) / THREADS };
}

/* With no segment, it appears in no report. */
static bool be_followed(const char *directory)
{
	static const struct message_header hello = MESSAGE_HEADER(MESSAGE_HELLO);
	struct pollfd answer = { message_connect(directory), POLLIN, 0 };
	struct message_welcome welcome = { 0 };

	return answer.fd >= 0 && !message_send(answer.fd, &hello, sizeof(hello), NULL, 0) &&
	       poll(&answer, 1, WELCOME_WAIT_MS) == 1 &&
	       message_receive_with(answer.fd, &welcome, sizeof(welcome), NULL, 0) > 0 &&
	       welcome.slot_owner;
}

static _Noreturn void work(int fd, int cpu, const char *directory)
{
	pthread_t thread;
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET((size_t)cpu, &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus) || pipe(there) || pipe(back) ||
	    (directory && !be_followed(directory)) || pthread_create(&thread, NULL, echo, NULL))
		_exit(EXIT_FAILURE);
	for (char byte; read(fd, &byte, 1) == 1;) {
		struct costs costs = time_round();

		send(fd, &costs, sizeof(costs), MSG_NOSIGNAL);
	}
	_exit(EXIT_SUCCESS);
}

/* It is followed unless the directory is NULL. */
static struct worker start_worker(int cpu, const char *directory)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return (struct worker){ -1, -1 };

	struct worker worker = { fork(), ends[0] };

	if (!worker.pid) {
		close(ends[0]);
		work(ends[1], cpu, directory);
	}
	close(ends[1]);
	return worker;
}

static void stop_worker(struct worker worker)
{
	if (worker.fd >= 0)
		close(worker.fd);
	if (worker.pid > 0)
		waitpid(worker.pid, NULL, 0);
}

static bool keep_least(struct worker worker, struct costs *least)
{
	struct costs costs;

	if (send(worker.fd, "", 1, MSG_NOSIGNAL) != 1 ||
	    read(worker.fd, &costs, sizeof(costs)) != sizeof(costs))
		return false;
	least->switch_ns = min_u64(least->switch_ns, costs.switch_ns);
	least->thread_ns = min_u64(least->thread_ns, costs.thread_ns);
	return true;
}

void bpf_cost_measure(const char *directory, struct clock_info *cputicks)
{
	struct costs plain = { UINT64_MAX, UINT64_MAX }, followed = plain;
	int cpu = sched_getcpu(), round = 0;
	struct worker first = start_worker(cpu, NULL), second = start_worker(cpu, directory);

	while (round < ROUNDS && keep_least(second, &followed) && keep_least(first, &plain))
		round++;
	stop_worker(second);
	stop_worker(first);
	if (round < ROUNDS)
		return;
	cputicks->switch_ns = (uint32_t)saturating_sub(followed.switch_ns, plain.switch_ns);
	cputicks->thread_ns = (uint32_t)saturating_sub(followed.thread_ns, plain.thread_ns);
}
