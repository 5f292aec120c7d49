#include "common/report/format.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

#include "common/base/saturate.h"

char *put_digits(char *text, uint64_t value)
{
	char *end = text + 1;

	for (uint64_t power = 1, tenth = value / 10; power <= tenth; power *= 10)
		end++;
	for (char *digit = end; digit > text; value /= 10)
		*--digit = (char)('0' + value % 10);
	return end;
}

struct formatted format_integer(uint64_t value)
{
	struct formatted formatted = { "" };

	put_digits(formatted.text, value);
	return formatted;
}

struct formatted format_count(uint64_t value)
{
	struct formatted digits = format_integer(value), formatted = { "" };
	size_t length = strlen(digits.text), end = 0;

	for (size_t i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			formatted.text[end++] = ',';
		formatted.text[end++] = digits.text[i];
	}
	return formatted;
}

struct formatted format_decimal(double value, int places)
{
	struct formatted formatted = { "" };
	double size = value < 0 ? -value : value;
	char *end = formatted.text;
	uint64_t scale = 1;

	for (int i = 0; i < places; i++)
		scale *= 10;

	uint64_t whole = size < 0x1p64 ? (uint64_t)size : UINT64_MAX;
	uint64_t part =
		size < 0x1p64 ? saturating_round((size - (double)whole) * (double)scale) : 0;

	if (value < 0 && (whole || part))
		*end++ = '-';
	end = put_digits(end, whole + part / scale);
	if (places) {
		/* The leading 1 keeps the zeroes after it, and then gives way to the point. */
		put_digits(end, scale + part % scale);
		*end = '.';
	}
	return formatted;
}

struct formatted format_join(const char *first, const char *second)
{
	struct formatted formatted = { "" };
	size_t length = strnlen(first, sizeof(formatted.text) - 1);

	memcpy(formatted.text, first, length);
	memcpy(formatted.text + length, second,
	       strnlen(second, sizeof(formatted.text) - 1 - length));
	return formatted;
}

struct formatted format_percent(double fraction)
{
	return format_join(format_decimal(fraction * 100, 1).text, "%");
}

/* To three significant digits. */
static struct formatted with_suffix(double value, const char *suffix)
{
	double size = value < 0 ? -value : value;
	int places = size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2;

	if (size == 0)
		return format_join("0", "");
	for (; size < 0.9995 && places < 9; places++)
		size *= 10;
	return format_join(format_decimal(value, places).text, suffix);
}

/* In the first of the units, each `step` times the last, that leaves three digits. */
static struct formatted in_steps(double value, double step, const char (*units)[4], size_t count)
{
	size_t unit = 0;

	for (; unit + 1 < count && (value >= 999.5 || value <= -999.5); unit++)
		value /= step;
	return with_suffix(value, units[unit]);
}

struct formatted format_scaled(double value)
{
	static const char units[][4] = { "", "k", "M", "G", "T", "P", "E" };

	if (value >= 99999.5 || value <= -99999.5)
		return in_steps(value, 1000, units, ARRAY_SIZE(units));
	return value == (int)value ? format_decimal(value, 0) : with_suffix(value, "");
}

struct formatted format_ns(double ns)
{
	static const char units[][4] = { "ns", "us", "ms", "s" };

	if (ns >= 3600e9)
		return with_suffix(ns / 3600e9, "h");
	return in_steps(ns, 1000, units, ARRAY_SIZE(units));
}

struct formatted format_bytes(double bytes)
{
	static const char units[][4] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };

	if (bytes > -1024 && bytes < 1024)
		return format_join(format_scaled(bytes).text, units[0]);
	return in_steps(bytes, 1024, units, ARRAY_SIZE(units));
}

struct formatted format_time_of_day(uint64_t epoch_ns)
{
	time_t seconds = (time_t)(epoch_ns / 1000000000);
	struct formatted formatted = { "" };
	struct tm local;

	if (!localtime_r(&seconds, &local))
		return formatted;

	size_t length = strftime(formatted.text, sizeof(formatted.text), "%F %T.000 ", &local);

	put_digits(formatted.text + length - sizeof(".000"), 1000 + epoch_ns / 1000000 % 1000);
	formatted.text[length - sizeof(".000")] = '.';
	return format_join(formatted.text, local.tm_zone);
}

struct formatted format_sample(const struct row *row, double value)
{
	return row_has_rate(row) ? format_ns(row_ns(row, value)) : format_scaled(value);
}

struct formatted format_field(const struct field *field, const struct row *row)
{
	uint64_t value = field_get(field, row);

	if (field->type == FIELD_BOOL)
		return format_join(value ? "true" : "false", "");
	if (field->type == FIELD_I64 && value > INT64_MAX)
		return format_join("-", format_integer(-value).text);
	return format_integer(value);
}

const char *row_sample_unit(const struct row *row)
{
	if (row->kind == KIND_POOL)
		return "bytes";
	if (row->kind != KIND_TIME)
		return row->unit;
	if (row->clock == CLK_NONE)
		return NULL;
	return clock_counts_cycles(row->clock) ? "cycles" : "ticks";
}

struct formatted format_percentile(uint32_t rank)
{
	int places = 4;

	for (uint32_t rest = rank; places && rest % 10 == 0; rest /= 10)
		places--;
	return format_join("p", format_decimal((double)rank / PERCENTILE(1), places).text);
}

struct formatted format_failure(const struct failure *failure)
{
	struct formatted who = failure->run ? format_join("run ", format_integer(failure->run).text)
					    : format_join("the command", "");
	const char *how = failure->signal ? " was ended by signal " : " exited with status ";

	return format_join(format_join(who.text, how).text,
			   format_integer(failure->signal ?: failure->exit_status).text);
}
