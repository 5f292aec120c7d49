/*
 * library_loader ROUNDS PLUG-IN...: loads them all and unloads them, with a thread that outlives
 * each. It prints what the later half of the rounds leaked, and then a child does one more.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>

#include "tests/programs/scenario.h"

#define PLUGINS_MAX 4

static pthread_barrier_t barrier;
static void *plugins[PLUGINS_MAX];
static int plugin_count;

static void *work_and_linger(void *unused)
{
	for (int i = 0; i < plugin_count; i++)
		((void (*)(void))dlsym(plugins[i], "plugin_work"))();
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	return unused;
}

static void load_and_unload(char *const *paths)
{
	pthread_t thread;

	for (int i = 0; i < plugin_count; i++)
		if (!(plugins[i] = dlopen(paths[i], RTLD_LAZY)))
			errx(1, "%s", dlerror());
	REQUIRE(pthread_create(&thread, NULL, work_and_linger, NULL) == 0);
	pthread_barrier_wait(&barrier);
	for (int i = plugin_count; i--;)
		REQUIRE(dlclose(plugins[i]) == 0 && !dlopen(paths[i], RTLD_LAZY | RTLD_NOLOAD));
	pthread_barrier_wait(&barrier);
	pthread_join(thread, NULL);
}

static long mapped_pages(void)
{
	char text[64] = "";
	int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);

	REQUIRE(fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 && close(fd) == 0);
	return strtol(text, NULL, 10);
}

static int open_descriptors(void)
{
	int count = 0;

	for (int fd = 0; fd < 1024; fd++)
		count += fcntl(fd, F_GETFD) >= 0;
	return count;
}

int main(int argc, char **argv)
{
	REQUIRE(argc > 2 && argc - 2 <= PLUGINS_MAX);

	long rounds = strtol(argv[1], NULL, 10), pages = 0;
	int descriptors = 0;

	plugin_count = argc - 2;
	pthread_barrier_init(&barrier, NULL, 2);
	for (long round = 0; round < rounds; round++) {
		if (round == rounds / 2) {
			descriptors = open_descriptors();
			pages = mapped_pages();
		}
		load_and_unload(argv + 2);
	}
	printf("%d %ld\n", open_descriptors() - descriptors,
	       (mapped_pages() - pages) * getpagesize() / 1024);
	fflush(stdout);

	pid_t child = fork();

	if (child)
		reap(child);
	else
		load_and_unload(argv + 2);
	return 0;
}
