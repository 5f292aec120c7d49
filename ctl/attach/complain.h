/* Messages that quote symbols and paths, which the probed program chose, so they are escaped. */
#pragma once

/* Like warnx(). */
void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* A further line, without the program's name. */
void explain(const char *format, ...) __attribute__((format(printf, 1, 2)));
