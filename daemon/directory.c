#include "daemon/directory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/abi/protocol.h"
#include "common/base/saturate.h"
#include "daemon/log.h"

#define SOCKET_NAME "socket"
#define SOCKET_DRAFT "socket.new"
#define DEFAULTS_NAME "defaults"
#define DEFAULTS_DRAFT "defaults.new"

static int is_foreign(const struct dirent *item)
{
	static const char *const ours[] = { ".", "..", "ipc", "exited", "state" };
	const char *suffix = item->d_name + strspn(item->d_name, "0123456789");

	return name_find(ours, ARRAY_SIZE(ours), item->d_name) < 0 && strcmp(suffix, ".txt") != 0 &&
	       strcmp(suffix, ".json") != 0;
}

/* So that naming /run or /tmp by mistake does not change their owner. */
static bool is_dedicated(int fd)
{
	struct stat status;
	bool dedicated = fstat(fd, &status) == 0 && !(status.st_mode & S_ISVTX);
	DIR *listing = fdopendir(openat(fd, ".", O_RDONLY | O_CLOEXEC));

	if (!listing)
		return false;
	for (const struct dirent *item; dedicated && (item = readdir(listing));)
		dedicated = !is_foreign(item);
	closedir(listing);
	return dedicated;
}

static int open_part(int parent, const char *name, mode_t mode, int flags)
{
	if (mkdirat(parent, name, mode) < 0 && errno != EEXIST)
		return -errno;

	int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC | flags);

	return fd < 0 ? -errno : fd;
}

/* A daemon that has just been killed leaves a collector that needs a moment to save its state. */
static int lock(int fd)
{
	for (int attempt = 0; attempt < 200; attempt++) {
		if (flock(fd, LOCK_EX | LOCK_NB) == 0)
			return 0;
		if (errno != EWOULDBLOCK)
			break;
		usleep(10000);
	}
	return -errno;
}

static int hand_over(const struct directory *directory, struct user_ids owner)
{
	const int fds[] = { directory->top, directory->ipc, directory->exited, directory->state };

	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		if (fchown(fds[i], owner.uid, owner.gid) < 0)
			return -errno;
	/* The last daemon may have run as another user. */
	fchownat(directory->state, "journal", owner.uid, owner.gid, AT_SYMLINK_NOFOLLOW);
	return 0;
}

static int open_parts(struct directory *directory, const char *path)
{
	directory->top = open_part(AT_FDCWD, path, 0755, 0);
	if (directory->top < 0)
		return directory->top;
	directory->state = open_part(directory->top, "state", 0700, O_NOFOLLOW);
	if (directory->state < 0)
		return directory->state;
	directory->ipc = open_part(directory->top, "ipc", 0755, O_NOFOLLOW);
	if (directory->ipc < 0)
		return directory->ipc;
	directory->exited = open_part(directory->top, "exited", 0755, O_NOFOLLOW);
	return directory->exited < 0 ? directory->exited : 0;
}

/* Whoever owns state/ could read every user's figures there. */
static bool is_private_to(int fd, uid_t uid)
{
	struct stat status;

	return fstat(fd, &status) == 0 && status.st_uid == uid && !(status.st_mode & 077);
}

int directory_open(struct directory *directory, const char *path, struct user_ids *owner)
{
	if (strlen(path) + sizeof("/" SOCKET_PATH) > sizeof((struct sockaddr_un){ 0 }.sun_path))
		return log_error(-ENAMETOOLONG, "no socket can be reached in %s", path);

	int result = open_parts(directory, path);

	if (result < 0) {
		log_error(result, "cannot use %s", path);
		if (result == -EACCES)
			log_line("run as root, or name a directory of your own in CYCLESTAT_DIR");
		return result;
	}
	result = lock(directory->state);
	if (result == -EWOULDBLOCK) {
		log_line("another cyclestatd is running in %s", path);
		return result;
	}
	if (result < 0)
		return log_error(result, "cannot lock %s", path);

	/* EINVAL: in a user namespace, there may be no such user. */
	if (owner->uid != NO_USER &&
	    (!is_dedicated(directory->top) || (result = hand_over(directory, *owner)) == -EINVAL))
		owner->uid = NO_USER;
	else if (result < 0)
		return log_error(result, "cannot give %s to user %u", path, owner->uid);
	if (!is_private_to(directory->state, owner->uid == NO_USER ? geteuid() : owner->uid))
		return log_error(-EPERM, "%s/state is not the daemon's alone", path);
	return 0;
}

/* A program that finds none asks, so a failure only costs it time. */
void directory_publish_defaults(const struct directory *directory, struct daemon_defaults defaults)
{
	unlinkat(directory->ipc, DEFAULTS_DRAFT, 0);

	int fd = openat(directory->ipc, DEFAULTS_DRAFT, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
			0444);

	if (fd < 0 || write(fd, &defaults, sizeof(defaults)) != sizeof(defaults) ||
	    renameat(directory->ipc, DEFAULTS_DRAFT, directory->ipc, DEFAULTS_NAME) < 0)
		unlinkat(directory->ipc, DEFAULTS_NAME, 0);
	if (fd >= 0)
		close(fd);
}

int directory_listen(const struct directory *directory)
{
	const struct sockaddr_un draft = { .sun_family = AF_UNIX, .sun_path = SOCKET_DRAFT };
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	mode_t mask = umask(0111);

	unlinkat(directory->ipc, SOCKET_DRAFT, 0);
	if (fd < 0 || fchdir(directory->ipc) < 0 ||
	    bind(fd, (const struct sockaddr *)&draft, sizeof(draft)) < 0 ||
	    listen(fd, BROKER_BACKLOG) < 0 || rename(SOCKET_DRAFT, SOCKET_NAME) < 0 ||
	    chdir("/") < 0)
		fd = log_error(-errno, "cannot listen on " SOCKET_PATH);
	umask(mask);
	return fd;
}

void directory_unlisten(const struct directory *directory)
{
	unlinkat(directory->ipc, SOCKET_NAME, 0);
	unlinkat(directory->ipc, DEFAULTS_NAME, 0);
}

bool directory_has_room(int fd, uint64_t bytes, enum reserve reserve)
{
	struct statvfs system;

	if (fstatvfs(fd, &system) < 0 || !system.f_blocks)
		return true;

	uint64_t part = min_u64((uint64_t)system.f_blocks * system.f_frsize / 20, 128U << 20);

	return (uint64_t)system.f_bavail * system.f_frsize >= bytes + part * reserve;
}

void directory_remove(const struct directory *directory, const char *path)
{
	directory_unlisten(directory);
	unlinkat(directory->top, "ipc", AT_REMOVEDIR);
	unlinkat(directory->top, "exited", AT_REMOVEDIR);
	unlinkat(directory->top, "state", AT_REMOVEDIR);
	rmdir(path);
}
