#include "common/base/text.h"

#include <locale.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

static const char hex_digits[] = "0123456789abcdef";

/* The length of the UTF-8 character there, or 0. libc decodes only in a locale that it can load. */
static size_t decode(const char *text, uint32_t *code)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	uint32_t lead = (unsigned char)text[0];
	size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;

	*code = lead;
	if (lead < 0xc0 || lead >= 0xf8)
		return lead < 0x80;
	*code &= 0x7fU >> length;
	for (size_t i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (text[i] & 0x3f);
	}
	if (*code < least[length] || *code > 0x10ffff || (*code >= 0xd800 && *code <= 0xdfff))
		return 0;
	return length;
}

static bool is_control(uint32_t code)
{
	return (code >= 0x7f && code <= 0x9f) || code == 0x61c || code == 0x200e ||
	       code == 0x200f || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069);
}

/* The byte that an escape there stands for, or 0. */
static int escaped_byte(const char *text)
{
	if (text[0] != '\\' || text[1] != 'x' || !text[2] || !text[3])
		return 0;

	const char *high = strchr(hex_digits, text[2]), *low = strchr(hex_digits, text[3]);

	return high && low ? (int)((high - hex_digits) * 16 + (low - hex_digits)) : 0;
}

static char *escape(const char *name, uint32_t least_plain)
{
	char *text = malloc(strlen(name) * 4 + 1), *end = text;

	if (!text)
		return NULL;
	while (*name) {
		uint32_t code;
		size_t length = decode(name, &code);

		if (length && code >= least_plain && !is_control(code) && !escaped_byte(name)) {
			while (length--)
				*end++ = *name++;
			continue;
		}
		*end++ = '\\';
		*end++ = 'x';
		*end++ = hex_digits[(unsigned char)*name >> 4];
		*end++ = hex_digits[*name++ & 0xf];
	}
	*end = '\0';
	return text;
}

char *text_escape(const char *name)
{
	return escape(name, ' ');
}

char *text_escape_bytes(const char *name)
{
	return escape(name, 0);
}

void text_unescape(char *text)
{
	char *end = text;

	while (*text) {
		int byte = escaped_byte(text);

		*end++ = byte ? (char)byte : *text;
		text += byte ? 4 : 1;
	}
	*end = '\0';
}

/* Kept for good: loading it costs far more than a table does. NULL if there is none. */
static locale_t utf8_locale(void)
{
	static locale_t shared;
	locale_t locale = __atomic_load_n(&shared, __ATOMIC_ACQUIRE);

	if (!locale) {
		locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
		__atomic_store_n(&shared, locale, __ATOMIC_RELEASE);
	}
	return locale;
}

size_t text_width(const char *text)
{
	size_t width = 0;

	for (; *text && !(*text & 0x80); text++)
		width++;
	if (!*text)
		return width;

	locale_t callers = uselocale(utf8_locale());

	while (*text) {
		uint32_t code;

		text += decode(text, &code) ?: 1;

		int columns = wcwidth((wchar_t)code);

		width += columns < 0 ? 1 : (size_t)columns;
	}
	uselocale(callers);
	return width;
}
