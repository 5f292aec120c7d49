/* Which symbols a user means by [FILE:]FUNCTION. */
#pragma once

#include "ctl/attach/process.h"

struct match {
	char *name; /* as reports show it */
	struct module *module;
	const struct symbol *symbol;
	size_t pattern;	 /* the index of the one that it matches */
	bool is_exact;	 /* asked for by its own name */
	bool is_literal; /* it matches even if a star is just a star */
};

struct matches {
	struct match *items; /* exact ones first, then those with the plainest names */
	size_t count;
};

/* False, with the cause and any near matches printed, unless every pattern matches. */
bool match_patterns(struct target_process *process, char *const *patterns, size_t count,
		    struct matches *matches);
/* Those in one module, which may be none. It prints nothing. */
void match_in_module(struct target_process *process, struct module *module, char *const *patterns,
		     size_t count, struct matches *matches);
void matches_clear(struct matches *matches);

/* In spelling.c. A row's name: demangled, and without what changes from build to build. Free it. */
char *source_name(const char *symbol);

/* The ways to write a symbol. */
struct spelling {
	char *full;    /* its source name */
	char *bare;    /* without return type, parameters, ABI tags or anonymous namespaces */
	char *generic; /* and without template arguments */
};

struct spelling spelling_of(const char *symbol);
void spelling_clear(struct spelling *spelling);

/* A word that every C or C++ symbol which matches the glob must hold; it may be empty. Free it. */
char *required_word(const char *glob);

/* How unlike a name is to what was typed: 0 if only case differs, UNLIKE if it is no near match. */
#define UNLIKE 1000
unsigned unlikeness(const char *typed, const char *name);
