/* Keeping an entry's slow calls within a size and a time. The library has no use for these. */
#pragma once

#include "common/model/model.h"

/* The most that the packed calls of each may take. */
#define SLOW_BYTES_OF_PROCESS (512U << 10)
#define SLOW_BYTES_OF_TOTAL (256U << 10)
#define SLOW_BYTES_OF_SLICE (64U << 10)

/* Gives the call to keep in the place of one that it frees, or NULL for none. */
typedef struct slow_call *slow_call_filler(struct slow_call *call, void *context);

/*
 * The rows take turns to keep a call, each its longest first, until that many bytes are used.
 * `fill`, unless it is NULL, is asked for each call when its turn comes. 0, or else -ENOMEM with no
 * call kept.
 */
int entry_ration_slow_calls(struct entry *entry, size_t bytes, slow_call_filler *fill,
			    void *context);

void entry_keep_slow_calls_after(struct entry *entry, uint64_t time_ns);

static inline void entry_drop_slow_calls(struct entry *entry)
{
	entry_keep_slow_calls_after(entry, UINT64_MAX);
}
