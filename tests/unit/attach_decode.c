/* The decoders behind attach. Each runs on any machine. */
#include <stdlib.h>

#include "common/abi/names.h"
#include "ctl/attach/patch/arch.h"
#include "tests/harness.h"

#define ADDRESS 0x10000

static struct instruction decode(const struct isa *isa, const void *bytes, size_t size)
{
	struct instruction instruction;

	ck_assert(isa_decode(isa, (struct code){ bytes, size, ADDRESS }, &instruction));
	ck_assert_uint_eq(instruction.length, size);
	return instruction;
}

#define X86(bytes) decode(&isa_x86_64, bytes, sizeof(bytes) - 1)

static struct instruction decode_word(const struct isa *isa, uint32_t word)
{
	const uint8_t bytes[] = { (uint8_t)word, (uint8_t)(word >> 8), (uint8_t)(word >> 16),
				  (uint8_t)(word >> 24) };

	return decode(isa, bytes, sizeof(bytes));
}

START_TEST(x86_conditions_agree_with_the_manual)
{
	for (int round = 0; round < 1000; round++) {
		uint64_t flags = random_u64();
		bool c = flags & 1, p = flags & 4, z = flags & 64, s = flags & 128,
		     o = flags & 2048;
		const bool taken[] = { o, !o, c, !c, z,	     !z,     c || z,	  !c && !z,
				       s, !s, p, !p, s != o, s == o, z || s != o, !z && s == o };
		uint8_t test = (uint8_t)random_below(16);
		const uint8_t near[] = { 0x0f, 0x80 | test, 0, 1, 0, 0 },
			      tiny[] = { 0x70 | test, 0xfe };
		struct instruction jump = decode(&isa_x86_64, near, sizeof(near));

		ck_assert_uint_eq(jump.target, ADDRESS + sizeof(near) + 256);
		ck_assert_int_eq(condition_holds(&jump.taken, flags), taken[test]);
		jump = decode(&isa_x86_64, tiny, sizeof(tiny));
		ck_assert_uint_eq(jump.target, ADDRESS);
		ck_assert_int_eq(condition_holds(&jump.taken, flags), taken[test]);
	}
}
END_TEST

START_TEST(arm64_conditions_agree_with_the_manual)
{
	for (int round = 0; round < 1000; round++) {
		uint64_t value =
			random_below(4) ? random_u64() : random_below(2) << random_below(64);
		bool n = value >> 31 & 1, z = value >> 30 & 1, c = value >> 29 & 1,
		     v = value >> 28 & 1;
		const bool taken[] = {
			z,	 !z,	 c,	 !c,	       n,	    !n,	  v,   !v, c && !z,
			!c || z, n == v, n != v, !z && n == v, z || n != v, true, true
		};
		uint32_t code = (uint32_t)random_below(16), bit = (uint32_t)random_below(64);
		struct instruction b = decode_word(&isa_arm64, 0x54ffffe0 | code);
		struct instruction cbz_w3 = decode_word(&isa_arm64, 0x34000043);
		struct instruction tbnz_x5 =
			decode_word(&isa_arm64, 0x37000045 | bit / 32 << 31 | bit % 32 << 19);

		ck_assert_uint_eq(b.target, ADDRESS - 4);
		ck_assert_int_eq(condition_holds(&b.taken, value), taken[code]);
		ck_assert_uint_eq(cbz_w3.taken.reg, 3 * sizeof(uint64_t));
		ck_assert_int_eq(condition_holds(&cbz_w3.taken, value), !(uint32_t)value);
		ck_assert_uint_eq(tbnz_x5.target, ADDRESS + 8);
		ck_assert_int_eq(condition_holds(&tbnz_x5.taken, value), value >> bit & 1);
	}
}
END_TEST

START_TEST(x86_instructions_newer_than_capstone_are_measured_but_not_probed)
{
	const struct instruction instructions[] = {
		X86("\xc5\xf5\x74\xd0"),			 /* vpcmpeqb */
		X86("\xc5\xf8\x77"),				 /* vzeroupper */
		X86("\xc5\xfb\x93\xc0"),			 /* kmovd */
		X86("\x62\xe2\x7d\x28\x7a\xc6"),		 /* vpbroadcastb */
		X86("\x62\xf3\x7d\x20\x3f\x44\x37\x01\x00"),	 /* vpcmpb, with an index */
		X86("\x62\xf1\x7c\x18\x58\xc1"),		 /* vaddps, with rounding */
		X86("\xc4\xe3\x7d\x0f\x05\x00\x01\x00\x00\x04"), /* vpalignr, from %rip */
	};

	for (size_t i = 0; i < ARRAY_SIZE(instructions); i++) {
		ck_assert_int_eq(instructions[i].flow, FLOW_NEXT);
		ck_assert_int_eq(instructions[i].probing, PROBE_NEVER);
	}
	ck_assert_uint_eq(instructions[6].reference, ADDRESS + 10 + 256);
	ck_assert_int_eq(X86("\x0f\x01\xee").flow, FLOW_NEXT);	       /* rdpkru */
	ck_assert_int_eq(X86("\xf3\x48\x0f\x1e\xc8").flow, FLOW_NEXT); /* rdssp */
	ck_assert_int_eq(X86("\x66\x0f\x38\xcf\xc1").flow, FLOW_NEXT); /* gf2p8mulb */
}
END_TEST

