/*
 * Times each function of a program built with -finstrument-functions, in the way that $WAY names.
 */
#include <cyclestat.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef WITH_HDR
#include <hdr/hdr_histogram.h>
#endif

#include "common/clock/timer.h"

#define FUNCTIONS_MAX 8192
#define DEPTH_MAX 1024

static struct function {
	const void *address;
	struct cyclestat *stat;
	struct hdr_histogram *histogram;
} functions[FUNCTIONS_MAX];

static struct call {
	const struct function *function;
	uint64_t start;
	struct cyclestat_span scope;
} calls[DEPTH_MAX], *next_call = calls;

static bool with_scopes, with_hdr;

__attribute__((constructor)) static void choose_way(void)
{
	const char *way = getenv("WAY");

	with_scopes = way && !strcmp(way, "scopes");
	with_hdr = way && !strcmp(way, "hdr");
}

static void name_function(struct function *function, const void *address)
{
	char name[32];

	(void)snprintf(name, sizeof(name), "%p", address);
	function->address = address;
	if (with_scopes)
		function->stat = cyclestat_get(name);
#ifdef WITH_HDR
	if (with_hdr)
		hdr_init(1, INT64_MAX / 2, 2, &function->histogram);
#endif
}

static const struct function *function_at(const void *address)
{
	for (uintptr_t place = (uintptr_t)address / 16;; place++) {
		struct function *function = &functions[place % FUNCTIONS_MAX];

		if (!function->address)
			name_function(function, address);
		if (function->address == address)
			return function;
	}
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the compiler's names */
void __cyg_profile_func_enter(void *address, void *caller)
{
	struct call *call = next_call++;

	(void)caller;
	call->function = function_at(address);
	if (with_scopes)
		(cyclestat_enter)(&call->scope, call->function->stat);
	else if (with_hdr)
		call->start = timer_read();
}

void __cyg_profile_func_exit(void *address, void *caller)
{
	struct call *call = --next_call;

	(void)address, (void)caller;
	if (with_scopes)
		cyclestat_leave(&call->scope);
#ifdef WITH_HDR
	else if (with_hdr)
		hdr_record_value(call->function->histogram, (int64_t)(timer_read() - call->start));
#endif
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
