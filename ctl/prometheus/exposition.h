/* One scrape after another, in either of Prometheus's formats. */
#pragma once

#include <stdio.h>

#include "ctl/prometheus/buckets.h"
#include "ctl/prometheus/cap.h"

/* End with cap_clear(&cap). */
struct exposition {
	size_t bounds_per_decade;
	struct series_cap cap;
};

#define EXPOSITION_DEFAULT                                                               \
	{                                                                                \
		.bounds_per_decade = BOUNDS_PER_DECADE_DEFAULT,                          \
		.cap = { .max = SERIES_MAX_DEFAULT, .idle_ns = SERIES_IDLE_DEFAULT_NS }, \
	}

/* What a scrape has of one family. */
struct section {
	struct family family;
	struct bounds bounds;
	const struct group *groups;
	size_t group_count;
};

/* These give 0 or a negative errno. Only cyclestat-serve has the second. */
typedef int section_writer(FILE *out, const struct section *section);
section_writer section_write_text;
section_writer section_write_protobuf;

/* `one_offs` may be NULL. 0 or a negative errno. */
int exposition_write(struct exposition *exposition, FILE *out, section_writer *writer,
		     const struct snapshot *services, const struct snapshot *one_offs);
