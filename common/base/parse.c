#include "common/base/parse.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/saturate.h"

/* Far enough below 2^64 for a clock's reading to be added to it. */
#define DURATION_LIMIT_NS 0x1p62

bool parse_whole(const char *text, size_t least, size_t most, size_t *number)
{
	char *end;

	errno = 0;
	size_t value = strtoul(text, &end, 10);

	if (!isdigit((unsigned char)*text) || *end || errno || value < least || value > most)
		return false;
	*number = value;
	return true;
}

bool parse_clock(const char *text, enum clock_id *clock)
{
	int found = name_find(clock_names, CLK_COUNT, text);

	if (found >= 0)
		*clock = (enum clock_id)found;
	return found >= 0;
}

bool parse_duration(const char *text, uint64_t *ns)
{
	static const char *const units[] = { "", "s", "us", "ms", "m", "min", "h", "d" };
	static const double unit_ns[] = { 1e9, 1e9, 1e3, 1e6, 60e9, 60e9, 3600e9, 86400e9 };
	char *end;
	double number = strtod(text, &end);
	int unit = name_find(units, ARRAY_SIZE(units), end + strspn(end, " "));

	if (end == text || unit < 0 || !(number >= 0 && number * unit_ns[unit] < DURATION_LIMIT_NS))
		return false;

	/* A double holds only 104 days of nanoseconds exactly, so integers take the whole part. */
	uint64_t whole = (uint64_t)number;

	*ns = whole * (uint64_t)unit_ns[unit] +
	      saturating_round((number - (double)whole) * unit_ns[unit]);
	return true;
}

bool parse_percentile(const char *text, uint32_t *rank)
{
	const char *next = text + (*text == 'p' || *text == 'P');
	size_t digits = strspn(next, "0123456789");
	uint32_t value = 0;

	if (next != text && !strncmp(next, "99", 2))
		digits = 2; /* the point may be left out */
	if (!digits || digits > 3)
		return false;
	while (digits--)
		value = value * 10 + (uint32_t)(*next++ - '0');
	next += *next == '.' && isdigit((unsigned char)next[1]);
	for (int place = 0; place < 4; place++)
		value = value * 10 +
			(isdigit((unsigned char)*next) ? (uint32_t)(*next++ - '0') : 0);
	if (next[*next == '%'] || value > 1000000)
		return false;
	*rank = value;
	return true;
}

struct nspid nspid_read(int directory_fd, const char *path)
{
	int fd = openat(directory_fd, path, O_RDONLY | O_CLOEXEC);
	FILE *status = fd < 0 ? NULL : fdopen(fd, "r");
	struct nspid ids = { 0 };
	char *line = NULL;
	size_t size = 0;

	/* The list of groups comes first, and may be of any length. */
	while (status && !ids.depth && getline(&line, &size, status) > 0) {
		if (strncmp(line, "NSpid:", strlen("NSpid:")) != 0)
			continue;
		for (const char *tab = line; (tab = strchr(tab + 1, '\t')); ids.depth++)
			ids.innermost = (uint32_t)strtoul(tab, NULL, 10);
	}
	free(line);
	if (status)
		fclose(status);
	else if (fd >= 0)
		close(fd);
	return ids;
}
