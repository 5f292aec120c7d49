/* Snapshots for the tests of the model and its reports. Running out of memory fails the test. */
#pragma once

#include "common/codec/call_tree.h"
#include "common/report/report.h"
#include "tests/harness.h"

#define GIGAHERTZ UINT64_C(1000000000)

struct entry *add_entry(struct snapshot *snapshot, const char *name, uint32_t pid);

/* A time on `cputicks` at 1 GHz, so that a tick is a nanosecond, which never left the CPU. */
struct row *add_time(struct entry *entry, const char *name, uint64_t value, uint64_t times);

void add_samples(struct histogram *histogram, uint64_t value, uint64_t times);

/* On `cputicks`. Gives its index. */
uint32_t add_path(struct entry *entry, uint32_t parent, const char *stat, uint64_t count,
		  uint64_t sum, uint64_t self);

/* Any bytes but NUL, with a liking for those that formats trip over. The caller frees it. */
char *random_name(void);

/* Its scopes need not nest in time. The caller frees it. */
struct slow_call *random_slow_call(enum clock_id clock);

/* With every field of the model in use. */
void add_random_entry(struct snapshot *snapshot);

/* The caller frees it. */
char *render(report_writer *writer, const struct snapshot *snapshot, struct report_options options);

/* Field by field. */
void assert_same_histogram(const struct histogram *a, const struct histogram *b);
void assert_same_entry(const struct entry *a, const struct entry *b);
