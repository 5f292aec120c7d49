/* The scheduling slots that a real daemon keeps through BPF. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "bpf/sched.h"
#include "tests/broker/fixture.h"

#define MILLISECOND UINT64_C(1000000)

static pid_t start(void)
{
	require_root();

	pid_t pid = daemon_start(NULL);

	ck_assert_int_eq(door_features().bpf.error, 0);
	return pid;
}

static struct reply grant_slot(void)
{
	return door_grant(ask_for(CLK_TICKS, ASK_SCHED_SLOT));
}

struct totals {
	uint64_t wait_ns, switches;
	uint64_t kernel_wait_ns, kernel_switches;
};

static struct totals read_totals(const volatile struct sched_slot *slot)
{
	struct totals totals;
	char text[128] = "", *next;

	do {
		int fd = open("/proc/thread-self/schedstat", O_RDONLY);

		totals.switches = slot->switches;
		totals.wait_ns = slot->wait_ns;
		ck_assert_int_gt(read(fd, text, sizeof(text) - 1), 0);
		close(fd);
	} while (totals.switches != slot->switches);
	totals.kernel_wait_ns = strtoull(strchr(text, ' '), &next, 10);
	totals.kernel_switches = strtoull(next, NULL, 10);
	return totals;
}

static pid_t share_cpu_with_a_busy_process(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET((size_t)sched_getcpu(), &cpus);
	ck_assert_int_eq(sched_setaffinity(0, sizeof(cpus), &cpus), 0);

	pid_t child = fork();

	if (!child)
		for (prctl(PR_SET_PDEATHSIG, SIGKILL);;)
			;
	return child;
}

/* Not equal: some kernels leave out the tracepoint for the odd switch. */
static void assert_near(uint64_t ours, uint64_t kernels)
{
	ck_assert_double_eq_tol((double)ours / (double)kernels, 1, 0.05);
}

static void assert_wait_agrees_with_schedstat(bool sleeps)
{
	start();

	struct reply reply = grant_slot();
	const volatile struct sched_slot *slot = map_slot(&reply);
	pid_t rival = share_cpu_with_a_busy_process();

	/* A thread in this class does not preempt others when it wakes. */
	ck_assert_int_eq(sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 }), 0);
	usleep(1000);

	struct totals before = read_totals(slot);

	while (slot->wait_ns - before.wait_ns < 800 * MILLISECOND)
		if (sleeps)
			usleep(2000);

	struct totals after = read_totals(slot);

	kill(rival, SIGKILL);
	assert_near(after.switches - before.switches,
		    after.kernel_switches - before.kernel_switches);
	assert_near(after.wait_ns - before.wait_ns, after.kernel_wait_ns - before.kernel_wait_ns);
	ck_assert(daemon_stop());
}

START_TEST(wait_after_preemption_agrees_with_schedstat)
{
	assert_wait_agrees_with_schedstat(false);
}
END_TEST

START_TEST(wait_after_a_wake_up_agrees_with_schedstat)
{
	assert_wait_agrees_with_schedstat(true);
}
END_TEST

static uint64_t map_id(int fd)
{
	char path[48];

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", fd);
	return sum_field(path, "map_id:");
}

START_TEST(each_user_has_a_map_that_they_cannot_write)
{
	start();

	struct reply own = grant_slot(), again = grant_slot();
	int fd = own.attachments.fds[0];
	void *page = mmap(NULL, 4096, PROT_READ, MAP_SHARED, fd, 0);
	uint64_t own_id = map_id(fd);

	ck_assert(page != MAP_FAILED);
	ck_assert_int_lt(mprotect(page, 4096, PROT_READ | PROT_WRITE), 0);
	ck_assert(mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) == MAP_FAILED);
	ck_assert_uint_eq(again.grant.slot_owner, own.grant.slot_owner);

	/* The same thread, as another user, moves to that user's map. */
	const volatile struct sched_slot *old_slot = map_slot(&own);

	become(NOBODY);
	prctl(PR_SET_DUMPABLE, 1);

	struct reply other = grant_slot();

	ck_assert_uint_ne(map_id(other.attachments.fds[0]), own_id);
	ck_assert_uint_eq(map_slot(&other)->owner, other.grant.slot_owner);
	ck_assert_uint_eq(old_slot->owner, 0);
	ck_assert(daemon_stop());
}
END_TEST

