/* Who gets counters from a real daemon, and what they count. */
#include <fcntl.h>
#include <grp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

#include "tests/broker/fixture.h"

static void start(const char *option)
{
	daemon_start(option);
	if (!door_features().clocks[CLK_CPUTICKS].support.usable) {
		daemon_stop();
		require_root();
		ck_abort_msg("root cannot open a switch log");
	}
}

static void assert_refused(struct reply reply, enum cause cause)
{
	ck_assert(message_is(&reply.header, MESSAGE_GRANT));
	ck_assert_uint_eq(reply.attachments.fd_count, 0);
	ck_assert_int_eq(reply.grant.clock, CLK_TICKS);
	ck_assert_int_eq(reply.grant.cycles.cause, cause);
}

/* Sanitizers, like Check's assertions, would add faults of their own. */
#define UNSANITIZED __attribute__((no_sanitize("address", "thread")))

UNSANITIZED static uint64_t read_counter(int fd)
{
	uint64_t count_and_times[3];

	if (syscall(SYS_read, fd, count_and_times, sizeof(count_and_times)) <= 0)
		abort();
	return count_and_times[0];
}

static int grant_page_faults(void)
{
	struct message_ask ask = ask_for(CLK_TICKS, 0);

	ask.events[ask.event_count++] = (uint8_t)event_find("page-faults");

	struct reply reply = door_grant(ask);

	ck_assert_uint_eq(reply.attachments.fd_count, 1);
	ck_assert(reply.grant.events[0].by_read);
	return reply.attachments.fds[0];
}

UNSANITIZED static uint64_t faults_for(int fd, size_t pages)
{
	size_t size = pages * (size_t)getpagesize();
	volatile char *memory =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise((void *)memory, size, MADV_NOHUGEPAGE);

	uint64_t before = read_counter(fd);

	for (size_t at = 0; at < size; at += (size_t)getpagesize())
		memory[at] = 1;
	return read_counter(fd) - before;
}

static void assert_counts_this_thread(void)
{
	int fd = grant_page_faults();

	faults_for(fd, 1);
	ck_assert_uint_eq(faults_for(fd, 20), 20);
	close(fd);
}

START_TEST(every_clock_asked_for_is_granted_or_explained)
{
	start(NULL);

	struct message_features features = door_features();

	for (enum clock_id clock = CLK_NONE; clock < CLK_COUNT; clock++) {
		struct reply reply = door_grant(ask_for(clock, ASK_SWITCH_LOG));
		struct support support = features.clocks[clock].support;

		ck_assert(reply.grant.has_switch_log);
		ck_assert_uint_eq(reply.attachments.fd_count, 1U + reply.grant.cycles.fd_count);
		ck_assert_int_eq(reply.grant.cycles.fd_count > 0,
				 clock_counts_cycles(reply.grant.clock));
		if (clock == CLK_NONE || support.usable)
			ck_assert_int_eq(reply.grant.clock, clock ? clock : features.default_clock);
		else
			ck_assert(reply.grant.clock > clock &&
				  reply.grant.cycles.cause == support.cause);
	}
	assert_refused(door_grant(ask_for(CLK_TICKS, 0)), CAUSE_NONE);
	ck_assert(daemon_stop());
}
END_TEST

START_TEST(the_settings_choose_only_for_those_who_do_not)
{
	start("--clock=ticks");
	ck_assert_int_eq(door_grant(ask_for(CLK_NONE, 0)).grant.clock, CLK_TICKS);
	ck_assert_int_eq(door_grant(ask_for(CLK_CPUTICKS, 0)).grant.clock, CLK_CPUTICKS);
	ck_assert(daemon_stop());
}
END_TEST

START_TEST(page_faults_are_exact_and_unknown_events_are_named)
{
	struct message_ask ask = ask_for(CLK_TICKS, 0);

	start(NULL);
	assert_counts_this_thread();
	ask.events[ask.event_count++] = 200;
	ck_assert_int_eq(door_grant(ask).grant.events[0].cause, CAUSE_UNKNOWN_NAME);
	ask.event_count = EVENTS_MAX + 1;
	ck_assert_int_eq(door_grant(ask).size, 0);
	ck_assert(daemon_stop());
}
END_TEST

