/* Programs that make life hard for a library, and check that it leaves theirs alone. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "common/abi/segment.h"
#include "tests/programs/scenario.h"

static void *use_every_call(void *unused)
{
	CYCLESTAT_SCOPE("scope");
	CYCLESTAT_SCOPE_ELAPSED("elapsed");
	struct cyclestat_span span = cyclestat_begin(cyclestat_get_work("span", "byte"));

	cyclestat_background(cyclestat_get("phase"));
	cyclestat_pause(&span);
	cyclestat_resume(&span);
	cyclestat_end_work(&span, 1);
	cyclestat_lap(cyclestat_get("lap"));
	cyclestat_lap(NULL);
	cyclestat_record(cyclestat_get_values("values", "bytes"), cyclestat_now());
	cyclestat_record(cyclestat_get_linear("linear", 10, 10), 5);
	cyclestat_count(cyclestat_get_counter("counter"), 1);
	cyclestat_allocated(cyclestat_get_pool("pool"), 8);
	cyclestat_freed(cyclestat_get_pool("pool"), 8);
	cyclestat_background(NULL);
	return unused;
}

static void *keep_errno(void *unused)
{
	errno = EDOM;
	use_every_call(NULL);
	REQUIRE(errno == EDOM);
	return unused;
}

static void grow(int stats)
{
	char name[32];

	for (int i = 0; i < stats; i++) {
		snprintf(name, sizeof(name), "growth %d", i);
		time_regions(name, 1);
	}
}

static void everything(void)
{
	REQUIRE(errno == 0);
	keep_errno(NULL);
	in_threads(1, keep_errno, NULL);
	errno = EDOM;
	grow(300);
	REQUIRE(errno == EDOM);
}

/* strace's output is cut at the marks: faccessat of a file that is named after each. */
static void mark(const char *name)
{
	syscall(SYS_faccessat, AT_FDCWD, name, F_OK);
}

/* With no thread of its own, for limits that leave no room for one. */
static void alone(void)
{
	mark("begin");
	keep_errno(NULL);
	grow(300);
	REQUIRE(errno == EDOM);
	mark("end");
}

static void record_for_a_while(void)
{
	await_daemon();
	for (int i = 0; i < 1000; i++)
		use_every_call(NULL);
	mark("begin");
	for (uint64_t end = clock_ns(CLOCK_MONOTONIC) + (uint64_t)number_argument() * 1000000;
	     clock_ns(CLOCK_MONOTONIC) < end;)
		use_every_call(NULL);
	mark("end");
}

#define DESCRIPTORS 64

/* Every low number, the library's among them, comes to mean one end of the program's socket. */
static void reuse_descriptors(void)
{
	int pair[2];
	char byte;
	struct stat ours, found;

	use_every_call(NULL);
	closefrom(3);
	REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) == 0);
	REQUIRE(write(pair[0], "x", 1) == 1 && fstat(pair[1], &ours) == 0);
	for (int fd = pair[1] + 1; fd < DESCRIPTORS; fd++)
		REQUIRE(dup2(pair[1], fd) == fd);
	announce("ready");
	do {
		use_every_call(NULL);
		grow(300);
		usleep(10000);
	} while (access("stop", F_OK) != 0);
	in_threads(1, use_every_call, NULL);
	if (!fork())
		_exit(use_every_call(NULL) || fcntl(DESCRIPTORS - 1, F_GETFD));
	wait(NULL);
	for (int fd = pair[1]; fd < DESCRIPTORS; fd++)
		REQUIRE(fstat(fd, &found) == 0 && found.st_ino == ours.st_ino);
	REQUIRE(read(pair[0], &byte, 1) < 0 && read(pair[1], &byte, 1) == 1);
}

static void *close_all_and_exit(void *unused)
{
	use_every_call(unused);
	closefrom(3);
	announce("ready");
	await("stop");
	exit(0);
}

static void close_beside_a_thread(void)
{
	use_every_call(NULL);
	in_threads(1, close_all_and_exit, NULL);
}

/* A program with no standard streams must not find the library's file behind them. */
static void closed_streams(void)
{
	closefrom(0);
	use_every_call(NULL);
	for (int fd = 0; fd < 3; fd++)
		REQUIRE(fcntl(fd, F_GETFD) < 0);
}

