#include "ctl/serve/accept.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Whether one of the parts between a media range's semicolons is `wanted`. */
static bool has_part(const char *range, const char *wanted)
{
	const char *found = strcasestr(range, wanted);

	return found && (found == range || strchr("; \t", found[-1])) &&
	       strchr("; \t", found[strlen(wanted)]);
}

static double weight(const char *range)
{
	for (const char *part = strchr(range, ';'); part; part = strchr(part, ';')) {
		part += strspn(part, "; \t");
		if (!strncasecmp(part, "q=", 2))
			return strtod(part + 2, NULL);
	}
	return 1;
}

bool accept_prefers_protobuf(const char *accept)
{
	char *ranges = accept ? strdup(accept) : NULL;
	double protobuf = 0, text = 0;

	for (char *rest = ranges, *range; (range = strsep(&rest, ","));) {
		if (has_part(range, "text/plain"))
			text = fmax(text, weight(range));
		else if (has_part(range, "application/vnd.google.protobuf") &&
			 has_part(range, "proto=io.prometheus.client.MetricFamily") &&
			 has_part(range, "encoding=delimited"))
			protobuf = fmax(protobuf, weight(range));
	}
	free(ranges);
	return protobuf > 0 && protobuf >= text;
}
