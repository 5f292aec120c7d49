#include <ctype.h>
#include <libiberty/demangle.h>

#include "common/base/saturate.h"
#include "ctl/attach/match.h"
#include "ctl/attach/memory.h"

#define TYPED_MAX 128
#define WORD_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

#define ANONYMOUS "(anonymous namespace)::"

/* Removes everything from each `open` to the `close` that follows, both included. */
static void cut_each(char *name, const char *open, const char *close)
{
	char *start, *end;

	while ((start = strstr(name, open)) && (end = strstr(start, close))) {
		end += strlen(close);
		memmove(start, end, strlen(end) + 1);
	}
}

/* A compiler specialises a function as, say, parse.constprop.0. A dot can be part of a name too. */
static void cut_clone_suffix(char *name)
{
	static const char *const suffixes[] = { ".constprop.", ".isra.",       ".part.",
						".lto_priv.",  ".llvm.",       ".__uniq.",
						".localalias", ".specialized." };

	for (size_t i = 0; strchr(name, '.') && i < ARRAY_SIZE(suffixes); i++) {
		char *suffix = strstr(name, suffixes[i]);

		if (suffix)
			*suffix = '\0';
	}
}

static char *demangled(const char *symbol, int options)
{
	char *plain = must(strdup(symbol));

	cut_clone_suffix(plain);

	char *name = *plain == '_' ? cplus_demangle(plain, DMGL_AUTO | DMGL_ANSI | options) : NULL;

	if (!name)
		return plain;
	free(plain);
	return name;
}

/* A part is called by the rest of its function, so in one row they would count a call twice. */
char *source_name(const char *symbol)
{
	char *name = demangled(symbol, DMGL_PARAMS);

	if (!strstr(symbol, ".part."))
		return name;

	char *part = formatted("%s.part", name);

	free(name);
	return part;
}

static void cut_template_arguments(char *name)
{
	const char *from = name, *end = strstr(name, "operator");
	int depth = 0;

	for (; *from && (depth || !end || from < end); from++) {
		depth += *from == '<';
		if (!depth)
			*name++ = *from;
		depth -= *from == '>';
	}
	memmove(name, from, strlen(from) + 1);
}

struct spelling spelling_of(const char *symbol)
{
	struct spelling spelling = { .full = source_name(symbol), .bare = demangled(symbol, 0) };

	cut_each(spelling.bare, "[abi:", "]");
	cut_each(spelling.bare, ANONYMOUS, "::");
	spelling.generic = must(strdup(spelling.bare));
	cut_template_arguments(spelling.generic);
	return spelling;
}

void spelling_clear(struct spelling *spelling)
{
	free(spelling->full);
	free(spelling->bare);
	free(spelling->generic);
}

char *required_word(const char *glob)
{
	/* Demangling writes these, where the mangled name has abbreviations. */
	static const char unspelled[] =
		"std allocator basic_string basic_istream basic_ostream basic_iostream char_traits "
		"operator new delete anonymous namespace non virtual covariant return thunk to "
		"lambda unnamed type const volatile unsigned signed char short int long float "
		"double "
		"bool void wchar_t decltype nullptr auto clone abi TLS init wrapper function for "
		"transaction __int128 __float128 char8_t char16_t char32_t true false part";
	const char *longest = "";
	size_t longest_length = 0;

	for (const char *at = glob; *at && !strchr("[\\", *at);) {
		size_t length = strspn(at, WORD_CHARACTERS);

		if (length > longest_length && !isdigit((unsigned char)*at) &&
		    !memmem(unspelled, sizeof(unspelled), at, length)) {
			longest = at;
			longest_length = length;
		}
		at += length ? length : 1;
	}
	return must(strndup(longest, longest_length));
}

/* Levenshtein's distance, without regard to case. */
static unsigned edit_distance(const char *typed, size_t typed_length, const char *name)
{
	unsigned row[TYPED_MAX + 1];

	for (unsigned i = 0; i <= typed_length; i++)
		row[i] = i;
	for (; *name; name++) {
		unsigned diagonal = row[0]++;

		for (size_t i = 1; i <= typed_length; i++) {
			bool differs = tolower((unsigned char)typed[i - 1]) !=
				       tolower((unsigned char)*name);
			uint64_t best =
				min_u64(diagonal + differs, min_u64(row[i], row[i - 1]) + 1);

			diagonal = row[i];
			row[i] = (unsigned)best;
		}
	}
	return row[typed_length];
}

unsigned unlikeness(const char *typed, const char *name)
{
	size_t typed_length = strlen(typed), length = strlen(name);
	size_t allowed = 1 + typed_length / 4;

	if (typed_length <= TYPED_MAX && length <= typed_length + allowed &&
	    typed_length <= length + allowed) {
		unsigned distance = edit_distance(typed, typed_length, name);

		if (distance <= allowed)
			return distance;
	}
	if (typed_length >= 3 && strcasestr(name, typed))
		return (unsigned)min_u64(2 + (length - typed_length) / 4, UNLIKE - 1);
	return UNLIKE;
}
