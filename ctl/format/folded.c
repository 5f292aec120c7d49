/* Folded stacks, as flame graph tools read them: "a;b;c SELF". */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/report/table.h"
#include "ctl/format/stacks.h"

struct folder {
	FILE *out;
	bool names_clocks, names_programs; /* in outermost frames, where there are several */
	struct buffer stack;		   /* with a semicolon after each frame */
	bool out_of_memory;
};

static void put(struct folder *folder, const char *text, size_t length)
{
	folder->out_of_memory |= !buffer_append(&folder->stack, text, length);
}

/* flamegraph.pl would take the 9 of "level 9" for a count, as in its differential input. */
static bool ends_in_number(const char *text)
{
	const char *word = strrchr(text, ' ');

	return word && word[1] && !word[1 + strspn(word + 1, "0123456789.")];
}

static void push_frame(struct folder *folder, const char *name)
{
	char *text = text_escape(name);

	folder->out_of_memory |= !text;
	if (!text)
		return;
	for (const char *next = text; *next; next++) {
		/* A line that starts with # is a comment to some readers. */
		if (*next == ';' || (*next == ' ' && !next[1]) || (*next == '#' && next == text)) {
			char escape[sizeof("\\xNN")];

			put(folder, escape, (size_t)sprintf(escape, "\\x%02x", *next));
		} else {
			put(folder, next, 1);
		}
	}
	if (!*text || ends_in_number(text))
		put(folder, " ", 1);
	put(folder, ";", 1);
	free(text);
}

static void print_stack(const struct folder *folder, const struct branch *branch)
{
	if (folder->names_clocks)
		fprintf(folder->out, "%s;", clock_names[branch->clock]);
	fwrite(folder->stack.bytes, 1, folder->stack.size - 1, folder->out);
	fprintf(folder->out, " %s\n", format_integer(branch->self).text);
}

static int fold_tree(void *context, const struct entry *entry, const struct tree *tree)
{
	struct folder *folder = context;
	size_t *ends = calloc(tree->count + 1, sizeof(*ends)); /* of the stack, at each depth */

	if (!ends)
		return -ENOMEM;
	folder->stack.size = 0;
	if (folder->names_programs)
		push_frame(folder, entry->name);
	if (entry->thread)
		push_frame(folder, entry->thread);
	ends[0] = folder->stack.size;
	for (size_t i = 0; i < tree->count && !ferror(folder->out); i++) {
		const struct branch *branch = &tree->branches[i];

		folder->stack.size = ends[branch->depth];
		push_frame(folder, branch->name);
		ends[branch->depth + 1] = folder->stack.size;
		if (is_frame(branch) && branch->self && !folder->out_of_memory)
			print_stack(folder, branch);
	}
	free(ends);
	return folder->out_of_memory ? -ENOMEM : 0;
}

int report_folded(FILE *out, const struct snapshot *snapshot, const struct report_options *options)
{
	unsigned clocks = stack_clocks(snapshot);
	struct folder folder = { .out = out, .names_clocks = clocks & (clocks - 1) };

	for (size_t i = 1; i < snapshot->entry_count; i++)
		folder.names_programs |=
			compare_text(snapshot->entries[i].name, snapshot->entries[0].name) != 0;

	int error = check_stack_size(snapshot, options, true)
			    ?: visit_trees(snapshot, options, fold_tree, &folder);

	buffer_clear(&folder.stack);
	return error ?: stream_finish(out);
}
