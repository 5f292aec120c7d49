#include "daemon/collector/files.h"

#include <acl/libacl.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/acl.h>
#include <unistd.h>

#include "common/clock/timer.h"
#include "common/model/slow_ration.h"
#include "common/report/open.h"
#include "daemon/collector/process.h"

#define DRAFT_NAME "draft"
#define NAME_SIZE (ENTRY_ID_SIZE + sizeof(".json"))

/* An overdue call's time is renewed when it has grown by this part, or by a minute. */
#define GROWTH_PARTS 16
#define GROWTH_NS_MAX (60 * NS_PER_SECOND)

static const struct file_format {
	const char *suffix;
	report_writer *write;
} formats[] = {
	{ ".txt", report_table },
	{ ".json", report_json },
};

struct text {
	char *bytes;
	size_t size;
};

/* Gives the directory that the name is in. */
static int locate(const struct collector *collector, const struct record *process,
		  const struct file_format *format, char name[NAME_SIZE])
{
	if (process->state == RECORD_RUNNING) {
		snprintf(name, NAME_SIZE, "%" PRIu32 "%s", process->identity.pid, format->suffix);
		return collector->directory->top;
	}
	snprintf(name, NAME_SIZE, "%s%s", process->identity.id, format->suffix);
	return collector->directory->exited;
}

static void count_file_bytes(struct collector *collector, struct record *process, uint64_t bytes)
{
	uint64_t change = bytes - process->publication.bytes;

	process->publication.bytes = bytes;
	process->user->file_bytes += change;
	collector->store.all.file_bytes += change;
}

/* One PID may have several records: a segment and `attach`'s, or two copies of the library. */
static struct record_list running_with_pid(const struct collector *collector, uint32_t pid)
{
	const struct record_list *running = &collector->store.lists[RECORD_RUNNING];
	const struct record first = { .identity.pid = pid };
	size_t place = record_list_place(running, &first, record_order_processes), end = place;

	while (end < running->count && running->records[end]->identity.pid == pid)
		end++;
	return (struct record_list){ .records = end ? &running->records[place] : NULL,
				     .count = end - place };
}

void files_withdraw(struct collector *collector, struct record *process)
{
	process->publication.is_current = false;
	count_file_bytes(collector, process, 0);
	if (collector->settings->is_private)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		char name[NAME_SIZE];

		unlinkat(locate(collector, process, &formats[i], name), name, 0);
	}
	if (process->state == RECORD_RUNNING) {
		struct record_list sharers = running_with_pid(collector, process->identity.pid);

		for (size_t i = 0; i < sharers.count; i++)
			sharers.records[i]->publication.is_current = false;
	}
}

/* Lists what belongs in the process's files. */
static bool gather(const struct collector *collector, struct record *process,
		   struct record_list *members)
{
	if (process->state != RECORD_RUNNING)
		return record_list_insert(members, 0, process);

	struct record_list sharers = running_with_pid(collector, process->identity.pid);
	bool whole = true;

	for (size_t i = 0; whole && i < sharers.count; i++)
		if (sharers.records[i]->user == process->user)
			whole = record_list_insert(members, members->count, sharers.records[i]);
	return whole;
}

/* For how long a report on these holds if no scope is entered or left. */
static uint64_t ns_to_expiry(const struct open_calls *open)
{
	uint64_t least_ns = UINT64_MAX;

	for (size_t i = 0; i < open->count; i++) {
		const struct open_call *scope = &open->items[i];

		if (scope->thread.is_lower_bound || !scope->limit_ns)
			continue;
		least_ns = min_u64(
			least_ns, open_call_is_overdue(scope)
					  ? min_u64(scope->elapsed_ns / GROWTH_PARTS, GROWTH_NS_MAX)
					  : scope->limit_ns - scope->elapsed_ns);
	}
	return least_ns;
}

static int render(struct collector *collector, const struct record_list *members,
		  struct text texts[], uint64_t *expiry_ns)
{
	const struct report_options options = { .epilogue = section_open };
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	struct snapshot snapshot = { .time_ns = clock_ns(CLOCK_REALTIME) };
	int error = 0;

	for (size_t i = 0; i < members->count; i++) {
		struct entry *entry = snapshot_add_entry(&snapshot);

		error = entry ? process_read(collector, members->records[i], VIEW_RECENT, entry)
			      : -ENOMEM;
		if (error)
			break;
		entry_drop_slow_calls(entry);
		*expiry_ns =
			min_u64(*expiry_ns, saturating_add(now_ns, ns_to_expiry(&entry->open)));
	}
	for (size_t i = 0; !error && i < ARRAY_SIZE(formats); i++) {
		FILE *out = open_memstream(&texts[i].bytes, &texts[i].size);

		error = out ? formats[i].write(out, &snapshot, &options) : -ENOMEM;
		if (out && fclose(out))
			error = -ENOMEM;
	}
	snapshot_clear(&snapshot);
	return error;
}

