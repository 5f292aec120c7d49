#include "daemon/collector.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "common/message.h"
#include "daemon/link.h"

int collector_run(const struct settings *settings, const struct directory *directory,
		  const struct inheritance *inheritance, int pulse)
{
	struct pollfd fds[] = { { pulse, POLLIN, 0 }, { inheritance->link[1], POLLIN, 0 } };
	struct clock_facts facts;

	(void)settings;
	(void)directory;
	if (read(pulse, &facts, sizeof(facts)) <= 0 || write(pulse, "", 1) < 0)
		return -EPIPE;
	while (poll(fds, 2, -1) > 0 && !fds[0].revents) {
		struct link_message message;
		struct attachments attachments;

		message_receive(fds[1].fd, &message, sizeof(message), &attachments);
		attachments_close(&attachments);
	}
	return 0;
}
