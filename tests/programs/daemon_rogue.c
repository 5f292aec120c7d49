/* Clients that speak to the daemon by hand. A segment of theirs shows only a count of drops. */
#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "common/abi/message.h"
#include "common/abi/segment.h"
#include "ctl/client.h"
#include "tests/programs/scenario.h"

struct forged {
	int fd;
	struct segment_header *header;
};

static struct forged forge(uint64_t drops, int seals)
{
	int fd = memfd_create("forged", MFD_ALLOW_SEALING);

	REQUIRE(ftruncate(fd, SEGMENT_SIZE_MAX) == 0 && fcntl(fd, F_ADD_SEALS, seals) == 0);

	struct segment_header *header =
		mmap(NULL, SEGMENT_HEADER_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	REQUIRE(header != MAP_FAILED);
	*header = (struct segment_header){
		.magic = SEGMENT_MAGIC,
		.version = SEGMENT_VERSION,
		.used = SEGMENT_HEADER_SIZE,
		.pid = (uint32_t)getpid(),
		.id = 42,
		.start_ns = clock_ns(CLOCK_REALTIME),
		.dropped[DROP_MISUSE] = drops,
		.name = "rogue",
	};
	return (struct forged){ fd, header };
}

static uint16_t protocol_version = PROTOCOL_VERSION;

static int open_with(uint16_t type, const int *fd)
{
	struct message_header header = MESSAGE_HEADER(type);
	int connection = message_connect(runtime_dir());

	header.version = protocol_version;

	REQUIRE(connection >= 0 && fcntl(connection, F_SETFL, 0) == 0);
	REQUIRE(message_send(connection, &header, sizeof(header), fd, fd != NULL) == 0);
	return connection;
}

/* The collector deals with it before any later request. */
static void hello(int fd)
{
	int connection = open_with(MESSAGE_HELLO, &fd);

	poll(&(struct pollfd){ .fd = connection, .events = POLLIN }, 1, -1);
	close(connection);
}

static void unsealed(void)
{
	hello(forge(1, 0).fd);
	hello(forge(1, F_SEAL_SHRINK | F_SEAL_SEAL).fd);
	hello(open("/dev/null", O_RDWR));
}

static void huge_pages(void)
{
	int fd = memfd_create("forged", MFD_ALLOW_SEALING | MFD_HUGETLB);

	if (fd < 0)
		exit(77);
	REQUIRE(fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0);
	hello(fd);
}

/* Whoever closes this last waits for an hour, unless interrupted. */
static int lingering_socket(void)
{
	static const char data[65536];
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int server = socket(AF_INET, SOCK_STREAM, 0), fd = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(address);

	if (bind(server, (struct sockaddr *)&address, size) || listen(server, 1) ||
	    getsockname(server, (struct sockaddr *)&address, &size) ||
	    connect(fd, (struct sockaddr *)&address, size))
		exit(77);
	while (send(fd, data, sizeof(data), MSG_DONTWAIT) > 0)
		;
	setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 3600 }, sizeof(struct linger));
	return fd;
}

/* As a segment, and beside a request. */
static void lingers(void)
{
	int segment = lingering_socket(), attachment = lingering_socket();

	open_with(MESSAGE_HELLO, &segment);
	message_send(open_with(MESSAGE_CONTROL, NULL), "", 1, &attachment, 1);
	close(segment);
	close(attachment);
	announce("sent");
	pause();
}

static void newer(void)
{
	struct forged segment = forge(1, F_SEAL_SHRINK);

	segment.header->version++;
	hello(segment.fd);
}

static void older(void)
{
	struct forged segment = forge(1, F_SEAL_SHRINK);

	segment.header->version--;
	protocol_version--;
	hello(segment.fd);
}

static struct snapshot fetch(void)
{
	struct snapshot snapshot = { 0 };

	REQUIRE(client_fetch(runtime_dir(), &(struct query){ 0 }, &snapshot) == 0);
	return snapshot;
}

/* Claims the whole sparse file, and sees that the daemon has filled no hole. */
static void sparse(void)
{
	struct forged segment = forge(1, F_SEAL_SHRINK);
	struct stat before, after;

	segment.header->used = SEGMENT_SIZE_MAX;
	segment.header->stats = SEGMENT_SIZE_MAX / 2;
	fstat(segment.fd, &before);
	hello(segment.fd);

	struct snapshot snapshot = fetch();

	snapshot_clear(&snapshot);
	fstat(segment.fd, &after);
	REQUIRE(after.st_blocks == before.st_blocks);
}

/* One process comes in three segments, the last with 30 drops, and repeats itself. */
static void moves(void)
{
	struct forged first = forge(10, F_SEAL_SHRINK), second = forge(20, F_SEAL_SHRINK);

	hello(first.fd);
	hello(first.fd);
	hello(second.fd);
	munmap(second.header, SEGMENT_HEADER_SIZE);

	struct snapshot snapshot = fetch();

	REQUIRE(snapshot.entry_count == 1 && !snapshot.entries[0].running);
	snapshot_clear(&snapshot);
	hello(forge(30, F_SEAL_SHRINK).fd);
}

