/*
 * A probe that is not on an instruction's first byte corrupts the program. So this follows the
 * flow from the entry, instead of decoding whatever bytes come next. What only a jump table or an
 * exception can reach is taken for code if the function has one of those, never refers to it as
 * data, and it decodes without contradicting anything else.
 */
#include "ctl/attach/body.h"

#include <inttypes.h>

#include "ctl/attach/memory.h"
#include "ctl/attach/unwind.h"

#define PASSED_MAX 8
#define PREAMBLE_MAX 16
#define ROUNDS_MAX 64

/* What is known of each byte. */
enum mark {
	MARK_START = 1 << 0,  /* of an instruction */
	MARK_INSIDE = 1 << 1, /* a later byte of one */
	MARK_TARGET = 1 << 2, /* of a jump */
	MARK_LOADED = 1 << 3,
	MARK_POINTED = 1 << 4, /* its address is taken: a label, or data of unknown size */
	MARK_DATA = MARK_LOADED | MARK_POINTED,
};

struct part {
	struct extent extent;
	uint8_t *marks;
	size_t swept; /* every byte before this is accounted for */
};

struct trace {
	struct location start;
	const struct isa *isa;
	struct body *body;
	struct part parts[BODY_PARTS_MAX];
	size_t part_count;
	uint64_t *pending;
	size_t pending_count;
	bool has_swept_code;
	bool misread_data; /* this round decoded bytes before it saw them used as data */
};

static bool refuse(struct trace *trace, const char *reason, uint64_t address)
{
	if (!*trace->body->refusal)
		snprintf(trace->body->refusal, sizeof(trace->body->refusal), "%s (at %#" PRIx64 ")",
			 reason, address);
	return false;
}

static struct part *part_holding(struct trace *trace, uint64_t address)
{
	for (struct part *part = trace->parts; part < trace->parts + trace->part_count; part++)
		if (address - part->extent.code.address < part->extent.code.size)
			return part;
	return NULL;
}

static uint8_t *marks_at(struct trace *trace, uint64_t address)
{
	struct part *part = part_holding(trace, address);

	return part ? &part->marks[address - part->extent.code.address] : NULL;
}

static bool add_part(struct trace *trace, const struct extent *extent)
{
	if (trace->part_count == BODY_PARTS_MAX)
		return refuse(trace, "it is scattered over too many parts", extent->code.address);
	trace->parts[trace->part_count++] =
		(struct part){ .extent = *extent, .marks = must(calloc(extent->code.size, 1)) };
	return true;
}

static void add_exit(struct trace *trace, enum exit_kind kind,
		     const struct instruction *instruction, uint64_t destination)
{
	APPEND(trace->body->exits, trace->body->exit_count,
	       (struct exit){ kind, *instruction, destination });
}

static void note_reference(struct trace *trace, const struct instruction *instruction)
{
	uint8_t kind = instruction->reference_size ? MARK_LOADED : MARK_POINTED;
	uint32_t size = instruction->reference_size ? instruction->reference_size : 1;

	if (kind == MARK_POINTED && instruction->reference == trace->start.address)
		return;
	for (uint32_t i = 0; instruction->reference && i < size; i++) {
		uint8_t *marks = marks_at(trace, instruction->reference + i);

		if (!marks || *marks & kind)
			continue;
		trace->misread_data |= *marks & (MARK_START | MARK_INSIDE);
		*marks |= kind;
	}
}

static void follow_jump(struct trace *trace, const struct instruction *jump)
{
	struct module *module = trace->start.module;
	struct extent extent;

	if (!part_holding(trace, jump->target)) {
		if (module_is_stub(module, jump->target)) {
			add_exit(trace, EXIT_SLOT_CALL, jump,
				 trace->isa->stub_slot(module_bytes(module, jump->target, PF_X)));
			return;
		}
		if (!module_find_extent(module, jump->target, &extent) ||
		    (jump->target == extent.code.address && !extent.is_fragment)) {
			add_exit(trace, EXIT_TAIL_CALL, jump, jump->target);
			return;
		}
		if (!add_part(trace, &extent))
			return;
	}
	/* The entry probe's place is not yet settled; check_exits() drops jumps past it. */
	if (jump->target - trace->start.address <= PASSED_MAX * 16)
		add_exit(trace, EXIT_LOOP, jump, jump->target);
	*marks_at(trace, jump->target) |= MARK_TARGET;
	APPEND(trace->pending, trace->pending_count, jump->target);
}

