/* Root reads the files of any user's process: plans for every function of any bytes. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "ctl/attach/memory.h"
#include "ctl/attach/patch/planner.h"

static void plan_patches(const char *path)
{
	struct planner planner = { .request = &(struct plan_request){ 0 } };

	process_open(&planner.files, 0);

	struct module *module = process_add_file(&planner.files, path);
	int fd = module ? planner_plan(&planner, module) : -1;

	if (fd >= 0)
		close(fd);
	planner_clear(&planner);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *path, *pattern;
	struct plan_request request = { .patterns = &pattern,
					.pattern_count = 1,
					.function_limit = 100,
					.follows_tail_calls = true };
	struct plan plan = { 0 };
	struct target_process process;
	int fd = memfd_create("module", MFD_CLOEXEC);

	if (write(fd, data, size) != (ssize_t)size || !process_open(&process, 0))
		abort();
	path = formatted("/proc/self/fd/%d", fd);
	pattern = formatted("%s:*", path);
	plan_make(&process, &request, &plan);
	for (size_t i = 0; i < plan.probe_count; i++) {
		struct location at = plan.probes[i].location;
		uint32_t entry = plan.probes[i].site.entry;

		if (module_file_offset(at.module, at.address) >= size ||
		    at.address % at.module->isa->alignment ||
		    (plan.probes[i].routine >= plan.probe_count &&
		     plan.probes[i].routine != ANY_SITE) ||
		    (entry >= plan.probe_count && entry != ANY_SITE))
			abort();
	}
	plan_clear(&plan);
	process_close(&process);
	plan_patches(path);
	free(pattern);
	free(path);
	close(fd);
	return 0;
}
