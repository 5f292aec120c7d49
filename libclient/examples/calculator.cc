/*
 * In the manner of Odin: scopes around a compiler's passes, which end at an exception or an early
 * return too. It works out each line of standard input, such as "2 * (3 + 4)".
 */
#include <cctype>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

#include <cyclestat.h>

namespace calculator
{

struct Token {
	char kind; /* an operator, a bracket, 'n' for a number or '$' for the end */
	double value;
};

class Parser
{
      public:
	explicit Parser(const std::string &line)
	{
		CYCLESTAT_SCOPE("tokenize");
		for (size_t at = 0, length = 1; at < line.size(); at += length, length = 1) {
			if (std::isdigit(static_cast<unsigned char>(line[at])))
				tokens.push_back({ 'n', std::stod(line.substr(at), &length) });
			else if (std::string("+-*/()").find(line[at]) != std::string::npos)
				tokens.push_back({ line[at], 0 });
			else if (!std::isspace(static_cast<unsigned char>(line[at])))
				throw std::invalid_argument("unknown character");
		}
		tokens.push_back({ '$', 0 });
	}

	double sum(char terminator)
	{
		CYCLESTAT_FUNCTION();
		double value = product();

		while (!take(terminator)) {
			if (take('+'))
				value += product();
			else if (take('-'))
				value -= product();
			else
				throw std::invalid_argument("expected an operator");
		}
		return value;
	}

      private:
	double product()
	{
		CYCLESTAT_FUNCTION();
		for (double value = factor();;) {
			if (take('*'))
				value *= factor();
			else if (take('/'))
				value /= factor();
			else
				return value;
		}
	}

	double factor()
	{
		CYCLESTAT_FUNCTION();
		if (take('('))
			return sum(')');
		if (take('n'))
			return tokens[next - 1].value;
		throw std::invalid_argument("expected a number");
	}

	bool take(char kind)
	{
		if (tokens[next].kind != kind)
			return false;
		next++;
		return true;
	}

	std::vector<Token> tokens;
	size_t next = 0;
};

} // namespace calculator

int main()
{
	for (std::string line; std::getline(std::cin, line);) {
		CYCLESTAT_SCOPE("line");
		try {
			std::cout << calculator::Parser(line).sum('$') << '\n';
		} catch (const std::logic_error &error) {
			std::cout << "error: " << error.what() << '\n';
		}
	}
	return cyclestat_print(stdout) < 0;
}
