/* Names are any bytes. These make them text that is safe to show, in any locale. */
#pragma once

#include <stddef.h>

/*
 * A copy in UTF-8, with \xNN for each byte that is not UTF-8, or that controls a terminal or the
 * direction of text. Different names stay different. The caller frees it; NULL if out of memory.
 */
char *text_escape(const char *name);

/* The same, but leaves the ASCII controls to a format that can quote them. */
char *text_escape_bytes(const char *name);

/* Undoes either, in place. */
void text_unescape(char *text);

/* The columns that escaped text takes on a terminal. */
size_t text_width(const char *text);
