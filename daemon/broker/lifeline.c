#include "daemon/broker/lifeline.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LIFELINE_SIZE 4096

/* A robust pthread mutex would do the same, but would show our addresses to every reader. */
static int hold(struct lifeline *lifeline)
{
	lifeline->alive = (uint32_t)gettid();
	*lifeline->word = lifeline->alive;
	lifeline->link.next = &lifeline->held_locks.list;
	lifeline->held_locks = (struct robust_list_head){
		.list.next = &lifeline->link,
		.futex_offset = (long)((uintptr_t)lifeline->word - (uintptr_t)&lifeline->link),
	};
	return (int)syscall(SYS_set_robust_list, &lifeline->held_locks,
			    sizeof(lifeline->held_locks));
}

int lifeline_open(struct lifeline *lifeline, const struct clock_facts *facts)
{
	const int seals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_FUTURE_WRITE | F_SEAL_SEAL;
	int fd = memfd_create("cyclestat-lifeline", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	char *page = MAP_FAILED;

	if (fd < 0)
		return -errno;
	if (ftruncate(fd, LIFELINE_SIZE) == 0)
		page = mmap(NULL, LIFELINE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (page == MAP_FAILED) {
		int error = errno;

		close(fd);
		return -error;
	}
	memcpy(page + LIFELINE_FACTS_OFFSET, facts, sizeof(*facts));
	lifeline->fd = fd;
	lifeline->word = (void *)page;
	return fcntl(fd, F_ADD_SEALS, seals) < 0 || hold(lifeline) < 0 ? -errno : 0;
}

void lifeline_close(struct lifeline *lifeline)
{
	if (!lifeline->word)
		return;
	__atomic_store_n(lifeline->word, FUTEX_OWNER_DIED, __ATOMIC_RELAXED);
	syscall(SYS_set_robust_list, NULL, sizeof(lifeline->held_locks));
	munmap(lifeline->word, LIFELINE_SIZE);
	close(lifeline->fd);
	lifeline->word = NULL;
}
