#include "daemon/collector/segment_file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "common/abi/segment.h"
#include "common/base/saturate.h"

#define COUNTED_SEALS (F_SEAL_SEAL | F_SEAL_FUTURE_WRITE)
#define STAT_BLOCK_SIZE 512

int segment_file_check(int fd)
{
	/* This comes first because, on any other kind of file, fstatfs could block. */
	int seals = fcntl(fd, F_GET_SEALS);
	struct statfs system;

	if (seals < 0 || !(seals & F_SEAL_SHRINK) || (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDWR)
		return -EMEDIUMTYPE;
	/* A fault in a hole of a hugetlb file can raise SIGBUS. */
	if (fstatfs(fd, &system) < 0 || system.f_type != TMPFS_MAGIC)
		return -EMEDIUMTYPE;
	if ((seals & COUNTED_SEALS) == COUNTED_SEALS)
		return -EALREADY;
	return seals & F_SEAL_SEAL ? -EMEDIUMTYPE : 0;
}

/* A shared mapping, even a read-only one, would count as a writer against F_SEAL_WRITE. */
static int grow_view(struct segment_file *file, size_t size)
{
	struct segment_view *view = &file->view;

	if (size <= view->size)
		return 0;

	void *base = view->base ? mremap((void *)view->base, view->size, size, MREMAP_MAYMOVE)
				: mmap(NULL, size, PROT_READ, MAP_PRIVATE, file->fd, 0);

	if (base == MAP_FAILED)
		return -ENOMEM;
	*view = (struct segment_view){ base, size };
	return 0;
}

int segment_file_map(struct segment_file *file, uint64_t limit, bool ahead)
{
	/* Read before fstat: the client allocates first, and says so afterwards. */
	size_t used = file->view.base ? segment_used(file->view) : SEGMENT_HEADER_SIZE;
	struct stat status;

	if (fstat(file->fd, &status) < 0)
		return -errno;

	uint64_t length = min_u64((uint64_t)status.st_size, SEGMENT_SIZE_MAX);

	if (used > min_u64(length, (uint64_t)status.st_blocks * STAT_BLOCK_SIZE))
		return -EBADMSG;
	if (used > limit)
		return -EDQUOT;
	if (ahead)
		used = (size_t)min_u64(2 * (uint64_t)used, min_u64(length, limit));
	return grow_view(file, used);
}

int segment_file_identify(struct segment_file *file, struct segment_identity *identity)
{
	int error = segment_file_map(file, SEGMENT_HEADER_SIZE, false)
			    ?: segment_identify(file->view, identity);
	const struct segment_header *header = (const void *)file->view.base;

	return error == -EPROTONOSUPPORT && header->version < SEGMENT_VERSION ? -ESTALE : error;
}

bool segment_file_has_ended(const struct segment_file *file)
{
	/* The kernel refuses this seal while any writable mapping exists. */
	return fcntl(file->fd, F_ADD_SEALS, F_SEAL_WRITE) == 0;
}

void segment_file_mark_counted(const struct segment_file *file)
{
	fcntl(file->fd, F_ADD_SEALS, COUNTED_SEALS);
}

void segment_file_close(struct segment_file *file)
{
	if (file->view.base)
		munmap((void *)file->view.base, file->view.size);
	if (file->fd >= 0)
		close(file->fd);
	*file = NO_SEGMENT_FILE;
}
