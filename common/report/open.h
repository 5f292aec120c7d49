/* Open scopes in reports. */
#pragma once

#include "common/codec/json_writer.h"
#include "common/report/sections.h"

/*
 * A report's epilogue: where the threads were if the process was cut off, and else those that are
 * in an overdue call. With `details`, every thread that is in a scope.
 */
entry_writer section_open;

void json_open_calls(struct json_writer *json, const struct open_calls *open);

/* The outermost, or NULL. */
const struct open_call *first_overdue(struct open_stack stack);

struct formatted format_elapsed(const struct open_call *scope); /* 3.00s, >=3.00s */
struct formatted format_signal(uint32_t number);		/* signal 11 (SIGSEGV) */
