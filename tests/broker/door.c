/* The broker's front door, with this test in the collector's place. */
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <netinet/in.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "common/clock/timer.h"
#include "daemon/broker.h"
#include "daemon/link.h"
#include "tests/broker/fixture.h"

#define FEW_FILES 128

static pid_t broker_pid;
static int collector_fd;
static struct broker_settings broker_settings;

static void serve(int listen_fd, int link_fd, rlim_t files)
{
	struct broker *broker;
	sd_event *loop;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files, files }), 0);
	ck_assert_int_eq(sd_event_new(&loop), 0);
	ck_assert_int_eq(broker_new(&broker_settings, &broker), 0);
	ck_assert_int_eq(broker_prepare(broker, loop, link_fd), 0);
	ck_assert_int_eq(broker_listen(broker, listen_fd), 0);
	_exit(sd_event_loop(loop) != 0);
}

static rlim_t most_files(void)
{
	struct rlimit files;

	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
	return files.rlim_max;
}

static void start_broker(rlim_t files)
{
	int listen_fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0), link[2];
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	umask(0);
	snprintf(address.sun_path, sizeof(address.sun_path), "%s/" SOCKET_PATH, runtime_dir());
	unlink(address.sun_path);
	ck_assert_int_eq(bind(listen_fd, (struct sockaddr *)&address, sizeof(address)), 0);
	ck_assert_int_eq(listen(listen_fd, SOMAXCONN), 0);
	ck_assert_int_eq(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, link), 0);
	broker_pid = fork();
	if (!broker_pid)
		serve(listen_fd, link[0], files);
	collector_fd = link[1];
	close(link[0]);
	close(listen_fd);
	door_features();
}

static void pause_broker(void)
{
	kill(broker_pid, SIGSTOP);
	waitpid(broker_pid, NULL, WUNTRACED);
}

/* A segment's size serves as its number. */
static int say_hello(off_t number)
{
	int segment = memfd_create("segment", 0);

	ck_assert_int_eq(ftruncate(segment, number), 0);

	int fd = door_knock(MESSAGE_HELLO, segment);

	close(segment);
	return fd;
}

/* Gives the number of the next segment that the collector gets, or -1 for a control connection. */
static off_t collect(void)
{
	struct link_message message;
	struct attachments got;
	struct stat segment = { .st_size = -1 };

	ck_assert_int_eq(poll(&(struct pollfd){ .fd = collector_fd, .events = POLLIN }, 1, 20000),
			 1);
	ck_assert_int_eq(message_receive(collector_fd, &message, sizeof(message), &got),
			 sizeof(message));
	ck_assert_uint_eq(got.fd_count, 1);
	if (message.type == LINK_SEGMENT)
		fstat(got.fds[0], &segment);
	attachments_close(&got);
	return segment.st_size;
}

START_TEST(a_burst_that_left_before_being_accepted_arrives_in_order)
{
	off_t count = (off_t)MIN(4000, most_files() / 4);

	broker_settings.socket_is_kept = _i;

	start_broker(most_files());
	pause_broker();
	for (off_t i = 0; i < count; i++)
		close(say_hello(i));
	door_knock(MESSAGE_CONTROL, -1);
	kill(broker_pid, SIGCONT);
	door_features(); /* it answers, though the collector has taken nothing */
	for (off_t i = 0; i < count; i++)
		ck_assert_int_eq(collect(), i);
	ck_assert_int_eq(collect(), -1);
}
END_TEST

START_TEST(a_late_hello_still_precedes_a_control_connection)
{
	struct message_header hello = MESSAGE_HEADER(MESSAGE_HELLO);
	struct message_header control = MESSAGE_HEADER(MESSAGE_CONTROL);
	int segment = memfd_create("segment", 0), programs[20];

	start_broker(most_files());
	for (size_t i = 0; i < ARRAY_SIZE(programs); i++)
		programs[i] = door_connect();

	int tool = door_connect();

	door_features();
	pause_broker();
	message_send(tool, &control, sizeof(control), NULL, 0);
	for (size_t i = 0; i < ARRAY_SIZE(programs); i++)
		message_send(programs[i], &hello, sizeof(hello), &segment, 1);
	kill(broker_pid, SIGCONT);
	for (size_t i = 0; i < ARRAY_SIZE(programs); i++)
		ck_assert_int_eq(collect(), 0);
	ck_assert_int_eq(collect(), -1);
}
END_TEST

