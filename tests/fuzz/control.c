/*
 * Gives a collector a series of requests. Each is a byte that picks the caller, a byte of length
 * and a frame's body. Every reply must be well formed, and show only what its caller may see.
 */
#include <assert.h>
#include <stdio.h>
#include <unistd.h>

#include "common/base/saturate.h"
#include "common/report/report.h"
#include "daemon/collector/answer.h"

/* No process has such a PID. */
#define UNUSED_PID (1U << 30)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct settings settings = {
	.is_private = true,
	.user_processes = 2,
	.user_programs = 2,
	.user_total_bytes = 512,
	.exited_count = 2,
	.exited_bytes = 512,
	.exited_seconds = 3600,
};

static const struct caller callers[] = {
	{ .is_administrator = true, .sees_all_users = true, .pid_namespace = 1 },
	{ .uid = 1, .pid_namespace = 1 },
	{ .sees_all_users = true, .is_contained = true, .pid_namespace = 2 },
};

/* Keeps the collector from looking at the machine's other processes. */
static void make_frame(struct buffer *frame, const uint8_t *body, size_t size)
{
	struct wire in = wire_reader(body, size);
	struct control_request request = { .type = wire_untagged(&in, 0, UINT32_MAX) };
	struct wire out = frame_begin(frame, request.type);
	struct wire rest = in;
	uint32_t *pid = &request.entry.pid;

	wire_request(&in, &request);
	if (request.type == REQUEST_SUBMIT && !in.error) {
		*pid = *pid % 2 ? (uint32_t)getpid() : UNUSED_PID + *pid % 8;
		wire_request(&out, &request);
	} else {
		buffer_append(frame, rest.next, (size_t)(rest.end - rest.next));
	}
	frame_end(&out);
	request_clear(&request);
}

static void check_entry(const struct caller *caller, struct wire *wire)
{
	static FILE *sink;
	struct entry entry;
	const struct snapshot snapshot = { .entries = &entry, .entry_count = 1 };

	sink = sink ?: fopen("/dev/null", "we");
	wire_entry(wire, REPLY_ENTRY_TAG, &entry);
	assert(!wire->error && !caller->is_contained && caller_sees_user(caller, entry.uid));
	report_table(sink, &snapshot, &(struct report_options){ 0 });
	report_json(sink, &snapshot, &(struct report_options){ 0 });
	entry_clear(&entry);
}

static void ask(struct collector *collector, const struct caller *caller, const uint8_t *frame)
{
	struct answer answer = { 0 };
	struct buffer reply = { 0 };
	uint32_t type = 0;

	answer_begin(collector, caller, &answer, frame);
	while (answer_step(collector, caller, &answer, &reply))
		;
	for (size_t at = 0; at < reply.size; at += frame_size(reply.bytes + at, reply.size - at)) {
		struct wire wire = frame_open(reply.bytes + at, &type);

		if (type == REPLY_ENTRY)
			check_entry(caller, &wire);
	}
	assert(type == REPLY_END);
	answer_clear(&answer);
	buffer_clear(&reply);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static sd_event *loop;

	if (!loop && sd_event_new(&loop) < 0)
		return -1;

	struct collector collector = {
		.settings = &settings,
		.loop = loop,
		.pid_namespace = 1,
		.processes_max = 3,
		.store.settings = &settings,
		.journal = { .directory = -1, .fd = -1 },
	};

	while (size >= 2) {
		size_t length = (size_t)min_u64(data[1], size - 2);
		struct buffer frame = { 0 };

		make_frame(&frame, data + 2, length);
		ask(&collector, &callers[data[0] % ARRAY_SIZE(callers)], frame.bytes);
		buffer_clear(&frame);
		data += 2 + length;
		size -= 2 + length;
	}
	store_clear(&collector.store);
	return 0;
}