START_TEST(another_process_is_not_counted)
{
	struct message_ask ask = ask_for(CLK_NONE, ASK_SWITCH_LOG);

	start(NULL);

	const uint32_t others[] = { (uint32_t)getppid(), 0, UINT32_MAX, INT32_MAX };

	for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
		ask.tid = others[i];
		assert_refused(door_grant(ask), CAUSE_NOT_PERMITTED);
	}
	ck_assert(daemon_stop());
}
END_TEST

START_TEST(a_proof_must_be_fresh_and_the_askers_own)
{
	struct message_ask ask = ask_for(CLK_NONE, ASK_SWITCH_LOG);
	struct reply first, second;

	start(NULL);

	int first_fd = door_ask(&ask, &first), second_fd = door_ask(&ask, &second);

	assert_refused(door_prove(second_fd, first.challenge), CAUSE_NOT_PERMITTED);

	pid_t child = fork();

	if (!child) {
		assert_refused(door_prove(first_fd, first.challenge), CAUSE_NOT_PERMITTED);
		_exit(0);
	}
	assert_child_succeeded(child);
	ck_assert(daemon_stop());
}
END_TEST

struct half_exchange {
	struct message_ask ask;
	struct reply reply;
	int fd;
};

static void *ask_and_leave(void *argument)
{
	struct half_exchange *half = argument;

	half->ask = ask_for(CLK_NONE, ASK_SWITCH_LOG);
	half->fd = door_ask(&half->ask, &half->reply);
	return NULL;
}

START_TEST(a_thread_that_has_exited_gets_nothing)
{
	struct half_exchange half;
	pthread_t thread;

	start(NULL);
	pthread_create(&thread, NULL, ask_and_leave, &half);
	pthread_join(thread, NULL);
	EVENTUALLY(tgkill(getpid(), (pid_t)half.ask.tid, 0) < 0);
	assert_refused(door_prove(half.fd, half.reply.challenge), CAUSE_NOT_PERMITTED);
	ck_assert(daemon_stop());
}
END_TEST

/* The worst case: a setuid program that repeats whatever its caller gives it. */
static int open_setuid_cat(void)
{
	int original = open("/bin/cat", O_RDONLY), copy = open("/tmp", O_TMPFILE | O_WRONLY, 0700);
	char buffer[4096];
	struct statvfs mount;

	if (statvfs("/tmp", &mount) < 0 || mount.f_flag & ST_NOSUID ||
	    prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0))
		skip_test("needs a /tmp where setuid programs work");

	for (ssize_t size; (size = read(original, buffer, sizeof(buffer))) > 0;)
		ck_assert_int_eq(write(copy, buffer, (size_t)size), size);
	ck_assert_int_eq(fchmod(copy, S_ISUID | 0755), 0);
	snprintf(buffer, sizeof(buffer), "/proc/self/fd/%d", copy);

	int to_run = open(buffer, O_RDONLY);

	close(copy);
	return to_run;
}

/* Has `cat` send the proof in the asker's place, and gives what the daemon says to that. */
static struct reply prove_after_exec(int cat)
{
	int input[2], handback[2];
	struct attachments connection;
	struct reply reply;

	ck_assert(!pipe2(input, O_CLOEXEC) && !socketpair(AF_UNIX, SOCK_SEQPACKET, 0, handback));

	pid_t child = fork();

	if (!child) {
		become(NOBODY);

		struct message_ask ask = ask_for(CLK_CPUTICKS, ASK_SWITCH_LOG);
		int fd = door_ask(&ask, &reply);

		reply.header.type = MESSAGE_PROOF;
		ck_assert_int_gt(write(input[1], &reply, sizeof(reply.challenge)), 0);
		message_send(handback[1], "", 1, &fd, 1);
		dup2(input[0], STDIN_FILENO);
		dup2(fd, STDOUT_FILENO);
		fexecve(cat, (char *[]){ "cat", NULL }, environ);
		_exit(1);
	}
	ck_assert_int_eq(message_receive(handback[0], &reply, 1, &connection), 1);
	reply = door_reply(connection.fds[0]);
	close(input[1]);
	assert_child_succeeded(child);
	return reply;
}