START_TEST(a_request_of_another_version_is_hung_up_on)
{
	struct message_header header = MESSAGE_HEADER(MESSAGE_STATUS);

	start_broker(most_files());
	for (int newer = 0; newer < 2; newer++, header.version++) {
		int fd = door_connect();

		message_send(fd, &header, sizeof(header), NULL, 0);
		ck_assert_int_eq(door_reply(fd).size <= 0, newer);
	}
}
END_TEST

START_TEST(garbage_is_hung_up_on_and_leaves_nothing_open)
{
	const int fds[] = { 0, 0, 0 };

	start_broker(most_files());

	size_t before = count_descriptors(broker_pid);

	for (int round = 0; round < 500; round++) {
		uint64_t words[8] = { 0, random_u64(), random_u64(), random_u64() };
		struct message_header header = MESSAGE_HEADER((uint16_t)random_below(12));
		int fd = door_connect();

		/* Either the magic number is wrong, or the message is too short. */
		header.magic += (uint32_t)round % 2;
		memcpy(words, &header, sizeof(header));
		message_send(fd, words, 1 + (size_t)random_below(round % 2 ? 64 : 7), fds,
			     (size_t)random_below(4));
		ck_assert_int_le(door_reply(fd).size, 0);
		close(fd);
	}
	ck_assert_int_le(door_reply(door_knock(MESSAGE_CONTROL, 0)).size, 0);
	EVENTUALLY(count_descriptors(broker_pid) <= before);
	say_hello(7);
	ck_assert_int_eq(collect(), 7);
}
END_TEST

START_TEST(a_message_with_unknown_fields_gets_the_same_answer)
{
	struct {
		struct message_header header;
		uint8_t unknown[300];
	} longer = { MESSAGE_HEADER(MESSAGE_STATUS), { 1, 2, 3 } };

	start_broker(most_files());

	struct message_features expected = door_features();
	int fd = door_connect();

	message_send(fd, &longer, sizeof(longer), NULL, 0);

	struct reply reply = door_reply(fd);

	ck_assert_mem_eq(&reply.features, &expected, sizeof(expected));
}
END_TEST

/* Its peer, on a port of this test's own, never reads. */
static int lingering_socket(void)
{
	static const char data[65536];
	struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int server = socket(AF_INET, SOCK_STREAM, 0), fd = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(address);

	if (bind(server, (struct sockaddr *)&address, size) || listen(server, 1) ||
	    getsockname(server, (struct sockaddr *)&address, &size) ||
	    connect(fd, (struct sockaddr *)&address, size))
		skip_test("needs a loopback interface");
	while (send(fd, data, sizeof(data), MSG_DONTWAIT) > 0)
		;
	setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 3600 }, sizeof(struct linger));
	return fd;
}

START_TEST(an_attached_socket_that_lingers_holds_nobody_up)
{
	start_broker(most_files());
	for (int unread = 0; unread < 2; unread++) {
		int lingering = lingering_socket();

		pause_broker();

		int fd = unread ? door_knock(MESSAGE_GRANT, -1) : door_connect();

		ck_assert_int_eq(message_send(fd, "x", 1, &lingering, 1), 0);
		close(lingering);
		kill(broker_pid, SIGCONT);
		door_features();
	}
}
END_TEST

/* Answers a FUSE mount's requests, but for the flush of any close(). */
static void serve_stuck_file(int fuse)
{
	static char request[1 << 17];
	const struct fuse_in_header *in = (const void *)request;

	for (prctl(PR_SET_PDEATHSIG, SIGKILL); read(fuse, request, sizeof(request)) > 0;) {
		struct {
			struct fuse_out_header header;
			union {
				struct fuse_init_out init;
				struct fuse_open_out open;
			};
		} out = { { sizeof(out.header), 0, in->unique }, { { 0 } } };

		if (in->opcode == FUSE_INIT) {
			out.init = (struct fuse_init_out){ .major = 7,
							   .minor = 31,
							   .max_write = 4096 };
			out.header.len += (uint32_t)sizeof(out.init);
		} else if (in->opcode == FUSE_OPEN) {
			out.header.len += (uint32_t)sizeof(out.open);
		} else {
			out.header.error = -EIO;
		}
		if (in->opcode != FUSE_FLUSH && in->opcode != FUSE_INTERRUPT)
			(void)!write(fuse, &out, out.header.len);
	}
	_exit(0);
}

