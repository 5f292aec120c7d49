/*
 * A slice's slow calls. They are kept apart from its figures, as packed entries whose rows have
 * nothing else, so that they can be left out of a reply or cut down without touching those.
 */
#pragma once

#include "common/codec/control.h"

/* Moves the calls out of the entry into an empty buffer, and raises `latest_ns` to their time. */
int slice_calls_take(struct entry *entry, struct buffer *calls, uint64_t *latest_ns);

/* Adds the entries up, and keeps that many bytes of calls. After a failure there are none. */
void slice_calls_ration(struct buffer *calls, size_t bytes);
