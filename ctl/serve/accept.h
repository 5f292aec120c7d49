/* Which format a scraper asks for. */
#pragma once

#include <stdbool.h>

#define TEXT_TYPE "text/plain; version=0.0.4; charset=utf-8"
#define PROTOBUF_TYPE                                                                \
	"application/vnd.google.protobuf; proto=io.prometheus.client.MetricFamily; " \
	"encoding=delimited"

/* `accept` is the HTTP header's value, or NULL. */
bool accept_prefers_protobuf(const char *accept);
