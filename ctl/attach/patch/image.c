/* Lays a plan out as patcher/protocol.h describes it. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/base/saturate.h"
#include "ctl/attach/memory.h"
#include "ctl/attach/patch/planner.h"
#include "ctl/attach/patch/trampoline.h"

struct image {
	struct patch_plan header;
	FILE *file; /* the names go straight into it */
	char *bytes;
	size_t size;
	struct patch_function *functions;
	size_t function_count;
	struct patch_site *sites;
	size_t site_count;
	struct trampolines trampolines;
};

static uint32_t write_aligned(FILE *file, const void *bytes, size_t size, long alignment)
{
	long offset = ftell(file);

	for (; offset % alignment; offset++)
		fputc(0, file);
	if (size)
		fwrite(bytes, 1, size, file);
	return (uint32_t)offset;
}

static struct patch_section write_section(FILE *file, const void *items, size_t count, size_t size)
{
	return (struct patch_section){ write_aligned(file, items, count * size, sizeof(uint64_t)),
				       (uint32_t)count };
}

struct image *image_new(uint32_t first_id)
{
	struct image *image = must(calloc(1, sizeof(*image)));

	image->header.first_id = first_id;
	image->file = open_memstream(&image->bytes, &image->size);
	write_section(must(image->file), &image->header, 1, sizeof(image->header));
	return image;
}

static void add_site(struct image *image, struct patch_site site, const struct step *near)
{
	memcpy(site.original, near->bytes + (int64_t)(site.address - near->address), site.size);
	APPEND(image->sites, image->site_count, site);
}

static void add_window(struct image *image, const struct sites *sites, const struct window *window,
		       uint32_t function)
{
	const struct step *first = &sites->steps[window->first].step;
	uint32_t trampoline = trampoline_add(&image->trampolines, sites, window,
					     image->header.first_id + function);
	struct patch_site site = { .address = first->address,
				   .size = (uint8_t)window->size,
				   .stays = window->is_donor,
				   .trampoline = trampoline,
				   .function = function };

	if (window->relay) {
		struct patch_site relay = site;

		relay.address = window->relay;
		relay.size = PATCH_JUMP_SIZE;
		relay.stays = true;
		add_site(image, relay, first);
		site.relay_distance =
			(int8_t)(window->relay - site.address - PATCH_SHORT_JUMP_SIZE);
	}
	add_site(image, site, first);
}

void image_add(struct image *image, struct code code, const char *name, uint32_t flags,
	       const struct sites *sites)
{
	uint32_t index = (uint32_t)image->function_count;

	APPEND(image->functions, image->function_count,
	       (struct patch_function){
		       .address = code.address,
		       .size = code.size,
		       .name = write_aligned(image->file, name, strlen(name) + 1, 1),
		       .flags = flags | (sites->loops ? PATCH_LOOPS : 0),
	       });
	FOR_EACH(window, sites->windows, sites->window_count)
		add_window(image, sites, window, index);
}

static int compare_sites(const void *left, const void *right)
{
	const struct patch_site *a = left, *b = right;

	return compare_u64(a->address, b->address);
}

static void order_sites(struct image *image)
{
	qsort(image->sites, image->site_count, sizeof(*image->sites), compare_sites);
	for (uint32_t i = 0; i < image->site_count; i++) {
		struct patch_function *function = &image->functions[image->sites[i].function];

		if (!function->end_site)
			function->first_site = i;
		function->end_site = i + 1;
	}
}

/* Sealed, since the processes that share it may be different users'. */
static int seal(const void *bytes, size_t size)
{
	int fd = memfd_create("cyclestat-plan", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0 || write(fd, bytes, size) != (ssize_t)size ||
	    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_FUTURE_WRITE))
		err(EXIT_FAILURE, "cannot store a plan");
	return fd;
}

int image_finish(struct image *image)
{
	const struct trampolines *trampolines = &image->trampolines;
	struct patch_plan *header = &image->header;
	FILE *file = image->file;

	if (image->site_count)
		order_sites(image);
	header->functions = write_section(file, image->functions, image->function_count,
					  sizeof(*image->functions));
	header->sites = write_section(file, image->sites, image->site_count, sizeof(*image->sites));
	header->fixups = write_section(file, trampolines->fixups, trampolines->fixup_count,
				       sizeof(*trampolines->fixups));
	header->code = write_section(file, trampolines->code, trampolines->size, 1);
	memcpy(must(fclose(file) ? NULL : image->bytes), header, sizeof(*header));

	int fd = image->site_count ? seal(image->bytes, image->size) : -1;

	trampolines_clear(&image->trampolines);
	free(image->functions);
	free(image->sites);
	free(image->bytes);
	free(image);
	return fd;
}
