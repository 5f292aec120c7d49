/* Capstone, opened on first use. */
#pragma once

#include <capstone/capstone.h>
#include <err.h>
#include <stdlib.h>

#include "ctl/attach/isa.h"

struct disassembler {
	cs_arch arch;
	cs_mode mode;
	csh handle;
	cs_insn *last;
};

/* The first instruction, with its details, until the next call. NULL if Capstone knows none. */
static inline const cs_insn *disassemble(struct disassembler *engine, struct code code)
{
	if (!engine->last && (cs_open(engine->arch, engine->mode, &engine->handle) ||
			      cs_option(engine->handle, CS_OPT_DETAIL, CS_OPT_ON) ||
			      !(engine->last = cs_malloc(engine->handle))))
		errx(EXIT_FAILURE, "Capstone cannot disassemble this machine's code");
	if (!cs_disasm_iter(engine->handle, &code.bytes, &code.size, &code.address, engine->last))
		return NULL;
	return engine->last;
}
