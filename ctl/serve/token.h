/* The bearer token that a scrape must show. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define TOKEN_LENGTH_MAX 1024

struct token {
	char text[TOKEN_LENGTH_MAX];
	size_t length; /* never 0 */
};

/* Reads the file, after making it if there is none. False, with the cause printed, on failure. */
bool token_load(struct token *token, const char *path);

/*
 * `authorization` is the HTTP header's value, or NULL. The time taken tells nothing of the token.
 */
bool token_admits(const struct token *token, const char *authorization);
