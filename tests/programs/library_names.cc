/* C++ functions whose signatures are hard to cut down to a name. */
#include <cyclestat.h>

namespace app
{

template <typename T> struct Box {
	Box()
	{
		CYCLESTAT_FUNCTION();
	}
	~Box()
	{
		CYCLESTAT_FUNCTION();
	}
	const T *get(int, void (*)(int)) const
	{
		CYCLESTAT_FUNCTION();
		return nullptr;
	}
};

struct Key {
	bool operator<(const Key &) const
	{
		CYCLESTAT_FUNCTION();
		return false;
	}
	void operator()(int)
	{
		CYCLESTAT_FUNCTION();
	}
	void operator[](int)
	{
		CYCLESTAT_FUNCTION();
	}
	explicit operator bool() const
	{
		CYCLESTAT_FUNCTION();
		return true;
	}
	static Box<Box<int (*)(int)>> *operators()
	{
		CYCLESTAT_FUNCTION();
		return nullptr;
	}
};

template <typename T> auto twice(T value) -> decltype(value + value)
{
	CYCLESTAT_FUNCTION();
	return value + value;
}

void (*handler_for(int))(int)
{
	CYCLESTAT_FUNCTION();
	return nullptr;
}

} // namespace app

int main()
{
	app::Box<char> box;
	app::Key key, other;

	box.get(app::twice(1), app::handler_for(0));
	key(key < other);
	key[static_cast<bool>(key)];
	return app::Key::operators() != nullptr;
}
