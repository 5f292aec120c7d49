/* Root reads the files of any user's process: plans probes for every function of any bytes. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "ctl/attach/memory.h"
#include "ctl/attach/plan.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *path, *pattern;
	struct plan_request request = { .patterns = &pattern,
					.pattern_count = 1,
					.function_limit = 100,
					.follows_tail_calls = true };
	struct plan plan = { 0 };
	struct process process;
	int fd = memfd_create("module", MFD_CLOEXEC);

	if (write(fd, data, size) != (ssize_t)size || !process_open(&process, 0))
		abort();
	path = formatted("/proc/self/fd/%d", fd);
	pattern = formatted("%s:*", path);
	plan_make(&process, &request, &plan);
	for (const struct probe *probe = plan.probes; probe < plan.probes + plan.probe_count;
	     probe++)
		if (module_file_offset(probe->location.module, probe->location.address) >= size ||
		    probe->location.address % probe->location.module->isa->alignment ||
		    (probe->site.entry >= plan.probe_count && probe->site.entry != ANY_SITE))
			abort();
	plan_clear(&plan);
	process_close(&process);
	free(pattern);
	free(path);
	close(fd);
	return 0;
}
