/*
 * For separate runs, Yuen's test for trimmed means. Trimming keeps a disturbed run from raising an
 * alarm or hiding one, and unlike a rank test this gives an interval at any confidence from as few
 * as two runs. For pairs, a sequential sign test.
 */
#include "ctl/diff/estimate.h"

#include <math.h>
#include <stdlib.h>

#define TRIMMED_PART 5

static int compare_doubles(const void *left, const void *right)
{
	double a = *(const double *)left;
	double b = *(const double *)right;

	return (a > b) - (a < b);
}

static double clamp(double value, double least, double most)
{
	return fmin(fmax(value, least), most);
}

struct estimate estimate_from_runs(double *values, size_t count)
{
	size_t trimmed = count / TRIMMED_PART;
	size_t kept = count - 2 * trimmed;

	qsort(values, count, sizeof(*values), compare_doubles);

	/* Sums are taken from `least`, so that equal runs give exactly their value and no noise. */
	double least = values[trimmed];
	double range = values[trimmed + kept - 1] - least;
	double sum = 0;
	double squares = 0;

	for (size_t i = trimmed; i < trimmed + kept; i++)
		sum += values[i] - least;

	/* For the variance, a trimmed run counts as the nearest one that was kept. */
	double centre = (sum + (double)trimmed * range) / (double)count;

	for (size_t i = 0; i < count; i++)
		squares += pow(clamp(values[i] - least, 0, range) - centre, 2);

	return (struct estimate){
		.value = least + sum / (double)kept,
		.variance = kept > 1 ? squares / ((double)kept * (double)(kept - 1)) : 0,
		.kept = kept,
	};
}

/* P(|T| < sqrt(degrees) * tan(angle)), which is a finite series for whole degrees of freedom. */
static double student_within(double angle, size_t degrees)
{
	bool odd = degrees % 2;
	double cosine = cos(angle);
	double term = odd ? cosine : 1;
	double sum = 0;

	for (size_t power = odd; power + 2 <= degrees; power += 2) {
		sum += term;
		term *= cosine * cosine * (double)(power + 1) / (double)(power + 2);
	}
	return odd ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum;
}

double student_bound(double risk, size_t degrees)
{
	double low = 0;
	double high = M_PI_2;

	while (high - low > 1e-12) {
		double middle = (low + high) / 2;

		if (student_within(middle, degrees) < 1 - risk)
			low = middle;
		else
			high = middle;
	}
	return sqrt((double)degrees) * tan(low);
}

double estimate_margin(struct estimate a, struct estimate b, double risk)
{
	double variance = a.variance + b.variance;

	if (variance == 0)
		return 0;

	/* Welch's degrees of freedom: the two sides need not be equally noisy. */
	double degrees = 1 / (pow(a.variance / variance, 2) / (double)(a.kept - 1) +
			      pow(b.variance / variance, 2) / (double)(b.kept - 1));

	return student_bound(risk, (size_t)lround(degrees)) * sqrt(variance);
}

/*
 * Whether a value with only `below` of the differences on one side of it is refuted as their
 * median.
 *
 * Each falls on that side of the true median as a fair coin does, whatever the noise is like. The
 * odds for a coin of unknown, uniformly drawn bias against the fair one are 2^n / ((n + 1) C(n,
 * k)). Under the fair coin they are a martingale, so by Ville's inequality the chance that they
 * ever reach 1 / risk is at most `risk`.
 */
static bool is_refuted(size_t below, size_t count, double risk)
{
	double n = (double)count, k = (double)below;

	return n * M_LN2 + lgamma(k + 1) + lgamma(n - k + 1) - lgamma(n + 2) >= -log(risk);
}

bool pairs_suffice(size_t count, double risk)
{
	return is_refuted(0, count, risk);
}

struct interval estimate_from_pairs(double *differences, size_t count, double risk)
{
	struct interval interval = { .low = -INFINITY, .high = INFINITY };

	qsort(differences, count, sizeof(*differences), compare_doubles);
	interval.centre = (differences[(count - 1) / 2] + differences[count / 2]) / 2;
	for (size_t below = 0; 2 * below < count && is_refuted(below, count, risk); below++) {
		interval.low = differences[below];
		interval.high = differences[count - 1 - below];
	}
	return interval;
}
