/* Loads and unloads each plug-in ten times, and has a thread that used it outlive it. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>

#include "tests/programs/scenario.h"

static pthread_barrier_t barrier;

static void *work_and_linger(void *plugin)
{
	((void (*)(void))dlsym(plugin, "plugin_work"))();
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	return NULL;
}

static void load_and_unload(const char *path)
{
	void *plugin = dlopen(path, RTLD_LAZY);
	pthread_t thread;

	if (!plugin)
		errx(1, "%s", dlerror());
	REQUIRE(pthread_create(&thread, NULL, work_and_linger, plugin) == 0);
	pthread_barrier_wait(&barrier);
	REQUIRE(dlclose(plugin) == 0);
	pthread_barrier_wait(&barrier);
	pthread_join(thread, NULL);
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
	int at_start = open_descriptors();

	pthread_barrier_init(&barrier, NULL, 2);
	for (int round = 0; round < 10; round++)
		for (int i = 1; i < argc; i++)
			load_and_unload(argv[i]);
	printf("%d descriptors left\n", open_descriptors() - at_start);
	fflush(stdout);

	pid_t child = fork();

	if (child)
		reap(child);
	return 0;
}
