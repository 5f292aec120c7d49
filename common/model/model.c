/* Making, copying, ordering and freeing the model's objects. */
#include "common/model/model.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/buffer.h"
#include "common/base/saturate.h"

void row_clear(struct row *row)
{
	free(row->name);
	free(row->unit);
	histogram_clear(&row->histogram);
	slow_calls_clear(&row->slow);
	*row = (struct row){ 0 };
}

/* NOLINTBEGIN(misc-no-recursion): a part by thread has no parts. */
void entry_drop_threads(struct entry *entry)
{
	for (size_t i = 0; i < entry->thread_count; i++)
		entry_clear(&entry->threads[i]);
	free(entry->threads);
	entry->threads = NULL;
	entry->thread_count = entry->thread_room = 0;
}

void entry_clear(struct entry *entry)
{
	entry_drop_threads(entry);
	paths_clear(&entry->paths);
	open_calls_clear(&entry->open);
	for (size_t i = 0; i < entry->row_count; i++)
		row_clear(&entry->rows[i]);
	for (size_t i = 0; i < entry->note_count; i++)
		free(entry->notes[i].text);
	free(entry->rows);
	free(entry->name);
	free(entry->service);
	free(entry->thread);
	*entry = (struct entry){ 0 };
}
/* NOLINTEND(misc-no-recursion) */

/* NOLINTNEXTLINE(misc-no-recursion): a slice has no slices. */
void snapshot_clear(struct snapshot *snapshot)
{
	for (size_t i = 0; i < snapshot->slice_count; i++)
		snapshot_clear(&snapshot->slices[i]);
	free(snapshot->slices);
	for (size_t i = 0; i < snapshot->entry_count; i++)
		entry_clear(&snapshot->entries[i]);
	free(snapshot->entries);
	*snapshot = (struct snapshot){ 0 };
}

struct row *entry_add_row(struct entry *entry)
{
	struct row *rows =
		array_extend(entry->rows, entry->row_count, &entry->row_room, sizeof(*rows));

	if (!rows)
		return NULL;
	entry->rows = rows;
	return &rows[entry->row_count++];
}

struct entry *snapshot_add_entry(struct snapshot *snapshot)
{
	struct entry *entries = array_extend(snapshot->entries, snapshot->entry_count,
					     &snapshot->entry_room, sizeof(*entries));

	if (!entries)
		return NULL;
	snapshot->entries = entries;
	return &entries[snapshot->entry_count++];
}

static struct entry *add_thread(struct entry *entry)
{
	struct entry *parts = array_extend(entry->threads, entry->thread_count, &entry->thread_room,
					   sizeof(*parts));

	if (!parts)
		return NULL;
	entry->threads = parts;
	return &parts[entry->thread_count++];
}

struct entry *entry_thread(struct entry *entry, const char *name)
{
	for (size_t i = 0; i < entry->thread_count; i++)
		if (i == ENTRY_THREADS_MAX || !strcmp(entry->threads[i].thread, name))
			return &entry->threads[i];

	char *copy = strdup(entry->thread_count < ENTRY_THREADS_MAX ? name : PATH_OTHER);
	struct entry *part = copy ? add_thread(entry) : NULL;

	if (part)
		part->thread = copy;
	else
		free(copy);
	return part;
}

int entry_copy_note(struct entry *entry, const struct note *note)
{
	struct note copy = *note;

	if (entry->note_count == ENTRY_NOTES_MAX)
		return 0;
	for (size_t i = 0; i < entry->note_count; i++)
		if (!strcmp(entry->notes[i].text, note->text))
			return 0;
	copy.text = strdup(note->text);
	if (!copy.text)
		return -ENOMEM;
	entry->notes[entry->note_count++] = copy;
	return 0;
}

int entry_add_note(struct entry *entry, const char *format, ...)
{
	struct note note = { .type = NOTE_OTHER };
	va_list arguments;

	va_start(arguments, format);
	int length = vasprintf(&note.text, format, arguments);
	va_end(arguments);
	if (length < 0)
		return -ENOMEM;

	int error = entry_copy_note(entry, &note);

	free(note.text);
	return error;
}

/* Replaces a borrowed string, which may be NULL, by a copy. */
static bool own_text(char **text)
{
	if (!*text)
		return true;
	*text = strdup(*text);
	return *text;
}

static bool row_copy(struct row *copy, const struct row *row)
{
	*copy = *row;
	copy->slow = (struct slow_calls){ 0 };

	bool whole = !histogram_copy(&copy->histogram, &row->histogram);

	whole &= own_text(&copy->name);
	whole &= own_text(&copy->unit);
	whole &= !slow_calls_merge(&copy->slow, &row->slow);
	return whole;
}

/* NOLINTNEXTLINE(misc-no-recursion): a part by thread has no parts. */
int entry_copy(struct entry *copy, const struct entry *entry)
{
	*copy = *entry;
	copy->rows = NULL;
	copy->row_count = copy->row_room = 0;
	copy->paths = (struct paths){ 0 };
	copy->open = (struct open_calls){ 0 };
	copy->threads = NULL;
	copy->thread_count = copy->thread_room = 0;

	bool whole = own_text(&copy->name);

	whole &= own_text(&copy->service);
	whole &= own_text(&copy->thread);
	whole &= !paths_merge(&copy->paths, &entry->paths);
	whole &= !open_calls_merge(&copy->open, &entry->open);
	for (size_t i = 0; i < copy->note_count; i++)
		whole &= own_text(&copy->notes[i].text);
	for (size_t i = 0; whole && i < entry->row_count; i++) {
		struct row *row = entry_add_row(copy);

		whole = row && row_copy(row, &entry->rows[i]);
	}
	for (size_t i = 0; whole && i < entry->thread_count; i++) {
		struct entry *part = add_thread(copy);

		whole = part && !entry_copy(part, &entry->threads[i]);
	}
	if (!whole)
		entry_clear(copy);
	return whole ? 0 : -ENOMEM;
}

int rate_compare(uint64_t a_hz, uint64_t b_hz)
{
	uint64_t low = min_u64(a_hz, b_hz);

	return max_u64(a_hz, b_hz) - low <= low / 1000 ? 0 : compare_u64(a_hz, b_hz);
}

int row_compare(const struct row *a, const struct row *b)
{
	int order = stat_id_compare(row_stat_id(a), row_stat_id(b));

	order = order ?: compare_u64(a->clock, b->clock);
	return order ?: rate_compare(a->hz, b->hz);
}

int entry_compare_program(const struct entry *a, const struct entry *b)
{
	int order = compare_u64(a->uid, b->uid);

	order = order ?: compare_text(a->name, b->name);
	order = order ?: compare_text(a->service, b->service);
	return order ?: compare_text(a->thread, b->thread);
}
