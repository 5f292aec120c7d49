#include "ctl/slow/verdict.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "ctl/slow/fold.h"

/* A further way of spending the time is named if it has this part of the greatest's excess. */
#define MENTION_SHARE 0.1

enum state {
	RUNNING,
	WAITING,
	ASLEEP,
	OFF_CPU,
	STATE_COUNT,
};

struct spell {
	enum state state;
	double ns, excess_ns;
};

struct formatted format_usual_count(double count)
{
	if (count >= 10 || fabs(count - round(count)) < 0.05)
		return format_count(saturating_round(count));
	return format_decimal(count, 1);
}

static void put_count(FILE *out, const struct explanation *explanation)
{
	const struct path *path = &explanation->paths.items[explanation->culprit];
	const struct call_part *part = &explanation->parts[explanation->culprit];
	uint64_t longest_ns = explanation_longest_ns(explanation, explanation->culprit);

	if (explanation->tree.left_out && path_is_deep(path))
		fputs("at least ", out);
	fprintf(out, "%s calls in %s, usually %s", format_count(path->totals.count).text,
		format_ns((double)path->totals.sum).text,
		format_usual_count(part->usual_count).text);
	if (longest_ns > path->totals.sum / 2)
		fprintf(out, "; one took %s", format_ns((double)longest_ns).text);
}

static int order_spells(const void *a, const void *b)
{
	double first = ((const struct spell *)a)->excess_ns;
	double second = ((const struct spell *)b)->excess_ns;

	return (first < second) - (first > second);
}

static void rank_spells(const struct explanation *explanation, struct spell spells[STATE_COUNT])
{
	const struct path_totals *totals = &explanation->paths.items[explanation->culprit].totals;
	const struct usual_times *usual = &explanation->parts[explanation->culprit].usual;
	const struct off_cpu *off = &totals->off_cpu;
	const uint64_t times[STATE_COUNT] = { saturating_sub(totals->sum, off->off_ns),
					      off->wait_ns, off->sleep_ns,
					      off_cpu_unexplained_ns(off) };
	const double usuals[STATE_COUNT] = { usual->elapsed_ns - usual->off_ns, usual->wait_ns,
					     usual->sleep_ns,
					     usual->off_ns - usual->wait_ns - usual->sleep_ns };
	double usual_ns = explanation_usual_ns(explanation, explanation->culprit);
	double calls = usual_ns > 0 ? usual_ns / usual->elapsed_ns : 0;

	for (enum state state = 0; state < STATE_COUNT; state++) {
		double ns = (double)times[state];

		spells[state] =
			(struct spell){ state, ns,
					times[state] ? ns - usuals[state] * calls : -INFINITY };
	}
	qsort(spells, STATE_COUNT, sizeof(*spells), order_spells);
}

static void put_spells(FILE *out, const struct explanation *explanation)
{
	static const char *const words[STATE_COUNT] = { "running", "waiting for a CPU", "asleep",
							"off the CPU" };
	const char *syscall = explanation->parts[explanation->culprit].syscall;
	struct spell spells[STATE_COUNT];
	double total_ns = (double)explanation->paths.items[explanation->culprit].totals.sum;
	size_t count = 1;

	rank_spells(explanation, spells);

	double named_ns = spells->ns;

	while (count < STATE_COUNT &&
	       spells[count].excess_ns > fabs(spells->excess_ns) * MENTION_SHARE)
		named_ns += spells[count++].ns;
	/* The usual time that follows is of the whole. */
	if (named_ns < total_ns * (1 - MENTION_SHARE))
		fprintf(out, "%s with ", format_ns(total_ns).text);
	for (size_t i = 0; i < count; i++) {
		fprintf(out, "%s%s %s", i ? " and " : "", format_ns(spells[i].ns).text,
			words[spells[i].state]);
		if (spells[i].state == ASLEEP && syscall)
			fprintf(out, " in %s", syscall);
	}
}

static void put_time(FILE *out, const struct explanation *explanation)
{
	const struct path_totals *totals = &explanation->paths.items[explanation->culprit].totals;
	double usual_count = explanation->parts[explanation->culprit].usual_count;
	double usual_ns = explanation_usual_ns(explanation, explanation->culprit);

	if (totals->unwatched < totals->count)
		put_spells(out, explanation);
	else
		fputs(format_ns((double)totals->sum).text, out);
	if (usual_count >= 0 && usual_count < 0.5)
		fputs(", usually not called", out);
	else if (usual_ns >= 0)
		fprintf(out, ", usually %s", format_ns(usual_ns).text);
}

char *verdict_make(const struct explanation *explanation, bool was_called_too_often)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return NULL;
	fprintf(out, "%s: ", explanation->paths.items[explanation->culprit].stat);
	if (was_called_too_often)
		put_count(out, explanation);
	else
		put_time(out, explanation);
	if (!fclose(out))
		return text;
	free(text);
	return NULL;
}
