/* What a scope leaves behind, beside its sample: self time, its path's totals, and a slow call. */
#pragma once

#include "libclient/thread.h"

/*
 * For the innermost scope, with its shard's guard held. `sample` is all that it has seen up to
 * `now`. The frame is left to be popped.
 */
void scope_end(struct thread *thread, struct segment_shard *shard, const struct sample *sample,
	       const struct stamp *now, bool is_slow);

/* The same as it is paused. Each stretch that it runs counts under the scope that is around it. */
void scope_pause(struct thread *thread, struct segment_shard *shard, const struct sample *sample,
		 const struct stamp *now);
