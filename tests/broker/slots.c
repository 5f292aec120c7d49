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

struct slots {
	struct reply reply;
	const volatile struct sched_bucket *buckets;
};

static struct slots take_slots(struct reply reply)
{
	ck_assert_uint_ne(reply.welcome.slot_owner, 0);

	void *buckets =
		mmap(NULL, SCHED_MAP_SIZE, PROT_READ, MAP_SHARED, reply.attachments.fds[1], 0);

	ck_assert(buckets != MAP_FAILED);
	return (struct slots){ reply, buckets };
}

static const volatile struct sched_slot *find_slot(const struct slots *slots, pid_t tid)
{
	uint32_t owner = slots->reply.welcome.slot_owner;
	const volatile struct sched_bucket *bucket =
		&slots->buckets[sched_bucket_index(owner, (uint32_t)tid)];

	for (size_t i = 0; i < SCHED_BUCKET_SLOTS; i++)
		if (bucket->slots[i].owner == owner && bucket->slots[i].tid == (uint32_t)tid)
			return &bucket->slots[i];
	return NULL;
}

static void *own_slot(void *slots)
{
	EVENTUALLY(find_slot(slots, gettid()));
	return (void *)find_slot(slots, gettid());
}

struct totals {
	uint64_t wait_ns, switches;
	uint64_t kernel_wait_ns, kernel_switches;
};

/* If the kernel skipped the thread's return, the wait is added only as it next leaves. */
static struct totals read_totals(const volatile struct sched_slot *slot)
{
	struct totals totals;
	char text[128] = "", *next;

	do {
		EVENTUALLY(slot->state == SCHED_STATE_RUNNING);

		int fd = open("/proc/thread-self/schedstat", O_RDONLY);

		totals.switches = slot->switches;
		totals.wait_ns = slot->wait_ns;
		ck_assert_int_gt(read(fd, text, sizeof(text) - 1), 0);
		close(fd);
	} while (totals.switches != slot->switches || slot->state != SCHED_STATE_RUNNING);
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

static void assert_wait_agrees_with_schedstat(bool sleeps)
{
	start();

	struct slots slots = take_slots(door_hello());
	const volatile struct sched_slot *slot = own_slot(&slots);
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
	ck_assert_uint_eq(after.switches - before.switches,
			  after.kernel_switches - before.kernel_switches);
	ck_assert_double_eq_tol((double)(after.wait_ns - before.wait_ns) /
					(double)(after.kernel_wait_ns - before.kernel_wait_ns),
				1, 0.05);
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

static void assert_read_only(int fd)
{
	void *page = mmap(NULL, 4096, PROT_READ, MAP_SHARED, fd, 0);

	ck_assert(page != MAP_FAILED);
	ck_assert_int_lt(mprotect(page, 4096, PROT_READ | PROT_WRITE), 0);
	ck_assert(mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) == MAP_FAILED);
	ck_assert_int_lt(write(fd, "x", 1), 0);
	ck_assert_int_lt(ftruncate(fd, 0), 0);
	ck_assert_int_lt(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, 4096), 0);
}

START_TEST(each_user_has_a_map_that_they_cannot_write)
{
	start();

	struct reply own = door_hello(), again = door_hello();
	pid_t child = fork();

	if (!child) {
		become(NOBODY);
		ck_assert_uint_ne(map_id(door_hello().attachments.fds[1]),
				  map_id(own.attachments.fds[1]));
		_exit(0);
	}
	assert_child_succeeded(child);
	assert_read_only(own.attachments.fds[1]);
	ck_assert_uint_eq(again.welcome.slot_owner, own.welcome.slot_owner);
	ck_assert(daemon_stop());
}
END_TEST

START_TEST(the_liveness_page_is_read_only_and_changes_on_kill_9)
{
	pid_t daemon = start();
	struct reply reply = door_hello();
	volatile uint32_t *word =
		mmap(NULL, 4096, PROT_READ, MAP_SHARED, reply.attachments.fds[0], 0);

	ck_assert_uint_ne(reply.welcome.alive, 0);
	ck_assert_uint_eq(*word, reply.welcome.alive);
	ck_assert_uint_gt(reply.welcome.facts.resolution[CLK_TICKS], 0);
	assert_read_only(reply.attachments.fds[0]);
	kill(daemon, SIGKILL);
	waitpid(daemon, NULL, 0);
	ck_assert_uint_ne(*word, reply.welcome.alive);
}
END_TEST

