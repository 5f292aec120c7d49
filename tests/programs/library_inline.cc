// Compiled twice, once with OTHER_FILE, so that the two number their scopes differently.
#include <cyclestat.h>

#ifdef OTHER_FILE
inline void earlier()
{
	CYCLESTAT_SCOPE("earlier");
}
#endif

template <typename Step> void with_scope(Step step)
{
	CYCLESTAT_SCOPE("template");
	step();
}

inline void shared()
{
	{
		CYCLESTAT_SCOPE("first");
	}
	with_scope([] { CYCLESTAT_SCOPE("lambda"); });
	CYCLESTAT_SCOPE("second");
}

void other_file();

#ifdef OTHER_FILE
void other_file()
{
	earlier();
	shared();
}
#else
int main()
{
	shared();
	other_file();
}
#endif
