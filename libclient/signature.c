/* "const T& ns::Box<T>::get(int) const [with T = char]" is named "ns::Box<T>::get". */
#include <string.h>

#include "libclient/get.h"

static bool starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

/* From an opening bracket to just past the one that closes it. */
static const char *skip_group(const char *text, char open, char close)
{
	size_t depth = 0;

	do {
		depth += *text == open;
		depth -= *text == close;
	} while (*text++ && depth);
	return text[-1] ? text : text - 1;
}

/* Past an operator's symbols, or a conversion's type, whose brackets and spaces mean nothing. */
static const char *skip_operator(const char *text)
{
	text += strlen("operator");
	if (starts_with(text, "()"))
		return text + 2;
	return text + strcspn(text, "(");
}

static bool is_operator(const char *text, const char *start)
{
	const char *const symbols = " ()[]<>=!+-*/%^&|~,\"";

	return (text == start || text[-1] == ':') && starts_with(text, "operator") &&
	       strchr(symbols, text[strlen("operator")]);
}

/* A lambda or a local class is named after its function: "f(int) const::<lambda()>". */
static const char *inner_name(const char *after_parameters)
{
	const char *rest = after_parameters + strspn(after_parameters, " &constvlaie");

	return starts_with(rest, "::") ? rest : NULL;
}

void signature_to_name(const char *signature, char *name, size_t size)
{
	const char *start = signature;
	const char *at = signature;

	while (*at && !starts_with(at, " [")) {
		if (is_operator(at, start)) {
			at = skip_operator(at);
		} else if (starts_with(at, "decltype(") || starts_with(at, "decltype (")) {
			at = skip_group(strchr(at, '('), '(', ')');
		} else if (*at == '<') {
			at = skip_group(at, '<', '>');
		} else if (strchr(" *&", *at) || starts_with(at, "(*") || starts_with(at, "(&")) {
			start = ++at; /* so far it was the return type */
		} else if (*at != '(') {
			at++;
		} else if (starts_with(at, "(anonymous")) {
			at = skip_group(at, '(', ')');
		} else {
			const char *inner = inner_name(skip_group(at, '(', ')'));

			if (!inner)
				break;
			at = inner;
		}
	}
	if (at == start) {
		start = signature;
		at = start + strlen(start);
	}
	*(char *)mempcpy(name, start, (size_t)min_u64((size_t)(at - start), size - 1)) = '\0';
}