START_TEST(every_form_of_exit_is_known)
{
	ck_assert_int_eq(X86("\xf3\xc3").flow, FLOW_RETURN);
	ck_assert_int_eq(X86("\xf2\xc3").flow, FLOW_RETURN);
	ck_assert_int_eq(X86("\x3e\xff\xe0").flow, FLOW_INDIRECT);
	ck_assert_int_eq(X86("\xf2\xff\x25\x00\x01\x00\x00").flow, FLOW_SLOT);
	ck_assert_int_eq(decode_word(&isa_arm64, 0xd65f0bff).flow, FLOW_RETURN); /* retaa */
	ck_assert_int_eq(decode_word(&isa_arm64, 0xd65f0bff).probing, PROBE_NEVER);
	ck_assert_int_eq(decode_word(&isa_arm64, 0xd63f0020).flow, FLOW_CALL); /* blr x1 */
	ck_assert_uint_eq(decode_word(&isa_arm, 0xe8bd8070).popped, 16);       /* pop {r4-r6, pc} */
	ck_assert(decode_word(&isa_arm, 0x012fff1e).is_conditional);	       /* bxeq lr */
	ck_assert_int_eq(decode_word(&isa_arm, 0x908ff103).flow, FLOW_INDIRECT); /* addls pc, ... */
	ck_assert_int_eq(decode_word(&isa_arm, 0xe89da800).probing, PROBE_NEVER); /* ldm sp, ... */
}
END_TEST

/* The buffer is of the exact size, so a sanitizer sees any read past it. */
START_TEST(any_bytes_decode_within_bounds_or_not_at_all)
{
	const struct isa *const isas[] = { &isa_x86_64, &isa_arm64, &isa_arm };

	for (int round = 0; round < 30000; round++) {
		const struct isa *isa = isas[round % 3];
		size_t size = 1 + (size_t)random_below(20);
		uint8_t *bytes = malloc(size);
		struct code code = { bytes, size, ADDRESS };
		struct instruction whole, cut;

		for (size_t i = 0; i < size; i++)
			bytes[i] = (uint8_t)random_u64();
		isa->stub_slot(code);
		if (isa_decode(isa, code, &whole)) {
			code.size = whole.length - 1;
			if (!whole.length || whole.length % isa->alignment ||
			    (isa_decode(isa, code, &cut) && cut.flow != whole.flow))
				ck_abort_msg("round %d", round);
		}
		free(bytes);
	}
}
END_TEST

/* Mostly an opcode after the usual prefixes, since random bytes seldom have those. */
static void make_up_x86(uint8_t *bytes, size_t size)
{
	static const uint8_t prefixes[] = { 0x66, 0x67, 0xf2, 0xf3, 0x64 };

	for (size_t i = 0; i < size; i++)
		bytes[i] = (uint8_t)random_u64();
	if (!random_below(3))
		*bytes++ = prefixes[random_below(sizeof(prefixes))];
	if (random_below(2))
		*bytes++ = (uint8_t)(0x40 + random_below(16));
	if (!random_below(3))
		*bytes = 0x0f;
}

START_TEST(skimming_agrees_with_capstone)
{
	int compared = 0;

	for (int round = 0; round < 100000; round++) {
		uint8_t bytes[15];
		struct code code = { bytes, sizeof(bytes), ADDRESS };
		struct instruction known;
		struct step step;

		make_up_x86(bytes, sizeof(bytes));
		if (!skim_x86_64(bytes, sizeof(bytes), ADDRESS, &step) ||
		    !isa_decode(&isa_x86_64, code, &known) || step.is_fixed)
			continue;
		/*
		 * Capstone cuts a jump's target to 16 bits, even where REX overrides this prefix.
		 */
		if (step.flow == FLOW_JUMP && bytes[0] == 0x66)
			continue;
		compared++;
		if (step.length != known.length || step.flow != known.flow ||
		    step.is_conditional != known.is_conditional ||
		    (step.flow == FLOW_JUMP && step.target != known.target) ||
		    (step.distance_at && step.target != known.reference))
			ck_abort_msg("%02x %02x %02x %02x %02x: %d, not %d", bytes[0], bytes[1],
				     bytes[2], bytes[3], bytes[4], step.length, known.length);
	}
	ck_assert_int_gt(compared, 50000);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("attach_decode", x86_conditions_agree_with_the_manual,
			arm64_conditions_agree_with_the_manual,
			x86_instructions_newer_than_capstone_are_measured_but_not_probed,
			every_form_of_exit_is_known, any_bytes_decode_within_bounds_or_not_at_all,
			skimming_agrees_with_capstone);
}
