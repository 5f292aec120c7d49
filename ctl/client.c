#include "ctl/client.h"

#include <err.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/abi/message.h"
#include "common/base/saturate.h"
#include "common/clock/timer.h"

/* On an overloaded machine, reading one large process can take the daemon over ten seconds. */
#define PATIENCE_MS 60000

/* When totalling by program, at least this many entries arrive between two folds. */
#define FOLD_BATCH 8

struct exchange {
	int fd;
	struct snapshot *snapshot;
	bool folds;
	size_t folded_count;
	enum history_parts parts;
	const char *stat_glob; /* for the slices */
	struct daemon_status *status;
	uint64_t matched;
	bool ended;
};

static int await(int fd, short event)
{
	int ready = 0;

	do
		ready = poll(&(struct pollfd){ .fd = fd, .events = event }, 1, PATIENCE_MS);
	while (ready < 0 && errno == EINTR);
	if (ready < 0)
		return -errno;
	return ready ? 0 : -ETIMEDOUT;
}

/* The socket's backlog may be full for a moment. */
static int connect_patiently(const char *directory)
{
	for (int waited_ms = 0; waited_ms < PATIENCE_MS; waited_ms += 5) {
		int fd = message_connect(directory);

		if (fd != -EAGAIN)
			return fd;
		usleep(5000);
	}
	return -ETIMEDOUT;
}

static int send_packets(int fd, const void *bytes, size_t size)
{
	for (size_t sent = 0; sent < size;) {
		size_t part = (size_t)min_u64(size - sent, CONTROL_PACKET_SIZE);
		int error = message_send(fd, (const char *)bytes + sent, part, NULL, 0);

		if (error == -EAGAIN)
			error = await(fd, POLLOUT);
		else
			sent += part;
		if (error)
			return error;
	}
	return 0;
}

static int send_request(int fd, struct control_request *request)
{
	const struct message_header control = MESSAGE_HEADER(MESSAGE_CONTROL);
	struct buffer out = { 0 };
	struct wire wire = frame_begin(&out, request->type);

	wire_request(&wire, request);

	int error = frame_end(&wire);

	error = error ?: send_packets(fd, &control, sizeof(control));
	error = error ?: send_packets(fd, out.bytes, out.size);
	buffer_clear(&out);
	/* A daemon that refused the request early has left its reason to be read. */
	return error == -EPIPE || error == -ECONNRESET ? 0 : error;
}

/* Memory then follows the number of programs, not of processes or slices. */
static int fold_now_and_then(struct exchange *exchange)
{
	struct snapshot *snapshot = exchange->snapshot;

	if (!exchange->folds || snapshot->entry_count < 2 * exchange->folded_count + FOLD_BATCH)
		return 0;

	int error = snapshot_fold_by_program(snapshot);

	exchange->folded_count = snapshot->entry_count;
	return error;
}

static int take_entry(struct exchange *exchange, struct wire *wire)
{
	struct entry *entry = snapshot_add_entry(exchange->snapshot);

	if (!entry)
		return -ENOMEM;
	wire_entry(wire, REPLY_ENTRY_TAG, entry);
	return wire->error ?: fold_now_and_then(exchange);
}

static void take_period(struct snapshot *snapshot, struct wire *wire)
{
	struct period period;

	wire_period(wire, &period);
	snapshot->time_ns = period.end_ns;
	snapshot->interval_ns = saturating_sub(period.end_ns, period.start_ns);
}

/* Moves what the query leaves of it, if anything, to the snapshot's slices. */
static int keep_slice(struct exchange *exchange, struct snapshot *slice)
{
	struct snapshot *whole = exchange->snapshot;

	for (size_t i = 0; exchange->parts == HISTORY_SLICED_ROWS && i < slice->entry_count; i++)
		paths_clear(&slice->entries[i].paths);

	int error = query_apply(
		&(struct query){ .stat_glob = exchange->stat_glob, .by_program = true }, slice);

	if (error || !slice->entry_count)
		return error;

	struct snapshot *slices = array_extend(whole->slices, whole->slice_count,
					       &whole->slice_room, sizeof(*slices));

	if (!slices)
		return -ENOMEM;
	whole->slices = slices;
	slices[whole->slice_count++] = *slice;
	*slice = (struct snapshot){ 0 };
	return 0;
}

static int unpack_slice(struct snapshot *snapshot, struct wire figures, struct wire calls)
{
	return entries_unpack(snapshot, figures.next, (size_t)(figures.end - figures.next))
		       ?: entries_unpack(snapshot, calls.next, (size_t)(calls.end - calls.next));
}

static int take_slice(struct exchange *exchange, struct wire *wire)
{
	struct snapshot slice = { 0 };

	take_period(&slice, wire);

	struct wire figures = wire_take_bytes(wire, SLICE_FIGURES_TAG);
	struct wire calls = wire_take_bytes(wire, SLICE_CALLS_TAG);
	int error = wire->error ?: unpack_slice(exchange->snapshot, figures, calls);

	if (!error && exchange->parts != HISTORY_SUM)
		error = unpack_slice(&slice, figures, calls) ?: keep_slice(exchange, &slice);
	snapshot_clear(&slice);
	return error ?: fold_now_and_then(exchange);
}

