#include "daemon/broker/liveness.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LIVENESS_SIZE 4096

/* Programs look every 100 us. After a crash, tearing the process down takes longer than that. */
#define NOTICE_US 1000

/* A robust pthread mutex would do the same, but would show our addresses to every reader. */
static int hold(struct liveness *liveness)
{
	liveness->alive = (uint32_t)gettid();
	*liveness->word = liveness->alive;
	liveness->link.next = &liveness->held_locks.list;
	liveness->held_locks = (struct robust_list_head){
		.list.next = &liveness->link,
		.futex_offset = (long)((uintptr_t)liveness->word - (uintptr_t)&liveness->link),
	};
	return (int)syscall(SYS_set_robust_list, &liveness->held_locks,
			    sizeof(liveness->held_locks));
}

int liveness_open(struct liveness *liveness)
{
	const int seals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_FUTURE_WRITE | F_SEAL_SEAL;
	int fd = memfd_create("cyclestat-liveness", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	char *page = MAP_FAILED;

	if (fd < 0)
		return -errno;
	if (ftruncate(fd, LIVENESS_SIZE) == 0)
		page = mmap(NULL, LIVENESS_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (page == MAP_FAILED) {
		int error = errno;

		close(fd);
		return -error;
	}
	liveness->fd = fd;
	liveness->word = (void *)page;
	return fcntl(fd, F_ADD_SEALS, seals) < 0 || hold(liveness) < 0 ? -errno : 0;
}

void liveness_close(struct liveness *liveness)
{
	if (!liveness->word)
		return;
	__atomic_store_n(liveness->word, FUTEX_OWNER_DIED, __ATOMIC_RELAXED);
	usleep(NOTICE_US);
	syscall(SYS_set_robust_list, NULL, sizeof(liveness->held_locks));
	munmap(liveness->word, LIVENESS_SIZE);
	close(liveness->fd);
	liveness->word = NULL;
}
