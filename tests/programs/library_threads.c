/* Programs whose threads, children and descriptors make a daemon's part hard. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "common/abi/message.h"
#include "tests/programs/scenario.h"

static pthread_barrier_t together;

static void nap(const char *name, useconds_t microseconds)
{
	struct cyclestat_span span = cyclestat_begin(cyclestat_get(name));

	usleep(microseconds);
	cyclestat_end(&span);
}

static void *nap_together(void *unused)
{
	pthread_barrier_wait(&together);
	nap("job", 20000);
	pthread_barrier_wait(&together);
	return unused;
}

static void burst(void)
{
	pthread_barrier_init(&together, NULL, (unsigned)number_argument());
	in_threads((size_t)number_argument(), nap_together, NULL);
}

static void forks(void)
{
	time_regions("parent", 1);
	for (long i = 0; i < number_argument(); i++) {
		if (!fork()) {
			nap("job", 2000);
			_exit(0);
		}
	}
	while (wait(NULL) > 0)
		continue;
}

static void one_nap(void)
{
	nap("job", 200);
}

static void *open_beside_others(void *unused)
{
	static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;

	pthread_barrier_wait(&together);
	CYCLESTAT_SCOPE("job");
	pthread_mutex_lock(&one_at_a_time);
	REQUIRE(close(open("/dev/null", O_RDONLY)) == 0);
	pthread_mutex_unlock(&one_at_a_time);
	return unused;
}

/* The library may use only the last dozen descriptors. */
static void near_the_limit(void)
{
	int last = 0;

	for (int fd; (fd = dup(STDOUT_FILENO)) >= 0;)
		last = fd;
	closefrom(last - 12);
	pthread_barrier_init(&together, NULL, 200);
	in_threads(200, open_beside_others, NULL);
}

static void *record_until_told(void *unused)
{
	while (access("stop", F_OK) != 0)
		nap("job", 5000);
	return unused;
}

static void *announce_and_record(void *unused)
{
	nap("job", 5000);
	announce("ready");
	return record_until_told(unused);
}

static void busy_threads(void)
{
	in_threads((size_t)number_argument(), announce_and_record, NULL);
}

static void kill_on_sockets(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_socket, 1, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_connect, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		      &(struct sock_fprog){ ARRAY_SIZE(code), code }) == 0);
}

static void *last_nap(void *unused)
{
	nap("last", 20000);
	return unused;
}

/* With an argument, it also closes every descriptor. */
static void sandboxed(void)
{
	time_regions("first", 1);
	if (argument)
		closefrom(3);
	kill_on_sockets();
	announce("ready");
	record_until_told(NULL);
	in_threads(1, last_nap, NULL);
}

static void close_all(void)
{
	time_regions("region", 80);
	closefrom(3);
	announce("ready");
	await("go");
	time_regions("region", 320);
	announce("done");
	pause();
}

static void close_all_at_once(void)
{
	time_regions("first", 1);
	closefrom(3);
	record_until_told(NULL);
}

static void sandboxed_when_told(void)
{
	time_regions("first", 1);
	closefrom(3);
	announce("ready");
	await("go");
	kill_on_sockets();
	last_nap(NULL);
}

static void main_thread_ends(void)
{
	pthread_t thread;

	REQUIRE(pthread_create(&thread, NULL, record_until_told, NULL) == 0);
	pthread_exit(NULL);
}

/* It blocks, since looking for a file would be work that grows with the wait. */
static void sleeps_until_told(void)
{
	for (int i = 0; i < 20; i++)
		nap("job", 5000);
	CYCLESTAT_SCOPE("through");
	announce("ready");
	usleep(500000);
	REQUIRE(close(open("fifo", O_RDONLY)) == 0);
}

static void workers_in_a_chroot(void)
{
	time_regions("parent", 1);
	REQUIRE(chroot(".") == 0);
	announce("ready");
	await("go");
	for (int i = 0; i < 3; i++) {
		pid_t child = fork();

		for (int naps = 0; !child && naps < 10; naps++)
			nap("job", 5000);
		if (!child)
			_exit(0);
		reap(child);
	}
	_exit(0); /* a leak checker would need /proc */
}

static void spawn_with_vfork(void)
{
	pid_t child = vfork(); /* NOLINT: that is the point */

	if (!child) {
		time_regions("helper", 1); /* NOLINT */
		execlp("sleep", "sleep", "0.3", NULL);
		_exit(1);
	}
	reap(child);
}

static void vforks(void)
{
	cyclestat_get("helper");
	for (int i = 0; i < 2; i++) {
		CYCLESTAT_SCOPE("spawn");
		spawn_with_vfork();
	}
}

static void vfork_first(void)
{
	spawn_with_vfork();
	vforks();
}

#define ROUNDS 51
#define TRIPS 1000

