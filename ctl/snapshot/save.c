#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ctl/snapshot/snapshot.h"

struct destination {
	char path[PATH_MAX]; /* past symbolic links */
	bool in_place;
	mode_t mode;
};

static mode_t new_file_mode(void)
{
	mode_t mask = umask(0);

	umask(mask);
	return 0666 & ~mask;
}

static int find_destination(const char *path, struct destination *destination)
{
	struct stat status;

	if (snprintf(destination->path, PATH_MAX, "%s", path) >= PATH_MAX)
		return -ENAMETOOLONG;
	if (stat(path, &status)) {
		destination->in_place = false;
		destination->mode = new_file_mode();
		return errno == ENOENT && *path ? 0 : -errno;
	}
	if (S_ISDIR(status.st_mode))
		return -EISDIR;
	if (access(path, W_OK))
		return -errno;

	/* /dev/stdout and its like stand for an open file, whatever that file's name. */
	destination->in_place = !S_ISREG(status.st_mode) || !strncmp(path, "/dev/std", 8) ||
				!strncmp(path, "/dev/fd/", 8) || !strncmp(path, "/proc/", 6);
	destination->mode = status.st_mode & 0777;
	return destination->in_place || realpath(path, destination->path) ? 0 : -errno;
}

/* Gives a descriptor or a negative errno, and the file's name in `temporary`. */
static int create_beside(const struct destination *destination, char temporary[PATH_MAX])
{
	char copy[PATH_MAX];

	memcpy(copy, destination->path, PATH_MAX);
	if (snprintf(temporary, PATH_MAX, "%s/.cyclestat-XXXXXX", dirname(copy)) >= PATH_MAX)
		return -ENAMETOOLONG;

	int fd = mkostemp(temporary, O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

int report_check_path(const char *path)
{
	struct destination destination;
	char temporary[PATH_MAX];
	int error = find_destination(path, &destination);

	if (error || destination.in_place)
		return error;

	int fd = create_beside(&destination, temporary);

	if (fd < 0)
		return fd;
	close(fd);
	unlink(temporary);
	return 0;
}

int report_save(const char *path, report_writer *writer, const struct snapshot *snapshot,
		const struct report_options *options)
{
	struct destination destination;
	char temporary[PATH_MAX];
	int error = find_destination(path, &destination);

	if (error)
		return error;
	if (destination.in_place) {
		FILE *out = fopen(path, "ae");

		if (!out)
			return -errno;
		error = writer(out, snapshot, options);
		return fclose(out) && !error ? -errno : error;
	}

	int fd = create_beside(&destination, temporary);

	if (fd < 0)
		return fd;

	FILE *out = fdopen(fd, "w");

	error = out ? writer(out, snapshot, options) : -errno;
	fchmod(fd, destination.mode); /* some file systems have no modes */
	if (!error && (fsync(fd) || rename(temporary, destination.path)))
		error = -errno;
	if (error)
		unlink(temporary);
	if (out)
		fclose(out);
	else
		close(fd);
	return error;
}
