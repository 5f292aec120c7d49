#include "ctl/check/trial.h"

#include <cyclestat.h>
#include <err.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock/spin.h"
#include "common/report/format.h"
#include "ctl/check/row.h"

/*
 * A sample and its witness start and stop at different points of each context switch, and a timer
 * has a step. The margin is in cycles or nanoseconds.
 */
#define TOLERANCE 0.02
#define MARGIN 20000

void trial_join(const struct trial *trial, struct witness *witness)
{
	cyclestat_now();
	witness_open(witness, trial->clock);
}

void trial_fault(struct trial *trial, const char *format, ...)
{
	va_list arguments;

	if (trial->wrong++)
		return;
	va_start(arguments, format);
	vsnprintf(trial->first_fault, sizeof(trial->first_fault), format, arguments);
	va_end(arguments);
}

static struct cyclestat_figures figures_of(struct cyclestat *stat)
{
	struct cyclestat_figures figures;
	int error = cyclestat_read(stat, &figures);

	if (error)
		errx(EXIT_FAILURE, "cannot read the samples: %s", strerror(-error));
	return figures;
}

/* The region lies between two readings of the witness, and holds two more. */
static struct bounds time_region(struct trial *trial, struct cyclestat *stat,
				 const struct witness *witness, size_t rounds, void (*midway)(void))
{
	struct testimony before = witness_read(witness);
	struct cyclestat_span span = cyclestat_begin(stat);
	struct testimony first = witness_read(witness);

	spin(rounds / 2);
	if (midway)
		midway();
	spin(rounds / 2);

	struct testimony last = witness_read(witness);

	cyclestat_end(&span);

	struct testimony after = witness_read(witness);

	trial->against = witness_name(witness, &after);
	return (struct bounds){ witness_bounds(witness, &first, &last, rounds).least,
				witness_bounds(witness, &before, &after, rounds).most };
}

double trial_sample(struct trial *trial, const struct witness *witness, size_t rounds,
		    void (*midway)(void))
{
	struct cyclestat *stat = cyclestat_get(trial->name);
	struct cyclestat_figures before = figures_of(stat);
	struct bounds bounds = time_region(trial, stat, witness, rounds, midway);
	struct cyclestat_figures after = figures_of(stat);
	double value = (double)after.last * (after.hz ? 1e9 / (double)after.hz : 1);

	trial->samples++;
	if (!after.clock || strcmp(after.clock, clock_names[trial->clock]) != 0) {
		trial_fault(trial, "the thread was given %s", after.clock ?: "no clock");
		return 0;
	}
	if (after.count == before.count && after.dropped == before.dropped + 1) {
		trial->dropped++;
		return 0;
	}
	if (after.count != before.count + 1)
		trial_fault(trial, "a sample was neither recorded nor counted as dropped");
	else if (value < bounds.least * (1 - TOLERANCE) - MARGIN ||
		 value > bounds.most * (1 + TOLERANCE) + MARGIN)
		trial_fault(trial, "read %.0f %s, where %.0f to %.0f is right", value,
			    after.hz ? "ns" : "cycles", bounds.least, bounds.most);
	return value;
}

bool trial_report(const struct trial *trial)
{
	const char *fault = trial->wrong		       ? trial->first_fault
			    : trial->dropped == trial->samples ? "every sample was dropped"
							       : NULL;

	printf(CHECK_ROW, clock_names[trial->clock], trial->name, trial->against,
	       format_count(trial->samples).text, format_count(trial->dropped).text,
	       format_count(trial->wrong).text, fault ? "FAILED" : "ok");
	if (fault)
		printf("          %s\n", fault);
	fflush(stdout);
	return !fault;
}