/* Prints the lines of /proc/self/status that a thread, a handler or a mask would change. */
static void footprint(void)
{
	char line[256];

	use_every_call(NULL);

	FILE *status = fopen("/proc/self/status", "r");

	REQUIRE(status);
	while (fgets(line, sizeof(line), status))
		if (!strncmp(line, "Threads", 7) || (!strncmp(line, "Sig", 3) && line[3] != 'Q'))
			fputs(line, stdout);
	fclose(status);
}

/* That one system call meets the action. With `others`, all but that one do. */
static void filter_calls(uint32_t call, bool others, uint32_t action)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, others, !others),
		BPF_STMT(BPF_RET | BPF_K, action),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { .len = ARRAY_SIZE(code), .filter = code };

	REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

static void record_under_filter(uint32_t call, bool others, uint32_t error, bool already_set_up)
{
	pid_t child = fork();

	if (!child) {
		if (already_set_up)
			use_every_call(NULL);
		filter_calls(call, others, SECCOMP_RET_ERRNO | error);
		keep_errno(NULL);
		grow(others ? 300 : 0);
		exit(0);
	}
	reap(child);
}

static void seccomp(void)
{
	for (uint32_t call = 0; call < 460; call++)
		if (call != SYS_exit_group)
			record_under_filter(call, false, EPERM, false);
	for (int already_set_up = 0; already_set_up < 2; already_set_up++) {
		record_under_filter(SYS_exit_group, true, ENOSYS, already_set_up);
		record_under_filter(SYS_exit_group, true, EINTR, already_set_up);
		record_under_filter(SYS_exit_group, true, EAGAIN, already_set_up);
	}
}

static void *record_a_thousand(void *unused)
{
	time_regions("region", 1000);
	return unused;
}

static void threads_in_turn(void)
{
	for (int i = 0; i < 20; i++)
		in_threads(1, record_a_thousand, NULL);
}

static void enter_a_sandbox(void)
{
	time_regions("region", 1);
	filter_calls(SYS_socket, false, SECCOMP_RET_KILL_PROCESS);
}

static void record_until(const char *name, const char *file)
{
	do {
		time_regions(name, 1);
		usleep(2000);
	} while (access(file, F_OK) != 0);
}

static void keep_recording(void)
{
	record_until("region", "stop");
}

/* The daemon is stopped until "ready", and then answers a program with no descriptor to spare. */
static void run_out_of_descriptors(void)
{
	int last = 0;

	time_regions("before", 1);
	for (int fd; (fd = dup(STDOUT_FILENO)) >= 0;)
		last = fd;
	REQUIRE(mkdir("ready", 0755) == 0);
	record_until("at the limit", "go");
	for (int fd = last; fd > last - 8; fd--)
		close(fd);
	record_until("after", "stop");
}

/* The region is open while the daemon is replaced, so its sleep is worked out from BPF's stamp. */
static void sleep_after_unshare(void)
{
	REQUIRE(unshare(CLONE_NEWTIME) == 0);

	FILE *offsets = fopen("/proc/self/timens_offsets", "we");

	REQUIRE(offsets && fputs("monotonic 1000 0", offsets) >= 0 && fclose(offsets) == 0);
	await_daemon();
	for (int i = 0; i < 20; i++)
		record_until("region", ".");

	CYCLESTAT_SCOPE("through");
	announce("ready");
	usleep(500000);
	await("stop");
}

static void doorbell_offset(void)
{
	printf("%zu\n", offsetof(struct segment_header, doorbell));
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(everything),
		SCENARIO(alone),
		SCENARIO(record_for_a_while),
		SCENARIO(reuse_descriptors),
		SCENARIO(close_beside_a_thread),
		SCENARIO(closed_streams),
		SCENARIO(footprint),
		SCENARIO(seccomp),
		SCENARIO(threads_in_turn),
		SCENARIO(enter_a_sandbox),
		SCENARIO(keep_recording),
		SCENARIO(doorbell_offset),
		SCENARIO(run_out_of_descriptors),
		SCENARIO(sleep_after_unshare),
	};

	return play(argc, argv, scenarios, ARRAY_SIZE(scenarios));
}
