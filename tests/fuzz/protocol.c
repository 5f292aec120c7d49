/* Plays several clients at once against the real broker, from a script of three-byte steps. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/abi/message.h"
#include "daemon/broker/state.h"

#define CLIENTS 4
#define CHECK(condition) ((condition) ? (void)0 : abort())

enum step {
	CONNECT,
	HANG_UP,
	SEND_BYTES,
	SEND_TYPE,
	ASK,
	PROVE,
	SERVE,
	STEP_COUNT
};

struct client {
	int fd;
	struct message_nonce challenge; /* the last that it was sent */
	bool proved;
};

static struct broker *broker;
static sd_event *loop;
static int link_fds[2], idle_listener[2];
static struct client clients[CLIENTS];

static void start(void)
{
	CHECK(!socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, link_fds));
	CHECK(!pipe(idle_listener) && !sd_event_new(&loop));
	CHECK(!broker_new(&(struct broker_settings){ .use_bpf = true }, &broker));
	CHECK(!broker_prepare(broker, loop, link_fds[0]));
}

/* Descriptors come only after the right proof, and are as many as the grant says. */
static void read_reply(struct client *client)
{
	union {
		struct message_nonce challenge;
		struct message_grant grant;
		struct message_features features;
	} reply = { 0 };
	struct attachments got;

	if (message_receive(client->fd, &reply, sizeof(reply), &got) <= 0)
		return;
	if (message_is(&reply.challenge.header, MESSAGE_CHALLENGE))
		client->challenge = reply.challenge;
	if (message_is(&reply.grant.header, MESSAGE_GRANT)) {
		size_t promised = (size_t)reply.grant.has_switch_log + reply.grant.cycles.fd_count;

		for (size_t i = 0; i < EVENTS_MAX; i++)
			promised += reply.grant.events[i].fd_count;
		CHECK(got.fd_count == promised && (client->proved || !promised));
		CHECK(reply.grant.clock > CLK_NONE && reply.grant.clock < CLK_COUNT);
	}
	attachments_close(&got);
}

static void serve(void)
{
	struct link_message message;
	struct attachments got;

	do {
		while (message_receive(link_fds[1], &message, sizeof(message), &got) > 0) {
			CHECK(got.fd_count == (message.type == LINK_CONTROL));
			attachments_close(&got);
		}
	} while (sd_event_run(loop, 0) > 0 || !LIST_EMPTY(&broker->background.jobs));
	for (size_t i = 0; i < CLIENTS; i++)
		read_reply(&clients[i]);
}

static void hang_up(struct client *client)
{
	if (client->fd > 0)
		close(client->fd);
	*client = (struct client){ .fd = -1 };
}

static void connect_anew(struct client *client)
{
	int pair[2];

	hang_up(client);
	CHECK(!socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, pair));
	client->fd = pair[0];
	exchange_begin(broker, pair[1]);
}

/* The rest of the script serves as a message's contents. */
static void take_step(const uint8_t *script, size_t size)
{
	struct client *client = &clients[script[1] % CLIENTS];
	const int fds[] = { idle_listener[1], idle_listener[1], idle_listener[1] };
	size_t fd_count = script[1] / CLIENTS % (ARRAY_SIZE(fds) + 1);
	struct message_header header = MESSAGE_HEADER(script[2]);
	struct message_ask ask = { 0 };
	struct message_nonce proof = client->challenge;

	switch (script[0] % STEP_COUNT) {
	case CONNECT:
		connect_anew(client);
		break;
	case HANG_UP:
		hang_up(client);
		break;
	case SEND_BYTES:
		message_send(client->fd, script + 3, MIN(script[2], size - 3), fds, fd_count);
		break;
	case SEND_TYPE:
		message_send(client->fd, &header, sizeof(header), fds, fd_count);
		break;
	case ASK:
		memcpy(&ask, script, MIN(sizeof(ask), size));
		ask.header = (struct message_header)MESSAGE_HEADER(MESSAGE_ASK);
		ask.tid = script[2] % 2 ? ask.tid : (uint32_t)gettid();
		message_send(client->fd, &ask, sizeof(ask), fds, fd_count);
		break;
	case PROVE:
		proof.header.type = MESSAGE_PROOF;
		proof.nonce[script[2] % sizeof(proof.nonce)] ^= script[2] / sizeof(proof.nonce);
		client->proved |= proof.header.magic && script[2] < sizeof(proof.nonce);
		message_send(client->fd, &proof, sizeof(proof), fds, fd_count);
		break;
	default:
		serve();
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *script, size_t size)
{
	if (!broker)
		start();
	for (size_t i = 0; i < CLIENTS; i++)
		connect_anew(&clients[i]);
	for (size_t at = 0; at + 3 <= MIN(size, 300); at += 3)
		take_step(script + at, size - at);
	serve();
	for (size_t i = 0; i < CLIENTS; i++)
		hang_up(&clients[i]);
	serve();
	CHECK(!broker->quotas.held && !broker_has_backlog(broker));
	/* A leak would soon reach this far. */
	CHECK(fcntl(500, F_GETFD) < 0);
	return 0;
}
