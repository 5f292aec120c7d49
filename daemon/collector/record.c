#include "daemon/collector/record.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/saturate.h"

struct record *record_new(void)
{
	struct record *record = malloc(sizeof(*record));

	if (record)
		*record = (struct record){ .references = 1, .segment = NO_SEGMENT_FILE };
	return record;
}

struct record *record_ref(struct record *record)
{
	record->references++;
	return record;
}

void record_unref(struct record *record)
{
	if (!record || --record->references)
		return;
	sd_event_source_disable_unref(record->exit_watch);
	sd_event_source_disable_unref(record->ending.watch);
	open_calls_clear(&record->ending.open);
	segment_file_close(&record->segment);
	entry_clear(&record->identity);
	buffer_clear(&record->reading);
	buffer_clear(&record->baseline);
	buffer_clear(&record->recent);
	buffer_clear(&record->cut.reading);
	slice_list_clear(&record->slices);
	free(record);
}

struct record *record_of_program(const struct record *record, const char *name, const char *service)
{
	struct record *total = record_new();
	const struct entry identity = {
		.uid = record->identity.uid,
		.name = (char *)name,
		.service = (char *)service,
	};

	if (!total || entry_copy(&total->identity, &identity)) {
		record_unref(total);
		return NULL;
	}
	total->state = RECORD_TOTAL;
	total->origin = (struct origin){
		.run_tag = record->origin.run_tag,
		.pid_namespace = record->origin.pid_namespace,
		.arrived_ns = record->origin.arrived_ns,
		.ended_ns = record->origin.ended_ns,
		.one_off = record_is_one_off(record),
		.is_full = record->origin.is_full,
	};
	return total;
}

int entry_subtract_packed(struct entry *entry, const struct buffer *earlier)
{
	struct entry unpacked;

	if (!earlier->size)
		return 0;

	int error = entry_unpack(&unpacked, earlier) ?: entry_subtract(entry, &unpacked);

	entry_clear(&unpacked);
	return error;
}

void wire_record(struct wire *wire, struct record *record)
{
	struct origin *origin = &record->origin;

	record->state = wire_below(wire, 1, record->state, RECORD_STATE_COUNT);
	wire_entry(wire, 2, &record->identity);
	wire_u64(wire, 3, &origin->key);
	wire_u64(wire, 4, &origin->run_tag);
	wire_u64(wire, 5, &origin->pid_namespace);
	wire_u64(wire, 6, &origin->arrived_ns);
	wire_u64(wire, 7, &origin->ended_ns);
	wire_u64(wire, 8, &origin->serial);
	wire_bool(wire, 9, &origin->service_unknown);
	wire_bool(wire, 10, &origin->submitted);
	wire_buffer(wire, 11, &record->reading);
	wire_buffer(wire, 12, &record->baseline);
	wire_buffer(wire, 13, &record->recent);
	wire_bool(wire, 14, &origin->one_off);
	wire_buffer(wire, 15, &record->cut.reading);
	wire_u64(wire, 16, &record->cut.until_ns);
	wire_u64(wire, 17, &record->dropped_until_ns);
	wire_open_calls(wire, 18, &record->ending.open);
	wire_u32(wire, 19, &record->ending.signal);
	wire_bool(wire, 21, &origin->is_full);
	wire_u64(wire, 22, &record->reset_ns);
	wire_u64(wire, 23, &record->cut.latest_call_ns);
}

int record_order_processes(const struct record *a, const struct record *b)
{
	return compare_u64(a->identity.pid, b->identity.pid)
		       ?: compare_u64(a->origin.key, b->origin.key);
}

int record_order_programs(const struct record *a, const struct record *b)
{
	return entry_compare_program(&a->identity, &b->identity)
		       ?: compare_u64(a->origin.pid_namespace, b->origin.pid_namespace);
}

int record_order_totals(const struct record *a, const struct record *b)
{
	int order = record_order_programs(a, b);

	order = order ?: compare_u64(record_is_one_off(a), record_is_one_off(b));
	return order ?: compare_u64(a->origin.run_tag, b->origin.run_tag);
}

size_t record_list_place(const struct record_list *list, const struct record *record,
			 record_order *order)
{
	size_t low = 0, high = list->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (order(list->records[middle], record) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

bool record_list_insert(struct record_list *list, size_t place, struct record *record)
{
	void *records =
		array_extend((void *)list->records, list->count, &list->room, sizeof(void *));

	if (!records)
		return false;
	list->records = (struct record **)records;
	memmove((void *)&list->records[place + 1], (void *)&list->records[place],
		(list->count++ - place) * sizeof(void *));
	list->records[place] = record_ref(record);
	return true;
}

void record_list_remove(struct record_list *list, size_t place)
{
	struct record *record = list->records[place];

	memmove((void *)&list->records[place], (void *)&list->records[place + 1],
		(--list->count - place) * sizeof(void *));
	record_unref(record);
}

void record_list_clear(struct record_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		record_unref(list->records[i]);
	free((void *)list->records);
	*list = (struct record_list){ 0 };
}
