/* Throws through functions that a test probes, in one call of every three. */
#include <cstdio>
#include <stdexcept>
#include <string>

#include "tests/programs/probed.h"

namespace shop
{
volatile int sink;

struct basket {
	int weigh(int round) const;
	int weigh(const std::string &label) const;
};

PROBED int basket::weigh(int round) const
{
	if (round % 3 == 0)
		throw std::runtime_error("too heavy");
	return sink = round;
}

PROBED int basket::weigh(const std::string &label) const
{
	return sink = static_cast<int>(label.size());
}

/* The exception passes through here, and runs a destructor on the way. */
template <typename number> PROBED number pack(number round)
{
	std::string label(100, 'x');

	return basket().weigh(round) + basket().weigh(label);
}

PROBED int recover(int round)
{
	try {
		return sink = pack(round);
	} catch (const std::exception &) {
		return -1;
	}
}
} // namespace shop

int main()
{
	int caught = 0;

	for (int round = 0; round < 300; round++)
		caught += shop::recover(round) < 0;
	std::printf("caught %d\n", caught);
	return 0;
}
