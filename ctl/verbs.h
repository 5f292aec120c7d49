/* Each verb is a file. It gets its arguments from argv[1] on, and returns the exit status. */
#pragma once

/* For a mistake on the command line. */
#define EXIT_USAGE 2

int verb_attach(int argc, char **argv);
int verb_diff(int argc, char **argv);
int verb_dump(int argc, char **argv);
int verb_history(int argc, char **argv);
int verb_reset(int argc, char **argv);
int verb_run(int argc, char **argv);
int verb_serve(int argc, char **argv);
int verb_slow(int argc, char **argv);
int verb_status(int argc, char **argv);
int verb_top(int argc, char **argv);