static bool has_room(const struct collector *collector, const struct record *process,
		     uint64_t bytes)
{
	uint64_t limit = collector->settings->file_bytes;
	uint64_t change = bytes - process->publication.bytes;

	return collector->store.all.file_bytes + change <= limit &&
	       process->user->file_bytes + change <= limit / 2 &&
	       directory_has_room(collector->directory->top, bytes, RESERVE_FROM_FILES);
}

static bool grant_reading(acl_t *acl, acl_tag_t tag, const id_t *id)
{
	acl_entry_t entry = NULL;
	acl_permset_t permissions = NULL;

	return !acl_create_entry(acl, &entry) && !acl_set_tag_type(entry, tag) &&
	       (!id || !acl_set_qualifier(entry, id)) && !acl_get_permset(entry, &permissions) &&
	       !acl_add_perm(permissions, ACL_READ);
}

/* The daemon stays the owner, so readers cannot write. Without ACLs, it alone can read. */
static void share(int fd, uid_t user, gid_t group)
{
	acl_t acl = acl_from_mode(0400);

	if (acl && grant_reading(&acl, ACL_USER, &user) && grant_reading(&acl, ACL_MASK, NULL) &&
	    (group == NO_GROUP || grant_reading(&acl, ACL_GROUP, &group)))
		acl_set_fd(fd, acl);
	acl_free(acl);
}

/* The draft is made where nobody else can reach, and rename follows no link at its target. */
static int replace_file(const struct collector *collector, const struct record *process,
			const struct file_format *format, struct text text)
{
	int state = collector->directory->state;
	int fd = openat(state, DRAFT_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0400);
	char name[NAME_SIZE];
	int directory = locate(collector, process, format, name);
	int error = 0;

	if (fd >= 0)
		share(fd, process->identity.uid, collector->settings->group);
	if (fd < 0 || write(fd, text.bytes, text.size) != (ssize_t)text.size ||
	    renameat(state, DRAFT_NAME, directory, name) < 0) {
		unlinkat(state, DRAFT_NAME, 0);
		error = -ENOSPC;
	}
	if (fd >= 0)
		close(fd);
	return error;
}

static int write_files(struct collector *collector, struct record *process,
		       const struct text texts[])
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		bytes += texts[i].size;

	int error = has_room(collector, process, bytes) ? 0 : -ENOSPC;

	for (size_t i = 0; !error && i < ARRAY_SIZE(formats); i++)
		error = replace_file(collector, process, &formats[i], texts[i]);
	if (error) {
		/* No file is better than one that has silently stopped changing. */
		files_withdraw(collector, process);
		store_refuse(&collector->store, process->identity.uid, REFUSED_FILES);
	} else {
		count_file_bytes(collector, process, bytes);
	}
	return error;
}

int files_publish(struct collector *collector, struct record *process)
{
	enum record_state state = process->state;
	struct text texts[ARRAY_SIZE(formats)] = { 0 };
	struct record_list members = { 0 };

	process->publication.expiry_ns = UINT64_MAX;
	if (collector->settings->is_private || (state == RECORD_RUNNING && !process->identity.pid))
		return 0;

	int error = gather(collector, process, &members) ? 0 : -ENOMEM;

	error = error ?: render(collector, &members, texts, &process->publication.expiry_ns);
	if (!error && process->state != state)
		error = -EAGAIN; /* reading it showed that it had to be refused */
	error = error ?: write_files(collector, process, texts);
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		free(texts[i].bytes);
	record_list_clear(&members);
	return error;
}

static bool is_stray(const struct collector *collector, int directory, const char *name)
{
	const struct record_list *exited = &collector->store.lists[RECORD_EXITED];
	bool is_running = directory == collector->directory->top;
	size_t length = strspn(name, is_running ? "0123456789" : "0123456789abcdef-");
	bool is_ours = false;

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		is_ours |= length && !strcmp(name + length, formats[i].suffix);
	if (!is_ours)
		return false;
	if (is_running)
		return !running_with_pid(collector, (uint32_t)strtoul(name, NULL, 10)).count;
	for (size_t i = 0; i < exited->count; i++) {
		const char *id = exited->records[i]->identity.id;

		if (strlen(id) == length && !memcmp(id, name, length))
			return false;
	}
	return true;
}

static void remove_strays_in(const struct collector *collector, int directory)
{
	DIR *listing = fdopendir(openat(directory, ".", O_RDONLY | O_CLOEXEC));

	if (!listing)
		return;
	for (const struct dirent *item; (item = readdir(listing));)
		if (is_stray(collector, directory, item->d_name))
			unlinkat(directory, item->d_name, 0);
	closedir(listing);
}

void files_remove_strays(const struct collector *collector)
{
	unlinkat(collector->directory->state, DRAFT_NAME, 0);
	/* In a directory that no daemon has used, 1.txt is someone's own file. */
	if (!collector->store.last_serial)
		return;
	remove_strays_in(collector, collector->directory->top);
	remove_strays_in(collector, collector->directory->exited);
}
