/*
 * In the manner of Ravi: a bytecode interpreter that takes one stamp for each dispatch. It
 * re-enters itself for a call, and leaves by longjmp on an error.
 */
#include <setjmp.h>

#include <cyclestat.h>

/* clang-format off */
enum opcode { PUSH, DUP, ADD, MOD, HASH, JUMP_IF, CALL, TRY, RETURN, OPCODES };

static const char *const opcode_names[OPCODES] = {
	"PUSH", "DUP", "ADD", "MOD", "HASH", "JUMP_IF", "CALL", "TRY", "RETURN",
};

enum label { MAIN = 0, LOOP = 1, CHECK = 8, DIGEST = 13 };

/* For n from 2000 down to 1, it tries n % (digest(n) % 4): a quarter divide by zero. */
static const struct instruction {
	enum opcode opcode;
	int operand;
} program[] = {
	[MAIN]   = { PUSH, 2000 },
	[LOOP]   = { TRY, CHECK }, { PUSH, -1 }, { ADD, 0 }, { DUP, 0 }, { JUMP_IF, LOOP },
		   { RETURN, 0 },
	[CHECK]  = { CALL, DIGEST }, { PUSH, 4 }, { MOD, 0 }, { MOD, 0 }, { RETURN, 0 },
	[DIGEST] = { HASH, 2000 }, { RETURN, 0 },
};
/* clang-format on */

struct machine {
	jmp_buf *on_error;
	unsigned errors;
};

static struct cyclestat *opcode_stats[OPCODES], *outside;

static uint32_t run(struct machine *machine, int start, uint32_t argument);

static uint32_t hash(uint32_t value, int rounds)
{
	while (rounds--)
		value = (value ^ value >> 15) * 0x2c1b3c6dU + 1;
	return value >> 8;
}

static void try_call(struct machine *machine, int start, uint32_t argument)
{
	jmp_buf *outer = machine->on_error;
	jmp_buf here;

	machine->on_error = &here;
	if (setjmp(here))
		machine->errors++;
	else
		run(machine, start, argument);
	machine->on_error = outer;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static uint32_t run(struct machine *machine, int start, uint32_t argument)
{
	uint32_t stack[8] = { argument };
	uint32_t *top = stack;

	for (const struct instruction *next = &program[start];;) {
		struct instruction now = *next++;

		/*
		 * However control got here, the time since the last dispatch goes to that opcode.
		 */
		cyclestat_lap(opcode_stats[now.opcode]);
		switch (now.opcode) {
		case PUSH:
			*++top = (uint32_t)now.operand;
			break;
		case DUP:
			top[1] = top[0];
			top++;
			break;
		case ADD:
			top--;
			top[0] += top[1];
			break;
		case MOD:
			if (!*top--)
				longjmp(*machine->on_error, 1);
			top[0] %= top[1];
			break;
		case HASH:
			*top = hash(*top, now.operand);
			break;
		case JUMP_IF:
			if (*top--)
				next = &program[now.operand];
			break;
		case CALL:
			top[1] = run(machine, now.operand, top[0]);
			top++;
			break;
		case TRY:
			try_call(machine, now.operand, *top);
			break;
		default:
			/*
			 * This serves the host and nested runs alike, so it must not stop the laps.
			 */
			cyclestat_lap(outside);
			return *top;
		}
	}
}

int main(void)
{
	struct machine machine = { 0 };

	cyclestat_get_table(opcode_stats, "op.", opcode_names, OPCODES);
	outside = cyclestat_get("outside");
	try_call(&machine, MAIN, 0);
	cyclestat_lap(NULL);
	printf("%u errors caught\n", machine.errors);
	return cyclestat_print(stdout) < 0;
}