/* Gives whether the next instruction can follow. */
static bool follow(struct trace *trace, const struct instruction *instruction)
{
	note_reference(trace, instruction);
	switch (instruction->flow) {
	case FLOW_NEXT:
	case FLOW_CALL:
		return true;
	case FLOW_JUMP:
		follow_jump(trace, instruction);
		break;
	case FLOW_INDIRECT:
		trace->body->has_indirect_jump = true;
		add_exit(trace, EXIT_POINTER, instruction, 0); /* check_exits() has its doubts */
		break;
	case FLOW_SLOT:
		add_exit(trace, EXIT_SLOT_CALL, instruction, instruction->reference);
		break;
	case FLOW_RETURN:
		add_exit(trace, EXIT_RETURN, instruction, 0);
		break;
	case FLOW_TRAP:
		break;
	}
	return instruction->is_conditional;
}

static bool mark_instruction(struct trace *trace, uint8_t *marks,
			     const struct instruction *instruction)
{
	for (uint32_t i = 0; i < instruction->length; i++) {
		/* glibc jumps over a lock prefix when there is only one thread. */
		if (i == 1 && marks[i] & MARK_START && instruction->probing == PROBE_NEVER)
			break;
		if (marks[i] & (MARK_START | MARK_INSIDE))
			return refuse(trace, "its instructions overlap", instruction->address);
		if (marks[i] & MARK_LOADED)
			return refuse(trace, "it reads its own code", instruction->address);
		marks[i] |= i ? MARK_INSIDE : MARK_START;
	}
	return true;
}

/* Decodes in a straight line, for as long as the flow does. */
static void run(struct trace *trace, uint64_t address)
{
	const uint8_t lock_prefix = 0xf0;
	struct part *part = part_holding(trace, address);
	size_t at = (size_t)(address - part->extent.code.address);
	struct instruction instruction;
	bool may_end = false; /* after a call, which might never return */

	if (at && part->marks[at] & MARK_INSIDE && part->marks[at - 1] & MARK_START &&
	    part->extent.code.bytes[at - 1] == lock_prefix)
		return;
	for (; at < part->extent.code.size; at += instruction.length) {
		struct code code = code_after(part->extent.code, at);

		if (part->marks[at] & MARK_START || (may_end && part->marks[at] & MARK_DATA))
			return;
		if (!isa_decode(trace->isa, code, &instruction)) {
			refuse(trace, "it holds bytes that are no known instruction", code.address);
			return;
		}
		if (!mark_instruction(trace, &part->marks[at], &instruction) ||
		    !follow(trace, &instruction))
			return;
		may_end = instruction.flow == FLOW_CALL || (may_end && instruction.is_padding);
	}
	/* With an unwind table this is compiled code, which may end in an unreachable point. */
	if (!may_end && !part->extent.has_unwind_info)
		refuse(trace, "it runs on past its end", part->extent.code.address + at);
}

/* Finds the next code that no direct jump reaches. */
static bool sweep(struct trace *trace, struct part *part)
{
	struct instruction instruction;

	while (part->swept < part->extent.code.size) {
		struct code code = code_after(part->extent.code, part->swept);
		uint8_t marks = part->marks[part->swept];

		if (marks & (MARK_START | MARK_INSIDE) ||
		    (marks & MARK_LOADED && trace->isa->mixes_data))
			part->swept++;
		else if (marks & MARK_DATA)
			return refuse(trace, "its code cannot be told from the data in it",
				      code.address);
		else if (isa_decode(trace->isa, code, &instruction) && instruction.is_padding)
			part->swept += instruction.length;
		else if (!part->extent.has_unwind_info && trace->isa->alignment == 1)
			return refuse(trace, "it jumps to computed places and has no unwind table",
				      code.address);
		else {
			APPEND(trace->pending, trace->pending_count, code.address);
			part->swept++;
			return trace->has_swept_code = true;
		}
	}
	return false;
}

static bool find_more(struct trace *trace)
{
	for (struct part *part = trace->parts; part < trace->parts + trace->part_count; part++)
		if ((trace->body->has_indirect_jump || part->extent.has_landing_pads) &&
		    sweep(trace, part))
			return true;
	return false;
}

/* Clang's sanitizers put data for callers to read behind a short jump at the very start. */
static size_t preamble_size(const struct trace *trace)
{
	struct instruction first;

	if (!isa_decode(trace->isa, trace->parts[0].extent.code, &first) ||
	    first.flow != FLOW_JUMP || first.is_conditional ||
	    first.target - first.address > PREAMBLE_MAX)
		return 0;
	return (size_t)(first.target - first.address);
}

