/* libsystemd does not export its parser of these. */
#include "ctl/timestamp.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "common/abi/names.h"
#include "common/base/saturate.h"
#include "common/clock/timer.h"

#define TEXT_MAX 128
#define DIGITS "0123456789"
#define MINUTE (60 * NS_PER_SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define YEAR (365 * DAY + 6 * HOUR)

static const char *skip_spaces(const char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

/* 0 if there is no such unit. Letter case matters only to M, a month, and m, a minute. */
static uint64_t unit_ns(const char *name, size_t length)
{
	static const struct {
		const char *names[5];
		uint64_t ns;
	} units[] = {
		{ { "us", "usec" }, 1000 },
		{ { "ms", "msec" }, NS_PER_MS },
		{ { "", "s", "sec", "second", "seconds" }, NS_PER_SECOND },
		{ { "m", "min", "minute", "minutes" }, MINUTE },
		{ { "h", "hr", "hour", "hours" }, HOUR },
		{ { "d", "day", "days" }, DAY },
		{ { "w", "week", "weeks" }, 7 * DAY },
		{ { "month", "months" }, YEAR / 12 },
		{ { "y", "year", "years" }, YEAR },
	};

	if (length == 1 && *name == 'M')
		return YEAR / 12;
	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		for (size_t n = 0; n < ARRAY_SIZE(units[i].names) && units[i].names[n]; n++)
			if (strlen(units[i].names[n]) == length &&
			    !strncasecmp(name, units[i].names[n], length))
				return units[i].ns;
	return 0;
}

/* Adds the part of a unit that ".25" stands for, if the text starts so, and gives what follows. */
static const char *add_fraction(const char *text, uint64_t unit, uint64_t *ns)
{
	if (*text != '.' || !isdigit((unsigned char)text[1]))
		return text;
	while (isdigit((unsigned char)*++text)) {
		unit /= 10;
		*ns = saturating_add(*ns, unit * (uint64_t)(*text - '0'));
	}
	return text;
}

/* As in "1h 30min". */
static bool parse_span(const char *text, uint64_t *ns)
{
	*ns = 0;
	text = skip_spaces(text);
	do {
		const char *fraction = text + strspn(text, DIGITS);
		const char *name = skip_spaces(add_fraction(fraction, 0, ns));
		size_t length = strcspn(name, DIGITS " ");
		uint64_t unit = unit_ns(name, length);

		if (fraction == text || !unit)
			return false;
		*ns = saturating_add(*ns, saturating_mul(strtoull(text, NULL, 10), unit));
		add_fraction(fraction, unit, ns);
		text = skip_spaces(name + length);
	} while (*text);
	return true;
}

static bool cut_suffix(char *text, const char *suffix)
{
	size_t length = strlen(text), suffix_length = strlen(suffix);

	if (length < suffix_length || strcasecmp(text + length - suffix_length, suffix) != 0)
		return false;
	text[length - suffix_length] = '\0';
	return true;
}

/* Each of these three gives what follows, or NULL. A failure leaves the time alone. */
static const char *take(const char *text, const char *format, struct tm *time)
{
	struct tm parsed = *time;
	const char *rest = strptime(text, format, &parsed);

	if (rest)
		*time = parsed;
	return rest;
}

static const char *take_day(const char *text, struct tm *time)
{
	static const char *const words[] = { "yesterday", "today", "tomorrow" };

	for (int i = 0; i < (int)ARRAY_SIZE(words); i++) {
		if (!strncasecmp(text, words[i], strlen(words[i]))) {
			time->tm_mday += i - 1;
			return text + strlen(words[i]);
		}
	}

	struct tm named = { .tm_wday = -1 };
	const char *date = take(text, "%a ", &named) ?: text;
	const char *rest = take(date, strspn(date, DIGITS) == 2 ? "%y-%m-%d" : "%Y-%m-%d", time);
	struct tm normal = *time;

	timegm(&normal);
	if (normal.tm_mday != time->tm_mday || (date != text && named.tm_wday != normal.tm_wday))
		return NULL;
	return rest;
}

static const char *take_time_of_day(const char *text, struct tm *time, uint64_t *fraction_ns)
{
	const char *rest = take(text, "%H:%M:%S", time);

	return rest ? add_fraction(rest, NS_PER_SECOND, fraction_ns) : take(text, "%H:%M", time);
}

/* The zone is none, an offset, or one of the local zone's two names. */
static bool to_seconds(struct tm *time, const char *zone, time_t *seconds)
{
	struct tm offset = { 0 };
	const char *rest = take(zone, "%z", &offset);

	if (rest && !*rest) {
		*seconds = timegm(time) - offset.tm_gmtoff;
		return true;
	}
	time->tm_isdst = *zone ? strcasecmp(zone, tzname[0]) != 0 : -1;
	if (*zone && strcasecmp(zone, tzname[time->tm_isdst]) != 0)
		return false;
	*seconds = mktime(time);
	return true;
}

static bool parse_calendar(char *text, uint64_t now_ns, uint64_t *ns)
{
	bool is_utc = cut_suffix(text, " UTC");
	time_t seconds = (time_t)(now_ns / NS_PER_SECOND);
	uint64_t fraction_ns = 0;
	struct tm time;

	tzset();
	(is_utc ? gmtime_r : localtime_r)(&seconds, &time);
	time.tm_hour = time.tm_min = time.tm_sec = 0;

	struct tm dated = time;
	const char *rest = take_day(text, &dated);

	if (rest) {
		time = dated;
		rest = take_time_of_day(rest + (toupper((unsigned char)*rest) == 'T'), &time,
					&fraction_ns)
			       ?: rest;
	} else {
		rest = take_time_of_day(text, &time, &fraction_ns);
	}
	if (!rest || (is_utc && *skip_spaces(rest)) ||
	    !to_seconds(&time, is_utc ? "Z" : skip_spaces(rest), &seconds))
		return false;
	*ns = seconds < 0 ? 0
			  : saturating_add(saturating_mul((uint64_t)seconds, NS_PER_SECOND),
					   fraction_ns);
	return true;
}

bool parse_timestamp(const char *text, uint64_t now_ns, uint64_t *ns)
{
	size_t length = strlen(text = skip_spaces(text));
	uint64_t origin_ns = *text == '@' ? 0 : now_ns, span_ns = 0;
	bool has_sign = *text && strchr("+-@", *text), is_past = *text == '-';
	char copy[TEXT_MAX] = "";

	while (length && isspace((unsigned char)text[length - 1]))
		length--;
	if (length >= sizeof(copy))
		return false;
	memcpy(copy, text, length);
	if (has_sign || (is_past = cut_suffix(copy, " ago")) || cut_suffix(copy, " left")) {
		if (!parse_span(copy + has_sign, &span_ns))
			return false;
	} else if (strcasecmp(copy, "now") != 0) {
		return parse_calendar(copy, now_ns, ns);
	}
	*ns = is_past ? saturating_sub(origin_ns, span_ns) : saturating_add(origin_ns, span_ns);
	return true;
}