/* Offers a segment again after it has ended and been counted. */
static void repeats(void)
{
	struct forged segment = forge(10, F_SEAL_SHRINK);

	munmap(segment.header, SEGMENT_HEADER_SIZE);
	hello(segment.fd);
	hello(segment.fd);
}

/* Holds so many segments, as a user with that many processes would. */
static void crowds(void)
{
	for (long i = 0; i < number_argument(); i++) {
		struct forged segment = forge(1, F_SEAL_SHRINK);

		segment.header->id += (uint64_t)i;
		hello(segment.fd);
		close(segment.fd);
	}
	announce("crowded");
	pause();
}

static void never_reads(void)
{
	static const uint8_t fetch_all[] = { 1, 0, 0, 0, REQUEST_FETCH };

	for (long i = 0; i < number_argument(); i++)
		send(open_with(MESSAGE_CONTROL, NULL), fetch_all, sizeof(fetch_all), MSG_NOSIGNAL);
	announce("asked");
	pause();
}

static void never_asks(void)
{
	for (long i = 0; i < number_argument(); i++)
		open_with(MESSAGE_CONTROL, NULL);
	pause();
}

static void babbles(void)
{
	for (int i = 0; i < 300; i++) {
		int connection = open_with(MESSAGE_CONTROL, NULL);
		uint8_t bytes[64] = { (uint8_t)(i % 60), 0, 0, (uint8_t)(i % 50 ? 0 : 255) };

		for (size_t n = FRAME_HEADER_SIZE; n < sizeof(bytes); n++)
			bytes[n] = (uint8_t)(random() % (i % 2 ? 256 : 4));
		if (bytes[FRAME_HEADER_SIZE] == REQUEST_RESET)
			bytes[FRAME_HEADER_SIZE] = REQUEST_SUBMIT;
		send(connection, bytes, sizeof(bytes), MSG_NOSIGNAL);
		REQUIRE(recv(connection, bytes, sizeof(bytes), 0) > 0);
		close(connection);
	}
}

/* Submits 1, then 2 samples for the process, as `attach` does. */
static void submits(void)
{
	struct row row = { .name = "probed", .kind = KIND_VALUES };
	struct entry entry = { .id = "probe",
			       .pid = (uint32_t)number_argument(),
			       .uid = getuid(),
			       .name = "rogue",
			       .running = true,
			       .rows = &row,
			       .row_count = 1 };

	for (int i = 0; i < 2; i++) {
		REQUIRE(histogram_add(&row.histogram, 5, 1) == 0);
		errno = -client_submit(runtime_dir(), &entry);
		REQUIRE(errno == 0);
	}
	histogram_clear(&row.histogram);
}

static void print_samples(struct snapshot *snapshot)
{
	unsigned long long count = 0;

	for (size_t i = 0; i < snapshot->entry_count; i++)
		for (size_t n = 0; n < snapshot->entries[i].row_count; n++)
			count += snapshot->entries[i].rows[n].histogram.count;
	printf("%llu\n", count);
	snapshot_clear(snapshot);
}

/* The samples of all time, as `serve --one-off` gets them. */
static void lifetime(void)
{
	struct snapshot snapshot = { 0 };

	REQUIRE(client_fetch_lifetime(runtime_dir(), &snapshot) == 0);
	REQUIRE(client_fetch_one_offs(runtime_dir(), &snapshot) == 0);
	print_samples(&snapshot);
}

/* The samples of a run. */
static void tagged(void)
{
	struct snapshot snapshot = { 0 };

	REQUIRE(client_fetch_run(runtime_dir(), (uint64_t)number_argument(), &snapshot) == 0);
	print_samples(&snapshot);
}

static void refusals(void)
{
	struct daemon_status status;

	REQUIRE(client_status(runtime_dir(), &status) == 0);
	for (size_t i = 0; i < REFUSAL_COUNT; i++)
		if (status.refused[i])
			printf("%llu %s\n", (unsigned long long)status.refused[i],
			       refusal_texts[i]);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(unsealed),    SCENARIO(huge_pages), SCENARIO(lingers), SCENARIO(newer),
		SCENARIO(sparse),      SCENARIO(moves),	     SCENARIO(repeats), SCENARIO(crowds),
		SCENARIO(never_reads), SCENARIO(never_asks), SCENARIO(babbles), SCENARIO(submits),
		SCENARIO(lifetime),    SCENARIO(refusals),   SCENARIO(older),	SCENARIO(tagged),
	};

	return play(argc, argv, scenarios, ARRAY_SIZE(scenarios));
}
