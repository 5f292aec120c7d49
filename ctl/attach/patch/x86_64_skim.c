/*
 * The length and flow of an x86-64 instruction. Patching must look at every instruction of a file
 * while the program waits, and Capstone is far too slow for that.
 */
#include <string.h>

#include "ctl/attach/patch/arch.h"

#define LENGTH_MAX 15

/*
 * What follows each opcode:
 *   .  nothing          m  ModRM            B  ModRM, 8 bits    Z  ModRM, 16 or 32 bits
 *   b  8 bits           w  16 bits          z  16 or 32 bits    v  as wide as the operand
 *   j  a short jump     J  a near one       o  a 64-bit offset  e  24 bits
 *   t  B or Z if ModRM says `test`, else m
 *   p  it is a prefix   V  VEX or EVEX      x  it is invalid, or no compiler uses it
 */
static const char plain_forms[256 + 1] = "mmmmbzxxmmmmbzxx"
					 "mmmmbzxxmmmmbzxx"
					 "mmmmbzpxmmmmbzpx"
					 "mmmmbzpxmmmmbzpx"
					 "xxxxxxxxxxxxxxxx"
					 "................"
					 "xxVmppppzZbB...."
					 "jjjjjjjjjjjjjjjj"
					 "BZxBmmmmmmmmmmmm"
					 "..........x....."
					 "oooo....bz......"
					 "bbbbbbbbvvvvvvvv"
					 "BBw.VVBZe.xx.bxx"
					 "mmmmxxx.mmmmmmmm"
					 "jjjjbbbbJJxj...."
					 "pxpp..tt......mm";

/* After 0x0f. */
static const char escaped_forms[256 + 1] = "mmmmx.xxxxx.xmxx"
					   "mmmmmmmmmmmmmmmm"
					   "xxxxxxxxmmmmmmmm"
					   "x.x.xxxxmxBxxxxx"
					   "mmmmmmmmmmmmmmmm"
					   "mmmmmmmmmmmmmmmm"
					   "mmmmmmmmmmmmmmmm"
					   "BBBBmmm.xxxxmmmm"
					   "JJJJJJJJJJJJJJJJ"
					   "mmmmmmmmmmmmmmmm"
					   "...mBmxx..xmBmmm"
					   "mmmmmmmmmmBmmmmm"
					   "mmBmBBBm........"
					   "mmmmmmmmmmmmmmmm"
					   "mmmmmmmmmmmmmmmm"
					   "mmmmmmmmmmmmmmmx";

enum {
	ESCAPE = 0x0f,
	ESCAPED = 0x100, /* added to the opcode that follows */
	OPERAND_SIZE = 0x66,
	ADDRESS_SIZE = 0x67,
	REX_B = 0x01,
	REX_W = 0x08
};

/* An instruction, as far as it has been read. */
struct reading {
	const uint8_t *bytes; /* with room to look past the end of any */
	unsigned at, opcode;
	unsigned extension; /* ModRM's middle field */
	uint8_t rex;
	bool is_16_bit, uses_stack_pointer;
};

static uint64_t read_signed(struct reading *reading, unsigned size)
{
	uint64_t value;

	memcpy(&value, reading->bytes + reading->at, sizeof(value));
	reading->at += size;
	return (uint64_t)((int64_t)(value << (64 - 8 * size)) >> (64 - 8 * size));
}

static void read_prefixes(struct reading *reading, struct step *step)
{
	const uint8_t *byte = reading->bytes;

	for (; plain_forms[*byte] == 'p' && byte < reading->bytes + LENGTH_MAX; byte++) {
		reading->is_16_bit |= *byte == OPERAND_SIZE;
		step->is_fixed |= *byte == ADDRESS_SIZE;
	}
	if ((*byte & 0xf0) == 0x40)
		reading->rex = *byte++;
	reading->is_16_bit &= !(reading->rex & REX_W);
	reading->at = step->opcode_at = (uint8_t)(byte - reading->bytes);
}

static char read_opcode(struct reading *reading)
{
	reading->opcode = reading->bytes[reading->at++];
	if (reading->opcode != ESCAPE)
		return plain_forms[reading->opcode];

	uint8_t second = reading->bytes[reading->at++];

	reading->opcode = ESCAPED + second;
	reading->at += second == 0x38 || second == 0x3a;
	return escaped_forms[second];
}