static void *take_slot(void *unused)
{
	struct reply reply = grant_slot();
	const volatile struct sched_slot *slot = map_slot(&reply);

	(void)unused;
	ck_assert_uint_eq(slot->owner, reply.grant.slot_owner);
	return (void *)slot;
}

static void *pass_slot_and_exec(void *socket_fd)
{
	struct reply reply = grant_slot();
	int fd = *(int *)socket_fd;

	message_send(fd, &reply.grant, sizeof(reply.grant), reply.attachments.fds, 1);
	ck_assert_int_eq(read(fd, &reply, 1), 1);
	dup2(fd, STDIN_FILENO);
	execlp("cat", "cat", NULL);
	_exit(1);
}

START_TEST(a_slot_ends_when_its_thread_execs)
{
	start();
	for (int from_main_thread = 0; from_main_thread < 2; from_main_thread++) {
		int pair[2];
		pthread_t thread;

		ck_assert_int_eq(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair), 0);

		pid_t child = fork();

		if (!child && from_main_thread)
			pass_slot_and_exec(&pair[1]);
		if (!child) {
			pthread_create(&thread, NULL, pass_slot_and_exec, &pair[1]);
			pthread_join(thread, NULL);
		}

		struct reply reply = door_reply(pair[0]);
		const volatile struct sched_slot *slot = map_slot(&reply);

		ck_assert_uint_eq(slot->owner, reply.grant.slot_owner);
		ck_assert_int_eq(write(pair[0], "", 1), 1);
		EVENTUALLY(!slot->owner);
		close(pair[0]);
		assert_child_succeeded(child);
	}
	ck_assert(daemon_stop());
}
END_TEST

static size_t count_attachments(pid_t daemon)
{
	size_t count = 0;

	for (int fd = 0; fd < 100; fd++) {
		char path[48];

		snprintf(path, sizeof(path), "/proc/%d/fdinfo/%d", daemon, fd);
		count += sum_field(path, "link_id:") != 0;
	}
	return count;
}

static void *outlast_a_review(void *daemon)
{
	void *slot = take_slot(NULL);

	usleep(1500000);
	ck_assert_uint_gt(count_attachments(*(pid_t *)daemon), 0);
	return slot;
}

START_TEST(a_slot_ends_at_exit_and_the_last_detaches_the_programs)
{
	pid_t daemon = start();
	pthread_t thread;
	void *slot;

	ck_assert_uint_eq(count_attachments(daemon), 0);
	pthread_create(&thread, NULL, outlast_a_review, &daemon);
	pthread_join(thread, &slot);
	EVENTUALLY(!((const volatile struct sched_slot *)slot)->owner);
	EVENTUALLY(!count_attachments(daemon));

	const volatile struct sched_slot *later = take_slot(NULL);
	uint64_t switches = later->switches;

	EVENTUALLY(later->switches > switches);
	ck_assert(daemon_stop());
}
END_TEST

static bool gets_slot_as(uid_t user)
{
	int status = -1;
	pid_t child = fork();

	if (!child) {
		become(user);

		struct reply reply = grant_slot();

		_exit(!reply.grant.has_sched_slot ||
		      map_slot(&reply)->owner != reply.grant.slot_owner);
	}
	waitpid(child, &status, 0);
	return status == 0;
}

START_TEST(users_who_have_left_make_room_for_others)
{
	start();

	const volatile struct sched_slot *own = take_slot(NULL);
	uint64_t owner = own->owner;

	for (uid_t user = 1; user <= SCHED_USERS_MAX; user++)
		EVENTUALLY(gets_slot_as(50000 + user));
	ck_assert_uint_eq(grant_slot().grant.slot_owner, owner);
	ck_assert(daemon_stop());
}
END_TEST

START_TEST(the_settings_can_turn_bpf_off)
{
	daemon_start("--bpf=no");

	struct reply reply = grant_slot();

	ck_assert(message_is(&reply.header, MESSAGE_GRANT) && !reply.grant.has_sched_slot);
	ck_assert(!door_features().bpf.usable);
	ck_assert(daemon_stop());
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("slots", wait_after_preemption_agrees_with_schedstat,
			wait_after_a_wake_up_agrees_with_schedstat,
			each_user_has_a_map_that_they_cannot_write,
			a_slot_ends_when_its_thread_execs,
			a_slot_ends_at_exit_and_the_last_detaches_the_programs,
			users_who_have_left_make_room_for_others, the_settings_can_turn_bpf_off);
}
