#include "ctl/status/machine.h"

#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "common/clock/counters.h"

#define LINE_SIZE 256
#define LOCKDOWN "/sys/kernel/security/lockdown"

/* Finds the first line that starts with `prefix`. */
static bool find_line(const char *path, const char *prefix, char line[LINE_SIZE])
{
	FILE *in = fopen(path, "re");
	bool found = false;

	if (!in)
		return false;
	while (!found && fgets(line, LINE_SIZE, in))
		found = !strncmp(line, prefix, strlen(prefix));
	fclose(in);
	if (found)
		line[strcspn(line, "\n")] = '\0';
	return found;
}

bool kernel_is_locked_down(void)
{
	char modes[LINE_SIZE];

	return find_line(LOCKDOWN, "", modes) && strstr(modes, "[confidentiality]");
}

static void print_files(const char *pattern)
{
	char line[LINE_SIZE];
	glob_t found;

	if (glob(pattern, 0, NULL, &found) != 0)
		return;
	for (size_t i = 0; i < found.gl_pathc; i++)
		if (find_line(found.gl_pathv[i], "", line))
			printf("%s: %s\n", found.gl_pathv[i], line);
	globfree(&found);
}

void print_machine(void)
{
	static const char *const cpu_keys[] = { "model name", "CPU implementer", "CPU part" };
	static const char *const settings[] = {
		"/proc/sys/kernel/perf_event_paranoid",
		"/proc/sys/kernel/perf_user_access",
		"/proc/sys/kernel/nmi_watchdog",
		"/sys/devices/system/clocksource/*/current_clocksource",
		PMU_DIRECTORY "/*/cpus",
		PMU_DIRECTORY "/*/rdpmc",
		LOCKDOWN,
	};
	struct utsname system = { 0 };
	char line[LINE_SIZE];

	uname(&system);
	printf("cyclestat " PACKAGE_VERSION ", %zu-bit, on Linux %s for %s. CPUs online: %ld.\n",
	       8 * sizeof(long), system.release, system.machine, sysconf(_SC_NPROCESSORS_ONLN));
	for (size_t i = 0; i < ARRAY_SIZE(cpu_keys); i++)
		if (find_line("/proc/cpuinfo", cpu_keys[i], line))
			printf("%s%s\n", cpu_keys[i], strchrnul(line, ':'));
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
		print_files(settings[i]);
	putchar('\n');
}