static int take_frame(struct exchange *exchange, const uint8_t *bytes)
{
	uint32_t type = 0;
	struct wire wire = frame_open(bytes, &type);

	if (type == REPLY_END) {
		exchange->ended = true;
		return wire_outcome(&wire, 0, &exchange->matched);
	}
	if (type == REPLY_ENTRY && exchange->snapshot)
		return take_entry(exchange, &wire);
	if (type == REPLY_SLICE && exchange->snapshot)
		return take_slice(exchange, &wire);
	if (type == REPLY_PERIOD && exchange->snapshot)
		take_period(exchange->snapshot, &wire);
	if (type == REPLY_STATUS && exchange->status)
		wire_status(&wire, exchange->status);
	return wire.error; /* a frame of any other type is skipped */
}

static int receive_packet(int fd, struct buffer *in)
{
	if (!buffer_reserve(in, CONTROL_PACKET_SIZE))
		return -ENOMEM;

	ssize_t size = recv(fd, in->bytes + in->size, CONTROL_PACKET_SIZE, 0);

	if (size > 0) {
		in->size += (size_t)size;
		return 0;
	}
	if (!size)
		return -ECONNRESET;
	/* The kernel reports a request that went unread before the reply that says why. */
	return errno == EAGAIN || errno == ECONNRESET ? await(fd, POLLIN) : -errno;
}

static int receive_reply(struct exchange *exchange)
{
	struct buffer in = { 0 };
	int error = 0;

	while (!error && !exchange->ended && !(error = receive_packet(exchange->fd, &in))) {
		size_t taken = 0;

		while (!error && !exchange->ended) {
			uint64_t size = frame_size(in.bytes + taken, in.size - taken);

			if (size > in.size - taken)
				break;
			error = take_frame(exchange, in.bytes + taken);
			taken += (size_t)size;
		}
		buffer_discard(&in, taken);
	}
	buffer_clear(&in);
	return error;
}

static int ask(const char *directory, struct control_request *request, struct exchange *exchange)
{
	if (request->target_count > REQUEST_TARGETS_MAX)
		return -E2BIG;
	exchange->fd = connect_patiently(directory);
	if (exchange->fd < 0)
		return exchange->fd;

	int error = send_request(exchange->fd, request) ?: receive_reply(exchange);

	close(exchange->fd);
	return error;
}

static struct control_request request_for(enum request_type type, const struct query *query)
{
	return (struct control_request){
		.type = type,
		.targets = (char **)query->targets,
		.target_count = query->target_count,
		.by_thread = query->by_thread || query->with_threads,
		.slow_calls = query->slow_calls,
	};
}

static int fetch(const char *directory, struct control_request request, const struct query *query,
		 struct snapshot *snapshot)
{
	struct exchange exchange = { .snapshot = snapshot, .folds = query->by_program };
	/* The daemon has picked the targets, and a folded entry would no longer match its PID. */
	struct query rest = *query;

	rest.target_count = 0;
	snapshot->time_ns = clock_ns(CLOCK_REALTIME);

	int error = ask(directory, &request, &exchange) ?: query_apply(&rest, snapshot);

	if (error)
		snapshot_clear(snapshot);
	return error;
}

int client_fetch(const char *directory, const struct query *query, struct snapshot *snapshot)
{
	return fetch(directory, request_for(REQUEST_FETCH, query), query, snapshot);
}

static int fetch_lifetime(const char *directory, bool one_off, struct snapshot *snapshot)
{
	const struct control_request request = { .type = REQUEST_LIFETIME, .one_off = one_off };

	return fetch(directory, request, &(struct query){ .by_program = true }, snapshot);
}

int client_fetch_ignoring_resets(const char *directory, const struct query *query,
				 struct snapshot *snapshot)
{
	struct control_request lasting = request_for(REQUEST_LIFETIME, query), one_offs = lasting;

	one_offs.one_off = true;
	return fetch(directory, lasting, query, snapshot)
		       ?: fetch(directory, one_offs, query, snapshot);
}

int client_fetch_lifetime(const char *directory, struct snapshot *snapshot)
{
	return fetch_lifetime(directory, false, snapshot);
}

int client_fetch_one_offs(const char *directory, struct snapshot *snapshot)
{
	return fetch_lifetime(directory, true, snapshot);
}

int client_fetch_run(const char *directory, uint64_t run_tag, struct snapshot *snapshot)
{
	struct control_request request = { .type = REQUEST_RUN,
					   .run_tag = run_tag,
					   .slow_calls = true };
	size_t count = snapshot->entry_count;
	int error = ask(directory, &request, &(struct exchange){ .snapshot = snapshot });

	while (error && snapshot->entry_count > count)
		entry_clear(&snapshot->entries[--snapshot->entry_count]);
	return error;
}