START_TEST(an_asker_that_execs_a_setuid_program_gets_nothing)
{
	require_root();
	start(NULL);
	assert_refused(prove_after_exec(open_setuid_cat()), CAUSE_NOT_PERMITTED);

	/* The same steps succeed without the setuid bit. */
	struct reply reply = prove_after_exec(open("/bin/cat", O_RDONLY));

	ck_assert_int_eq(reply.grant.clock, CLK_CPUTICKS);
	ck_assert(daemon_stop());
}
END_TEST

START_TEST(counting_ends_at_exec)
{
	int handback[2];
	struct attachments counter;
	char byte;

	start(NULL);
	ck_assert_int_eq(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, handback), 0);

	pid_t child = fork();

	if (!child) {
		int fd = grant_page_faults();

		message_send(handback[1], "", 1, &fd, 1);
		dup2(handback[1], STDIN_FILENO);
		dup2(handback[1], STDOUT_FILENO);
		execlp("sh", "sh", "-c", "echo; read line; ls / >/dev/null", NULL);
	}
	ck_assert_int_eq(message_receive(handback[0], &byte, 1, &counter), 1);
	ck_assert_int_eq(read(handback[0], &byte, 1), 1);

	uint64_t at_exec = read_counter(counter.fds[0]);

	ck_assert_int_eq(write(handback[0], "\n", 1), 1);
	assert_child_succeeded(child);
	ck_assert_uint_eq(read_counter(counter.fds[0]), at_exec);
	ck_assert(daemon_stop());
}
END_TEST

START_TEST(counters_can_be_kept_to_a_group)
{
	const gid_t root_group = 0;

	require_root();
	start("--counter-group=root");
	for (size_t is_member = 0; is_member < 2; is_member++) {
		pid_t child = fork();

		if (child) {
			assert_child_succeeded(child);
			continue;
		}
		ck_assert(!setgroups(is_member, &root_group) && !setgid(NOBODY) && !setuid(NOBODY));
		ck_assert_int_eq(door_features().clocks[CLK_CPUTICKS].support.cause,
				 is_member ? CAUSE_NONE : CAUSE_RESTRICTED);
		if (is_member)
			assert_counts_this_thread();
		else
			assert_refused(door_grant(ask_for(CLK_NONE, ASK_SWITCH_LOG)),
				       CAUSE_RESTRICTED);
		_exit(0);
	}
	ck_assert(daemon_stop());
}
END_TEST

#define THREADS 40

static pthread_barrier_t all_here;

static void *check_own_counter(void *unused)
{
	static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

	pthread_barrier_wait(&all_here);
	pthread_mutex_lock(&turn);
	assert_counts_this_thread();
	pthread_mutex_unlock(&turn);
	pthread_barrier_wait(&all_here);
	return unused;
}

static void run_threads_in_namespace(void)
{
	struct message_ask ask = ask_for(CLK_NONE, ASK_SWITCH_LOG);
	pthread_t threads[THREADS];

	ck_assert_int_eq(getpid(), 1);
	pthread_barrier_init(&all_here, NULL, THREADS + 1);
	for (size_t i = 0; i < THREADS; i++) {
		ck_assert_int_eq(pthread_create(&threads[i], NULL, check_own_counter, NULL), 0);
	}
	check_own_counter(NULL);
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	ask.tid = 2000;
	assert_refused(door_grant(ask), CAUSE_NOT_PERMITTED);
}

START_TEST(threads_in_a_pid_namespace_get_their_own_counters)
{
	require_root();
	start(NULL);

	pid_t child = fork();

	if (!child) {
		ck_assert_int_eq(unshare(CLONE_NEWPID), 0);
		child = fork();
		if (child)
			assert_child_succeeded(child);
		else
			run_threads_in_namespace();
		_exit(0);
	}
	assert_child_succeeded(child);
	ck_assert(daemon_stop());
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF(
		"grants", every_clock_asked_for_is_granted_or_explained,
		the_settings_choose_only_for_those_who_do_not,
		page_faults_are_exact_and_unknown_events_are_named, another_process_is_not_counted,
		a_proof_must_be_fresh_and_the_askers_own, a_thread_that_has_exited_gets_nothing,
		an_asker_that_execs_a_setuid_program_gets_nothing, counting_ends_at_exec,
		counters_can_be_kept_to_a_group, threads_in_a_pid_namespace_get_their_own_counters);
}