/* Starts afresh, keeping only the data marks. A round that misread data is redone. */
static void trace_round(struct trace *trace)
{
	free(trace->body->exits);
	*trace->body = (struct body){ 0 };
	trace->misread_data = trace->has_swept_code = false;
	for (struct part *part = trace->parts; part < trace->parts + trace->part_count; part++) {
		part->swept = 0;
		for (size_t i = 0; i < part->extent.code.size; i++)
			part->marks[i] &= MARK_DATA;
	}
	trace->parts[0].swept = preamble_size(trace);
	APPEND(trace->pending, trace->pending_count, trace->start.address);
	do {
		while (trace->pending_count)
			run(trace, trace->pending[--trace->pending_count]);
	} while (!*trace->body->refusal && find_more(trace));
}

static bool can_be_entry(const struct isa *isa, const struct instruction *instruction)
{
	return instruction->probing != PROBE_NEVER &&
	       !(instruction->is_conditional && isa->probes_are_conditional);
}

/* Single-stepping doubles a probe's cost, so skip cheap instructions to reach an emulated one. */
static bool choose_entry(struct trace *trace)
{
	struct code code = trace->parts[0].extent.code;
	struct instruction *entry = &trace->body->entry, next;

	for (int passed = 0; passed <= PASSED_MAX && isa_decode(trace->isa, code, &next);
	     passed++) {
		bool is_target = passed && *marks_at(trace, next.address) & MARK_TARGET;
		bool is_better = next.probing == PROBE_EMULATED &&
				 (next.flow == FLOW_NEXT || !trace->body->has_indirect_jump);

		if (entry->length && is_target)
			break;
		if (can_be_entry(trace->isa, &next) && (!entry->length || is_better))
			*entry = next;
		if (next.flow != FLOW_NEXT ||
		    next.passing < (entry->length ? PASS_FREELY : PASS_IF_FORCED))
			break;
		code = code_after(code, next.length);
	}
	return entry->length ||
	       refuse(trace, "the kernel cannot probe its first instruction", trace->start.address);
}

static bool has_frame(struct trace *trace, const struct instruction *instruction)
{
	struct frame_rule rule = module_frame_rule(trace->start.module, instruction->address);

	return part_holding(trace, instruction->address)->extent.has_unwind_info &&
	       !frame_rule_is_empty(trace->isa, rule);
}

/* Whether any code that no direct jump reaches is accounted for without the frameless jumps. */
static bool frameless_jumps_leave(struct trace *trace)
{
	const struct body *body = trace->body;
	bool leave = !trace->has_swept_code || trace->parts[0].extent.has_landing_pads;

	for (size_t i = 0; i < body->exit_count; i++)
		leave |= body->exits[i].kind == EXIT_POINTER &&
			 has_frame(trace, &body->exits[i].instruction);
	return leave;
}

static bool check_exits(struct trace *trace)
{
	struct body *body = trace->body;
	bool pointers_leave = frameless_jumps_leave(trace);
	size_t kept = 0;

	for (size_t i = 0; i < body->exit_count; i++) {
		const struct exit *exit = &body->exits[i];

		if (exit->kind == EXIT_LOOP && exit->destination > body->entry.address)
			continue;
		if (exit->kind == EXIT_POINTER && has_frame(trace, &exit->instruction))
			continue;
		if (exit->kind == EXIT_POINTER &&
		    (!pointers_leave || exit->instruction.probing == PROBE_NEVER)) {
			body->may_leave_unseen = true;
			continue;
		}
		if (exit->instruction.probing == PROBE_NEVER)
			return refuse(trace, "the kernel cannot probe one of its exits",
				      exit->instruction.address);
		body->exits[kept++] = *exit;
	}
	body->exit_count = kept;
	return true;
}

static bool trace_all(struct trace *trace)
{
	uint64_t start = trace->start.address;
	struct extent extent;

	if (trace->isa->has_thumb && start & 1)
		return refuse(trace, "it is Thumb code, which the kernel cannot probe", start - 1);
	if (!module_find_extent(trace->start.module, start, &extent) ||
	    extent.code.address != start)
		return refuse(trace, "neither a symbol nor an unwind table gives its size", start);
	add_part(trace, &extent);
	for (int round = 0; round < ROUNDS_MAX; round++) {
		trace_round(trace);
		if (!trace->misread_data)
			return !*trace->body->refusal && choose_entry(trace) && check_exits(trace);
	}
	return refuse(trace, "its code cannot be told from the data in it", start);
}

bool body_trace(struct location start, struct body *body)
{
	struct trace trace = { .start = start, .isa = start.module->isa, .body = body };

	*body = (struct body){ 0 };

	bool is_certain = trace_all(&trace);

	for (size_t i = 0; i < trace.part_count; i++) {
		body->parts[body->part_count++] = trace.parts[i].extent.code;
		free(trace.parts[i].marks);
	}
	free(trace.pending);
	return is_certain;
}
