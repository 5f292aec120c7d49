/* The buckets of a native histogram, whose bounds are the powers of one number. */
#pragma once

#include "common/model/model.h"

/* 64 buckets an octave, each 1.1% wide. With a bin's own 0.8%, a quantile is within 2%. */
#define NATIVE_SCHEMA 6

/* Prometheus's bucket for what is beyond any double. A quantile in it is +Inf. */
#define NATIVE_INFINITE ((1024 << NATIVE_SCHEMA) + 1)

struct native_bucket {
	int32_t index; /* its upper bound is 2^(index / 64), in seconds for ticks */
	uint64_t count;
};

/* Zeroed, it is empty. */
struct native {
	uint64_t count; /* it stops at INT64_MAX, past which Prometheus would refuse the scrape */
	uint64_t zero_count;
	struct native_bucket *buckets; /* ascending, none empty */
	size_t bucket_count;
};

/* Each of the row's bins goes whole into one bucket, always the same. 0 or a negative errno. */
int native_add(struct native *native, const struct row *row);
void native_clear(struct native *native);
