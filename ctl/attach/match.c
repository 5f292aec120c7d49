#include "ctl/attach/match.h"

#include <fnmatch.h>

#include "ctl/attach/complain.h"
#include "ctl/attach/memory.h"

#define SUGGESTIONS_MAX 8

struct pattern {
	size_t index;
	const char *function;
	char *file;	       /* NULL for any */
	struct module *module; /* if the file was given as a path */
	char *word;
};

struct suggestion {
	char *name;
	const struct module *module;
	unsigned unlikeness;
};

/* The colon after FILE is neither half of a :: nor part of a C++ signature. */
static const char *find_separator(const char *text)
{
	for (const char *at = text; *at && !strchr("(<[", *at); at++)
		if (*at == ':' && *++at != ':')
			return at - 1;
	return NULL;
}

static bool parse_pattern(struct target_process *process, const char *text, struct pattern *pattern)
{
	const char *separator = find_separator(text);

	pattern->function = separator ? separator + 1 : text;
	pattern->word = required_word(pattern->function);
	if (separator)
		pattern->file = must(strndup(text, (size_t)(separator - text)));
	if (pattern->file && strchr(pattern->file, '/'))
		return (pattern->module = process_add_file(process, pattern->file));
	return true;
}

/* libz, libz.so.1 and libz* all mean libz.so.1.2.13. */
static bool is_searched(const struct pattern *pattern, const struct module *module)
{
	if (pattern->module || !pattern->file)
		return pattern->module ? module == pattern->module : module->is_loaded;

	size_t length = strlen(pattern->file);

	return !fnmatch(pattern->file, module->name, 0) ||
	       (!strncmp(pattern->file, module->name, length) &&
		strchr(".-", module->name[length]));
}

static bool glob_matches(const char *glob, const char *name)
{
	return !strcmp(glob, name) || !fnmatch(glob, name, 0);
}

static void try_symbol(const struct pattern *pattern, struct module *module,
		       const struct symbol *symbol, struct matches *matches)
{
	bool is_rust = !strncmp(symbol->name, "_R", 2);

	if (symbol->is_fragment ||
	    (!symbol->old_version && !is_rust && !strstr(symbol->name, pattern->word)))
		return;

	struct spelling spelling = spelling_of(symbol->name);
	char *name = symbol->old_version ? formatted("%s@%s", spelling.full, symbol->old_version)
					 : must(strdup(spelling.full));
	const char *glob = pattern->function;

	if (glob_matches(glob, name) || glob_matches(glob, spelling.bare) ||
	    glob_matches(glob, spelling.generic) || glob_matches(glob, symbol->name)) {
		bool is_exact = !strcmp(glob, name) ||
				(!symbol->old_version &&
				 (!strcmp(glob, spelling.bare) || !strcmp(glob, symbol->name)));

		APPEND(matches->items, matches->count,
		       (struct match){ name, module, symbol, pattern->index, is_exact,
				       is_exact || !strcmp(glob, spelling.generic) });
	} else {
		free(name);
	}
	spelling_clear(&spelling);
}

static void try_module(const struct pattern *pattern, struct module *module,
		       struct matches *matches)
{
	for (size_t i = 0; is_searched(pattern, module) && i < module->symbol_count; i++)
		try_symbol(pattern, module, &module->symbols[i], matches);
}

/* What names a function as it stands, such as `operator*` or `find(char const*)`, is no glob. */
static void prefer_literal(const struct pattern *pattern, struct matches *matches, size_t first)
{
	bool has_literal = false;
	size_t kept = first;

	for (size_t i = first; i < matches->count; i++)
		has_literal |= matches->items[i].is_literal;
	if (!has_literal || !strpbrk(pattern->function, "*?["))
		return;
	for (size_t i = first; i < matches->count; i++) {
		if (matches->items[i].is_literal)
			matches->items[kept++] = matches->items[i];
		else
			free(matches->items[i].name);
	}
	matches->count = kept;
}

/* Keeps the list sorted, and free of repeats. */
static void consider(const char *typed, const struct module *module, const struct symbol *symbol,
		     struct suggestion list[SUGGESTIONS_MAX])
{
	struct spelling spelling = spelling_of(symbol->name);
	const char *unqualified = strrchr(spelling.generic, ':');
	unsigned score = unlikeness(typed, spelling.generic);
	size_t place = 0;