static int order_slices(const void *a, const void *b)
{
	const struct snapshot *first = a, *second = b;

	return compare_u64(first->time_ns - first->interval_ns,
			   second->time_ns - second->interval_ns)
		       ?: compare_u64(first->time_ns, second->time_ns);
}

static int move_entries(struct snapshot *into, struct snapshot *from)
{
	while (from->entry_count) {
		struct entry *entry = snapshot_add_entry(into);

		if (!entry)
			return -ENOMEM;
		*entry = from->entries[--from->entry_count];
	}
	return 0;
}

/* They arrive program by program. Those that cover the same time become one. */
static int collate_slices(struct snapshot *snapshot)
{
	struct snapshot *slices = snapshot->slices;
	size_t count = 0;
	int error = 0;

	if (snapshot->slice_count)
		qsort(slices, snapshot->slice_count, sizeof(*slices), order_slices);
	for (size_t i = 0; i < snapshot->slice_count; i++) {
		if (count && !order_slices(&slices[count - 1], &slices[i])) {
			error = error ?: move_entries(&slices[count - 1], &slices[i]);
			snapshot_clear(&slices[i]);
		} else {
			slices[count++] = slices[i];
		}
	}
	snapshot->slice_count = count;
	for (size_t i = 0; !error && i < count; i++)
		error = snapshot_fold_by_program(&slices[i]);
	return error;
}

int client_fetch_history(const char *directory, const struct query *query, struct period period,
			 enum history_parts parts, struct snapshot *snapshot)
{
	const struct query rest = { .stat_glob = query->stat_glob, .by_program = true };
	struct control_request request = request_for(REQUEST_HISTORY, query);
	struct exchange exchange = {
		.snapshot = snapshot,
		.folds = true,
		.parts = parts,
		.stat_glob = query->stat_glob,
	};

	request.period = period;

	int error = ask(directory, &request, &exchange) ?: collate_slices(snapshot);

	error = error ?: query_apply(&rest, snapshot);
	if (error)
		snapshot_clear(snapshot);
	return error;
}

int client_reset(const char *directory, const struct query *query, uint64_t *matched)
{
	struct control_request request = request_for(REQUEST_RESET, query);
	struct exchange exchange = { 0 };
	int error = ask(directory, &request, &exchange);

	*matched = exchange.matched;
	return error;
}

int client_status(const char *directory, struct daemon_status *status)
{
	struct control_request request = { .type = REQUEST_STATUS };

	*status = (struct daemon_status){ 0 };
	return ask(directory, &request, &(struct exchange){ .status = status });
}

int client_features(const char *directory, struct message_features *features)
{
	const struct message_header request = MESSAGE_HEADER(MESSAGE_STATUS);
	int fd = connect_patiently(directory);

	if (fd < 0)
		return fd;

	int error = send_packets(fd, &request, sizeof(request)) ?: await(fd, POLLIN);
	ssize_t size = error ? 0 : recv(fd, features, sizeof(*features), MSG_TRUNC);

	close(fd);
	if (size <= 0)
		return error ?: -ECONNRESET;
	if (size != sizeof(*features) || !message_is(&features->header, MESSAGE_FEATURES) ||
	    features->default_clock >= CLK_COUNT || features->event_count > EVENT_TYPES_MAX)
		return -EBADMSG;
	return 0;
}

int client_submit(const char *directory, const struct entry *entry)
{
	struct control_request request = { .type = REQUEST_SUBMIT,
					   .run_tag = strtoull(getenv("CYCLESTAT_RUN") ?: "", NULL,
							       16),
					   .entry = *entry };

	return ask(directory, &request, &(struct exchange){ 0 });
}

bool client_found_no_daemon(int error)
{
	return error == -ENOENT || error == -ECONNREFUSED || error == -ENOTDIR;
}

void client_explain(const char *directory, int error)
{
	if (client_found_no_daemon(error))
		warnx("cyclestatd is not running in %s; start it with "
		      "`systemctl start cyclestatd`, "
		      "or use `cyclestatctl run -- COMMAND`, which needs none",
		      directory);
	else if (error == -ETIMEDOUT)
		warnx("cyclestatd in %s does not answer; is it stopped?", directory);
	else if (error == -ECONNRESET)
		warnx("cyclestatd in %s hung up; if it was restarting, try again, "
		      "and if it has run since before an upgrade, restart it",
		      directory);
	else if (error == -EBUSY)
		warnx("cyclestatd is answering too many of your requests at once; try again");
	else if (error == -EPERM)
		warnx("cyclestatd takes this request only from root, in its own PID namespace");
	else if (error == -EBADMSG)
		warnx("cyclestatd speaks another version of the protocol; restart it");
	else if (error == -EOPNOTSUPP)
		warnx("cyclestatd keeps no history; see history-age in cyclestatd.conf(5)");
	else if (error == -E2BIG)
		warnx("the request is too large; name at most %d processes", REQUEST_TARGETS_MAX);
	else
		warnx("cannot ask cyclestatd in %s: %s", directory, strerror(-error));
}
