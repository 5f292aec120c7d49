#include <ctype.h>

#include "common/abi/names.h"
#include "common/base/saturate.h"
#include "ctl/attach/match.h"
#include "ctl/attach/memory.h"

#define TYPED_MAX 128
#define WORD_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

/* The C++ runtime's, which has no C header. */
char *__cxa_demangle(const char *mangled, char *buffer, size_t *length, int *status);

static void cut_parameters(char *name)
{
	char *at = strrchr(name, ')');

	for (int depth = 0; at && at > name; at--) {
		depth += (*at == ')') - (*at == '(');
		if (!depth) {
			*at = '\0';
			return;
		}
	}
}

/* Only a template has a return type, which ends at the last space outside all brackets. */
static void cut_return_type(char *name)
{
	char *end = strstr(name, "operator"), *start = name;
	int depth = 0;

	for (char *at = name; *at && at != end; at++) {
		depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
		if (*at == ' ' && !depth)
			start = at + 1;
	}
	memmove(name, start, strlen(start) + 1);
}

static void cut_tags(char *name)
{
	const size_t rust_hash_length = strlen("::h0123456789abcdef");
	size_t length = strlen(name);
	char *tag, *end;

	if (length > rust_hash_length) {
		tag = name + length - rust_hash_length;
		if (!strncmp(tag, "::h", 3) && !tag[3 + strspn(tag + 3, "0123456789abcdef")])
			*tag = '\0';
	}
	while ((tag = strstr(name, "[abi:")) && (end = strchr(tag, ']')))
		memmove(tag, end + 1, strlen(end));
}

/* GCC specialises a function as, say, parse.constprop.0. A dot can be part of a name too. */
static void cut_clone_suffix(char *name)
{
	static const char *const suffixes[] = { ".constprop.", ".isra.", ".part.", ".lto_priv.",
						".llvm." };

	for (size_t i = 0; strchr(name, '.') && i < ARRAY_SIZE(suffixes); i++) {
		char *suffix = strstr(name, suffixes[i]);

		if (suffix)
			*suffix = '\0';
	}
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
	char *demangled =
		strncmp(symbol, "_Z", 2) ? NULL : __cxa_demangle(symbol, NULL, NULL, NULL);
	struct spelling spelling = { .full = demangled ? demangled : must(strdup(symbol)) };

	spelling.bare = must(strdup(spelling.full));
	if (demangled) {
		cut_parameters(spelling.bare);
		cut_return_type(spelling.bare);
		cut_tags(spelling.bare);
	} else {
		cut_clone_suffix(spelling.bare);
	}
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
		"transaction __int128 __float128 char8_t char16_t char32_t true false";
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
