/* ARM names a counter in the instruction itself, so each needs a case of its own. */
#pragma once

#define ARM_CYCLE_COUNTER 31

/* Calls X(number, number / 8, number % 8) for each event counter. */
/* clang-format off */
#define FOR_EACH_ARM_EVENT_COUNTER(X) \
	X(0, 0, 0) X(1, 0, 1) X(2, 0, 2) X(3, 0, 3) X(4, 0, 4) X(5, 0, 5) X(6, 0, 6) X(7, 0, 7) \
	X(8, 1, 0) X(9, 1, 1) X(10, 1, 2) X(11, 1, 3) X(12, 1, 4) X(13, 1, 5) X(14, 1, 6) \
	X(15, 1, 7) X(16, 2, 0) X(17, 2, 1) X(18, 2, 2) X(19, 2, 3) X(20, 2, 4) X(21, 2, 5) \
	X(22, 2, 6) X(23, 2, 7) X(24, 3, 0) X(25, 3, 1) X(26, 3, 2) X(27, 3, 3) X(28, 3, 4) \
	X(29, 3, 5) X(30, 3, 6)
/* clang-format on */