static int there[2], back[2];

/* Both threads time their own halves of the trips, and end together. */
static void time_round_trips(const char *name, int regions, bool echoes)
{
	struct cyclestat *stat = cyclestat_get(name);
	char byte = 0;

	pthread_barrier_wait(&together);
	for (int region = 0; region < regions; region++) {
		struct cyclestat_span span = cyclestat_begin(stat);

		for (int i = 0; i < TRIPS / regions; i++) {
			REQUIRE(echoes || write(there[1], &byte, 1) == 1);
			REQUIRE(read(echoes ? there[0] : back[0], &byte, 1) == 1);
			REQUIRE(!echoes || write(back[1], &byte, 1) == 1);
		}
		cyclestat_end(&span);
	}
	pthread_barrier_wait(&together);
}

static void *echo(void *unused)
{
	for (int round = 0; round < ROUNDS; round++) {
		time_round_trips("short", 10, true);
		time_round_trips("long", 1, true);
	}
	return unused;
}

/*
 * What the regions read, over the process's CPU time. One thread's would not do: which of the two
 * the kernel charges for a switch depends on what else runs, and moves a share by up to 15%.
 */
static double share_of_round_trips(const char *name, int regions)
{
	struct cyclestat *stat = cyclestat_get(name);
	uint64_t total_before = figures_of(stat).total;
	uint64_t start_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);

	time_round_trips(name, regions, false);

	uint64_t cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns;

	return (double)(figures_of(stat).total - total_before) / (double)cpu_ns;
}

/*
 * Prints, for each round, the share of short regions over that of a long one, whose switches
 * overflow a switch log. The rounds are brief, so that a hypervisor takes time from few of them.
 */
static void round_trips(void)
{
	pthread_t thread;
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET((size_t)sched_getcpu(), &cpus);
	REQUIRE(!sched_setaffinity(0, sizeof(cpus), &cpus) && !pipe(there) && !pipe(back));
	time_regions("set-up", 1);
	await_daemon();
	pthread_barrier_init(&together, NULL, 2);
	REQUIRE(pthread_create(&thread, NULL, echo, NULL) == 0);
	for (int round = 0; round < ROUNDS; round++) {
		double of_short = share_of_round_trips("short", 10);

		printf("%.3f\n", of_short / share_of_round_trips("long", 1));
	}
	pthread_join(thread, NULL);
}

/* One thread that never pauses, and one that sleeps through whatever happens. Prints the count. */
static void *sleep_through(void *unused)
{
	CYCLESTAT_SCOPE("through");
	pthread_barrier_wait(&together);
	return unused;
}

static void hot_and_asleep(void)
{
	pthread_t thread;
	long count = 0;

	pthread_barrier_init(&together, NULL, 2);
	REQUIRE(pthread_create(&thread, NULL, sleep_through, NULL) == 0);
	for (; access("stop", F_OK) != 0; count += 10000)
		time_regions("hot", 10000);
	pthread_barrier_wait(&together);
	pthread_join(thread, NULL);
	printf("%ld\n", count);
}

/* The last page in use has not been written by any record. */
static void paged_out(void)
{
	char line[512], name[32];
	void *start = NULL;

	for (int i = 0; i < 100; i++) {
		snprintf(name, sizeof(name), "wide %d", i);
		cyclestat_record(cyclestat_get_linear(name, 65536, 1), 1);
	}

	FILE *maps = fopen("/proc/self/maps", "re");

	REQUIRE(maps);
	while (!start && fgets(line, sizeof(line), maps))
		if (strstr(line, "memfd:cyclestat:"))
			REQUIRE(sscanf(line, "%p", &start) == 1);
	fclose(maps);
	REQUIRE(madvise(start, 1 << 20, MADV_PAGEOUT) == 0);
}

static void passes_a_descriptor(void)
{
	int pair[2];

	REQUIRE(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair) == 0);
	REQUIRE((errno = -message_send(pair[0], "", 1, pair, 1)) == 0);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(burst),
		SCENARIO(forks),
		SCENARIO(one_nap),
		SCENARIO(near_the_limit),
		SCENARIO(busy_threads),
		SCENARIO(sandboxed),
		SCENARIO(close_all),
		SCENARIO(close_all_at_once),
		SCENARIO(sandboxed_when_told),
		SCENARIO(main_thread_ends),
		SCENARIO(sleeps_until_told),
		SCENARIO(workers_in_a_chroot),
		SCENARIO(vforks),
		SCENARIO(vfork_first),
		SCENARIO(round_trips),
		SCENARIO(hot_and_asleep),
		SCENARIO(passes_a_descriptor),
		SCENARIO(paged_out),
	};

	return play(argc, argv, scenarios, ARRAY_SIZE(scenarios));
}