START_TEST(a_file_that_never_closes_holds_nobody_up)
{
	char options[96], path[] = "/tmp/cyclestat-fuse.XXXXXX";

	require_root();
	start_broker(most_files());

	int fuse = open("/dev/fuse", O_RDWR);

	if (fuse < 0)
		skip_test("no hardware: FUSE");
	snprintf(options, sizeof(options), "fd=%d,rootmode=100000,user_id=0,group_id=0", fuse);
	ck_assert(!close(mkstemp(path)) && !unshare(CLONE_NEWNS) &&
		  !mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	ck_assert_int_eq(mount("stuck", path, "fuse", 0, options), 0);

	pid_t server = fork();

	if (!server)
		serve_stuck_file(fuse);
	close(fuse);

	int stuck = open(path, O_RDONLY);

	ck_assert_int_ge(stuck, 0);
	door_knock(MESSAGE_HELLO, stuck);
	door_knock(MESSAGE_STATUS, stuck);
	door_features();
	door_features();
	kill(server, SIGKILL);
	ck_assert(!umount2(path, MNT_DETACH) && !unlink(path));
}
END_TEST

static uint64_t count_sleeps(void)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/status", broker_pid);
	return sum_field(path, "voluntary_ctxt_switches:");
}

START_TEST(a_silent_client_is_dropped_and_then_the_broker_sleeps)
{
	start_broker(most_files());

	int silent = door_connect();

	door_features();
	ck_assert_int_eq(poll(&(struct pollfd){ .fd = silent, .events = POLLIN }, 1, 0), 0);
	ck_assert_int_eq(door_reply(silent).size, 0);

	uint64_t before;

	do {
		before = count_sleeps();
		usleep(50000);
	} while (count_sleeps() != before);

	usleep(1200000);
	ck_assert_uint_gt(before, 0);
	ck_assert_uint_le(count_sleeps(), before + 2); /* it may have been waiting for a CPU */
}
END_TEST

START_TEST(a_flood_costs_only_its_user)
{
	struct message_header status = MESSAGE_HEADER(MESSAGE_STATUS);

	require_root();
	most_files();
	start_broker(FEW_FILES);

	int patient = door_connect();

	/* The collector takes nothing, so the segments wait too. */
	ck_assert_int_eq(seteuid(NOBODY), 0);
	for (int i = 0; i < 4 * FEW_FILES; i++) {
		door_connect();
		close(say_hello(1));
	}
	ck_assert_int_eq(seteuid(0), 0);

	int late = say_hello(2);

	message_send(patient, &status, sizeof(status), NULL, 0);
	ck_assert_int_eq(door_reply(patient).header.type, MESSAGE_FEATURES);
	door_features();

	int flooded = 0;

	while (collect() == 1)
		flooded++;
	ck_assert_int_lt(flooded, 4 * FEW_FILES);
	ck_assert_int_eq(door_reply(late).header.type, MESSAGE_WELCOME);
}
END_TEST

static char directory[] = "/tmp/cyclestat-door.XXXXXX";

static void make_directory(void)
{
	ck_assert(mkdtemp(directory) && !chmod(directory, 0755) && !chdir(directory));
	ck_assert(!mkdir("ipc", 0700) && !chmod("ipc", 0755));
	setenv("CYCLESTAT_DIR", directory, true);
}

static void remove_directory(void)
{
	unlink(SOCKET_PATH);
	rmdir("ipc");
	rmdir(directory);
}

Suite *test_suite(void)
{
	Suite *suite = suite_create("door");
	TCase *tests = tcase_create("door");

	tcase_add_unchecked_fixture(tests, make_directory, remove_directory);
	tcase_set_timeout(tests, 60);
	tcase_add_loop_test(tests, a_burst_that_left_before_being_accepted_arrives_in_order, 0, 2);
	tcase_add_test(tests, a_late_hello_still_precedes_a_control_connection);

	tcase_add_test(tests, a_request_of_another_version_is_hung_up_on);
	tcase_add_test(tests, garbage_is_hung_up_on_and_leaves_nothing_open);
	tcase_add_test(tests, a_message_with_unknown_fields_gets_the_same_answer);
	tcase_add_test(tests, an_attached_socket_that_lingers_holds_nobody_up);
	tcase_add_test(tests, a_file_that_never_closes_holds_nobody_up);
	tcase_add_test(tests, a_silent_client_is_dropped_and_then_the_broker_sleeps);
	tcase_add_test(tests, a_flood_costs_only_its_user);
	suite_add_tcase(suite, tests);
	return suite;
}
