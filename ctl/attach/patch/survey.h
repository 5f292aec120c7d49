/*
 * All of a file's code at once: where each instruction is, and every place that control can reach
 * other than from the instruction before. A patch must not cover such a place.
 */
#pragma once

#include "ctl/attach/patch/arch.h"
#include "ctl/attach/unwind.h"

enum byte_mark {
	BYTE_START = 1 << 0,   /* of an instruction */
	BYTE_JUMPED = 1 << 1,  /* a direct jump leads here */
	BYTE_CALLED = 1 << 2,  /* a call does, or a symbol is here */
	BYTE_LISTED = 1 << 3,  /* data seems to point here, as a jump table does */
	BYTE_POINTED = 1 << 4, /* code takes its address */
	BYTE_LOADED = 1 << 5,
	BYTE_SPARE = 1 << 6, /* padding that nothing reaches */
	BYTE_TAKEN = 1 << 7, /* by a patch */
	BYTE_REACHED = BYTE_JUMPED | BYTE_CALLED | BYTE_LISTED | BYTE_POINTED | BYTE_LOADED,
};

/* What one frame description covers: a function, or a part that was split off from one. */
struct unit {
	struct code code;
	const struct symbol *symbol; /* the plainest at its start, or NULL */
	const char *refusal;
	struct unit *head;	/* the function that it belongs to, which may be itself; or NULL */
	struct unit *next_part; /* of that function */
	bool is_entry;
	bool has_landing_pads;
};

struct survey {
	struct module *module;
	const struct patch_arch *arch;
	struct code text; /* the executable segment */
	uint8_t *marks;	  /* for each of its bytes, and one more */
	struct unit *units;
	size_t unit_count;
};

/* Gives why nothing in the file can be patched, or NULL. Clear the survey either way. */
const char *survey_make(struct module *module, struct survey *survey);
void survey_clear(struct survey *survey);

struct unit *survey_unit_at(const struct survey *survey, uint64_t address);

static inline bool code_holds(struct code code, uint64_t address)
{
	return address - code.address < code.size;
}

static inline uint8_t survey_marks(const struct survey *survey, uint64_t address)
{
	return code_holds(survey->text, address) ? survey->marks[address - survey->text.address]
						 : 0;
}

static inline void survey_mark(struct survey *survey, uint64_t address, uint8_t marks)
{
	if (code_holds(survey->text, address))
		survey->marks[address - survey->text.address] |= marks;
}

static inline void survey_mark_all(struct survey *survey, uint64_t address, size_t size,
				   uint8_t marks)
{
	while (size--)
		survey_mark(survey, address++, marks);
}

static inline bool survey_skim(const struct survey *survey, struct code code, struct step *step)
{
	return survey->arch->skim(code.bytes, code.size, code.address, step);
}

/* From an address inside the text to its end. */
static inline struct code survey_code_at(const struct survey *survey, uint64_t address)
{
	return code_after(survey->text, (size_t)(address - survey->text.address));
}

/* In units.c. A direct jump from one unit to another. */
struct crossing {
	struct unit *from;
	uint64_t target;
};

void units_find(struct survey *survey);
/* Marks the padding after each as spare, where it is. */
void units_mark_padding(struct survey *survey);
/* Settles which function each unit belongs to. */
void units_group(struct survey *survey, const struct crossing *crossings, size_t count);
