#include "ctl/past.h"

#include <err.h>

#include "common/abi/message.h"
#include "common/clock/timer.h"
#include "common/report/format.h"
#include "ctl/timestamp.h"

bool past_option(struct past *past, int option, const char *argument)
{
	if (option == OPTION_SINCE)
		past->since = argument;
	else if (option == OPTION_UNTIL)
		past->until = argument;
	return option == OPTION_SINCE || option == OPTION_UNTIL;
}

static bool parse_time(const char *option, const char *text, uint64_t now_ns, uint64_t *ns)
{
	if (!text || parse_timestamp(text, now_ns, ns))
		return true;
	warnx("%s takes a time such as -5min, '1 hour ago', 03:00, yesterday or "
	      "'2027-01-31 23:59:30', not '%s'",
	      option, text);
	return false;
}

bool past_parse(struct past *past)
{
	uint64_t now_ns = clock_ns(CLOCK_REALTIME);
	struct period *period = &past->period;

	*period = (struct period){ 0, UINT64_MAX };
	if (!parse_time("--since", past->since, now_ns, &period->start_ns) ||
	    !parse_time("--until", past->until, now_ns, &period->end_ns))
		return false;
	if (period->start_ns > now_ns)
		warnx("--since is %s, which is still to come",
		      format_time_of_day(period->start_ns).text);
	else if (period->start_ns >= period->end_ns)
		warnx("--until must be later than --since");
	else
		return true;
	return false;
}

bool past_fetch(const struct past *past, const struct query *query, enum history_parts parts,
		struct snapshot *snapshot)
{
	int error = client_fetch_history(runtime_dir(), query, past->period, parts, snapshot);

	if (error)
		client_explain(runtime_dir(), error);
	else if (!snapshot->interval_ns)
		warnx("history goes back only to %s", format_time_of_day(snapshot->time_ns).text);
	return !error && snapshot->interval_ns;
}

bool past_explain_emptiness(const struct query *query, const struct snapshot *snapshot)
{
	bool is_named = query->target_count || query->stat_glob;

	warnx("nothing%s was recorded from %s to %s", is_named ? " that matches" : "",
	      format_time_of_day(snapshot->time_ns - snapshot->interval_ns).text,
	      format_time_of_day(snapshot->time_ns).text);
	return !is_named;
}

void past_state_window(const struct snapshot *snapshot)
{
	warnx("this covers %s, from %s to %s", format_ns((double)snapshot->interval_ns).text,
	      format_time_of_day(snapshot->time_ns - snapshot->interval_ns).text,
	      format_time_of_day(snapshot->time_ns).text);
}
