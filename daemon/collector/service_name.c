#include "daemon/collector/service_name.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "common/abi/names.h"

/* Container engines name a group after a long id, and show people its beginning. */
#define ENGINE_ID_LENGTH 64
#define ENGINE_ID_SHOWN 12

struct substring {
	const char *text;
	int length;
};

/* What lies between the prefix and the suffix; nothing unless both are there. */
static struct substring between(struct substring part, const char *prefix, const char *suffix)
{
	int head = (int)strlen(prefix), tail = (int)strlen(suffix);

	if (part.length <= head + tail || memcmp(part.text, prefix, (size_t)head) != 0 ||
	    memcmp(part.text + part.length - tail, suffix, (size_t)tail) != 0)
		return (struct substring){ "", 0 };
	return (struct substring){ part.text + head, part.length - head - tail };
}

static struct substring container_in(struct substring part)
{
	static const char *const forms[][2] = {
		{ "machine-", ".scope" },
		{ "systemd-nspawn@", ".service" },
		{ "lxc.payload.", "" },
	};
	struct substring name = { "", 0 };

	for (size_t i = 0; !name.length && i < ARRAY_SIZE(forms); i++)
		name = between(part, forms[i][0], forms[i][1]);
	for (int i = 0; !name.length && i + ENGINE_ID_LENGTH <= part.length; i++)
		if (strspn(part.text + i, "0123456789abcdef") >= ENGINE_ID_LENGTH)
			name = (struct substring){ part.text + i, ENGINE_ID_SHOWN };
	return name;
}

/* A user's whole session runs below user@UID.service, which says nothing of the program. */
static bool is_service(struct substring part)
{
	return between(part, "", ".service").length && !between(part, "user@", "").length;
}

char *service_name(const char *cgroup)
{
	struct substring container = { "", 0 }, service = { "", 0 };
	char *name = NULL;

	while (*(cgroup += strspn(cgroup, "/"))) {
		struct substring part = { cgroup, (int)strcspn(cgroup, "/") };
		struct substring found = container_in(part);

		if (found.length) {
			container = found;
			service.length = 0;
		} else if (is_service(part)) {
			service = part;
		}
		cgroup += part.length;
	}
	if ((!container.length && !service.length) ||
	    asprintf(&name, "%.*s%s%.*s", container.length, container.text,
		     container.length && service.length ? "/" : "", service.length,
		     service.text) < 0)
		return NULL;
	return name;
}