static void *pass_slots_and_exec(void *socket_fd)
{
	struct slots slots = take_slots(door_hello());
	int fd = *(int *)socket_fd;
	char byte;

	own_slot(&slots);
	slots.reply.welcome.alive = (uint32_t)gettid();
	message_send(fd, &slots.reply.welcome, sizeof(slots.reply.welcome),
		     slots.reply.attachments.fds, 2);
	ck_assert_int_eq(read(fd, &byte, 1), 1);
	dup2(fd, STDIN_FILENO);
	dup2(fd, STDOUT_FILENO);
	execlp("sh", "sh", "-c", "sleep 0.01; echo; cat", NULL);
	_exit(1);
}

START_TEST(a_process_is_followed_until_it_execs)
{
	start();
	for (int from_main_thread = 0; from_main_thread < 2; from_main_thread++) {
		int pair[2];
		pthread_t thread;

		ck_assert_int_eq(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair), 0);

		pid_t child = fork();

		if (!child && from_main_thread)
			pass_slots_and_exec(&pair[1]);
		if (!child) {
			pthread_create(&thread, NULL, pass_slots_and_exec, &pair[1]);
			pthread_join(thread, NULL);
		}

		struct slots slots = take_slots(door_reply(pair[0]));
		pid_t tid = (pid_t)slots.reply.welcome.alive;

		ck_assert(find_slot(&slots, tid));
		ck_assert_int_eq(write(pair[0], "", 1), 1);
		ck_assert_int_eq(door_reply(pair[0]).size, 1);
		ck_assert(!find_slot(&slots, tid) && !find_slot(&slots, child));
		close(pair[0]);
		assert_child_succeeded(child);
	}
	ck_assert(daemon_stop());
}
END_TEST

static size_t count_slots(const struct slots *slots)
{
	size_t count = 0;

	for (size_t i = 0; i < SCHED_BUCKETS; i++)
		for (size_t j = 0; j < SCHED_BUCKET_SLOTS; j++)
			count += slots->buckets[i].slots[j].owner != 0;
	return count;
}

START_TEST(threads_that_end_leave_no_slot_behind)
{
	start();

	struct slots slots = take_slots(door_hello());
	pthread_t thread;

	for (int i = 0; i < 100; i++)
		ck_assert(!pthread_create(&thread, NULL, own_slot, &slots) &&
			  !pthread_join(thread, NULL));
	EVENTUALLY(count_slots(&slots) == 1);
	ck_assert(daemon_stop());
}
END_TEST

static bool gets_slot_as(uid_t user)
{
	int status = -1;
	pid_t child = fork();

	if (!child) {
		become(user);

		struct reply reply = door_hello();

		if (!reply.welcome.slot_owner)
			_exit(1);

		struct slots slots = take_slots(reply);

		own_slot(&slots);
		_exit(0);
	}
	waitpid(child, &status, 0);
	return status == 0;
}

START_TEST(users_who_have_left_make_room_for_others)
{
	start();

	struct slots slots = take_slots(door_hello());
	const volatile struct sched_slot *own = own_slot(&slots);

	for (uid_t user = 1; user <= SCHED_USERS_MAX; user++)
		EVENTUALLY(gets_slot_as(50000 + user));

	uint32_t switches = own->switches;

	EVENTUALLY(own->switches != switches);
	ck_assert(daemon_stop());
}
END_TEST

START_TEST(the_settings_can_turn_bpf_off)
{
	daemon_start("--bpf=no");

	struct reply reply = door_hello();

	ck_assert(message_is(&reply.header, MESSAGE_WELCOME) && !reply.welcome.slot_owner);
	ck_assert_uint_eq(reply.attachments.fd_count, 0);
	ck_assert(!door_features().bpf.usable);
	ck_assert(daemon_stop());
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("slots", wait_after_preemption_agrees_with_schedstat,
			wait_after_a_wake_up_agrees_with_schedstat,
			each_user_has_a_map_that_they_cannot_write,
			the_liveness_page_is_read_only_and_changes_on_kill_9,
			a_process_is_followed_until_it_execs, threads_that_end_leave_no_slot_behind,
			users_who_have_left_make_room_for_others, the_settings_can_turn_bpf_off);
}