static void read_modrm(struct reading *reading, struct step *step)
{
	unsigned modrm = reading->bytes[reading->at++], mode = modrm >> 6, base = modrm & 7;

	reading->extension = modrm >> 3 & 7;
	if (mode == 0 && base == 5) {
		step->distance_at = (uint8_t)reading->at;
		step->target = read_signed(reading, 4);
		return;
	}
	if (mode != 3 && base == 4)
		base = reading->bytes[reading->at++] & 7;
	reading->uses_stack_pointer = base == 4 && !(reading->rex & REX_B);
	if (mode == 2 || (mode == 0 && base == 5))
		step->constant = read_signed(reading, 4);
	else
		reading->at += mode == 1;
}

static bool read_operands(struct reading *reading, char form, struct step *step)
{
	if (form == 'm' || form == 'B' || form == 'Z' || form == 't')
		read_modrm(reading, step);
	if (form == 't')
		form = (char)(reading->extension > 1 ? 'm' : reading->opcode & 1 ? 'Z' : 'B');
	switch (form) {
	case 'b':
	case 'B':
		reading->at += 1;
		return true;
	case 'w':
	case 'e':
		reading->at += form == 'w' ? 2 : 3;
		return true;
	case 'v':
	case 'z':
	case 'Z':
		step->constant = read_signed(reading, form == 'v' && reading->rex & REX_W ? 8
						      : reading->is_16_bit		  ? 2
											  : 4);
		return true;
	case 'o':
		reading->at += 8;
		return !step->is_fixed;
	case 'j':
	case 'J': /* Makers of CPUs disagree on a 16-bit jump. */
		step->flow = FLOW_JUMP;
		step->is_conditional = true;
		step->target = read_signed(reading, form == 'j' ? 1 : 4);
		return !reading->is_16_bit;
	default:
		return form == '.' || form == 'm';
	}
}

static bool classify_group_5(const struct reading *reading, struct step *step)
{
	if (reading->extension == 2)
		step->flow = FLOW_CALL;
	else if (reading->extension == 4)
		step->flow = step->distance_at ? FLOW_SLOT : FLOW_INDIRECT;
	/* A hook pushes a jump's operand, by when the stack pointer has moved. */
	step->is_fixed |= reading->uses_stack_pointer && reading->extension == 4;
	step->is_fixed |= step->flow == FLOW_CALL || reading->is_16_bit;
	return reading->extension != 3 && reading->extension != 5 && reading->extension != 7;
}

static bool classify(const struct reading *reading, struct step *step)
{
	switch (reading->opcode) {
	case 0xc2:
	case 0xc3:
		step->flow = FLOW_RETURN;
		break;
	case 0xe8:
		step->flow = FLOW_CALL;
		step->is_fixed = true;
		/* fall through */
	case 0xe9:
	case 0xeb:
		step->is_conditional = false;
		break;
	case 0x8d:
		step->only_points = true;
		break;
	case 0xff:
		return classify_group_5(reading, step);
	case 0x90: /* unless it is pause, or an exchange with r8 */
		step->is_padding = !reading->rex && reading->bytes[0] != 0xf3;
		break;
	case ESCAPED + 0x1f:
		step->is_padding = true;
		break;
	case 0xcc:
		step->is_padding = step->is_fixed = true;
		break;
	case 0xf4:
	case ESCAPED + 0x0b:
	case ESCAPED + 0xb9:
		step->flow = FLOW_TRAP;
		/* fall through */
	case 0xcd:
	case 0xe0 ... 0xe3: /* loop and jrcxz have no near form */
	case ESCAPED + 0x05:
		step->is_fixed = true;
		break;
	case 0x8f: /* XOP */
	case 0xc7: /* xbegin */
		return !reading->extension;
	default:
		break;
	}
	return true;
}

static bool skim_vector(struct code code, struct step *step)
{
	struct instruction instruction;

	if (!isa_decode(&isa_x86_64, code, &instruction))
		return false;
	step->length = (uint8_t)instruction.length;
	step->target = instruction.reference;
	step->is_fixed |= instruction.reference != 0;
	return true;
}

bool skim_x86_64(const uint8_t *bytes, size_t size, uint64_t address, struct step *step)
{
	uint8_t padded[3 * LENGTH_MAX];
	struct reading reading = { .bytes = bytes };

	if (size < sizeof(padded)) {
		memset(padded, 0, sizeof(padded));
		reading.bytes = memcpy(padded, bytes, size);
	}
	*step = (struct step){ .address = address, .bytes = bytes };
	read_prefixes(&reading, step);

	char form = read_opcode(&reading);

	if (form == 'V')
		return skim_vector((struct code){ bytes, size, address }, step);
	if (!read_operands(&reading, form, step) || !classify(&reading, step))
		return false;
	step->length = (uint8_t)reading.at;
	if (step->distance_at || form == 'j' || form == 'J')
		step->target += address + reading.at;
	return reading.at <= LENGTH_MAX && reading.at <= size;
}