	if (unqualified && unlikeness(typed, unqualified + 1) < score)
		score = unlikeness(typed, unqualified + 1);
	while (place < SUGGESTIONS_MAX && list[place].name && list[place].unlikeness <= score)
		place = strcmp(list[place].name, spelling.full) ? place + 1 : SUGGESTIONS_MAX;
	if (score < UNLIKE && place < SUGGESTIONS_MAX) {
		free(list[SUGGESTIONS_MAX - 1].name);
		memmove(&list[place + 1], &list[place],
			(SUGGESTIONS_MAX - 1 - place) * sizeof(*list));
		list[place] = (struct suggestion){ must(strdup(spelling.full)), module, score };
	}
	spelling_clear(&spelling);
}

static void suggest(const struct target_process *process, const struct pattern *pattern)
{
	struct suggestion list[SUGGESTIONS_MAX] = { 0 };
	const char *start = pattern->function + strspn(pattern->function, "*?");
	char *typed = must(strndup(start, strcspn(start, "*?[(")));

	for (size_t i = 0; i < process->module_count; i++) {
		const struct module *module = process->modules[i];

		for (size_t j = 0; is_searched(pattern, module) && j < module->symbol_count; j++)
			if (!module->symbols[j].is_fragment)
				consider(typed, module, &module->symbols[j], list);
	}
	if (list[0].name)
		explain("Near matches:");
	for (size_t i = 0; i < SUGGESTIONS_MAX && list[i].name; i++) {
		explain("  %s, in %s", list[i].name, list[i].module->name);
		free(list[i].name);
	}
	free(typed);
}

static void explain_no_match(const struct target_process *process, const struct pattern *pattern)
{
	const struct module *first = NULL;

	for (size_t i = 0; !first && i < process->module_count; i++)
		if (is_searched(pattern, process->modules[i]))
			first = process->modules[i];
	if (!first) {
		complain("%s is not loaded", pattern->file ? pattern->file : pattern->function);
		for (size_t i = 0; i < process->module_count; i++)
			explain("  loaded: %s", process->modules[i]->path);
	} else {
		complain("no function matches '%s' in %s%s", pattern->function, first->name,
			 pattern->file ? "" : " or its libraries");
		suggest(process, pattern);
		if (first->has_symbol_table)
			explain("A function that was inlined everywhere has no symbol.");
		else
			explain("%s is stripped: only what it exports has a name, unless its debug "
				"symbols are installed.",
				first->name);
	}
	if (!pattern->module)
		explain("For a file that is loaded later, give its path: /PATH/TO/FILE:FUNCTION.");
}

static bool match_pattern(struct target_process *process, const char *text, size_t index,
			  struct matches *matches)
{
	struct pattern pattern = { .index = index };
	size_t before = matches->count;

	if (parse_pattern(process, text, &pattern)) {
		for (size_t i = 0; i < process->module_count; i++)
			try_module(&pattern, process->modules[i], matches);
		prefer_literal(&pattern, matches, before);
		if (matches->count == before)
			explain_no_match(process, &pattern);
	}
	free(pattern.file);
	free(pattern.word);
	return matches->count > before;
}

static int compare_matches(const void *left, const void *right)
{
	const struct match *a = left, *b = right;
	int order = b->is_exact - a->is_exact;

	if (!order)
		order = b->is_literal - a->is_literal;
	if (!order && a->is_exact)
		order = (int)a->pattern - (int)b->pattern;
	if (!order)
		order = !b->symbol->old_version - !a->symbol->old_version;
	if (!order)
		order = (int)strspn(a->name, "_") - (int)strspn(b->name, "_");
	return order ? order : strcmp(a->name, b->name);
}

bool match_patterns(struct target_process *process, char *const *patterns, size_t count,
		    struct matches *matches)
{
	bool all_match = true;

	for (size_t i = 0; i < count; i++)
		all_match &= match_pattern(process, patterns[i], i, matches);
	if (all_match)
		qsort(matches->items, matches->count, sizeof(*matches->items), compare_matches);
	return all_match;
}

void match_in_module(struct target_process *process, struct module *module, char *const *patterns,
		     size_t count, struct matches *matches)
{
	for (size_t i = 0; i < count; i++) {
		struct pattern pattern = { .index = i };
		size_t before = matches->count;

		if (parse_pattern(process, patterns[i], &pattern))
			try_module(&pattern, module, matches);
		prefer_literal(&pattern, matches, before);
		free(pattern.file);
		free(pattern.word);
	}
	if (matches->count)
		qsort(matches->items, matches->count, sizeof(*matches->items), compare_matches);
}

void matches_clear(struct matches *matches)
{
	for (size_t i = 0; i < matches->count; i++)
		free(matches->items[i].name);
	free(matches->items);
	*matches = (struct matches){ 0 };
}
