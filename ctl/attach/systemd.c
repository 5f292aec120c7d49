/* systemctl completes a name and follows aliases, and spares every other verb linking to sd-bus. */
#include "ctl/attach/systemd.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ctl/attach/complain.h"

#define CGROUP_ROOT "/sys/fs/cgroup"

/* Gives its output, or NULL with the cause printed. */
static FILE *show(const char *name)
{
	char *argv[] = { "systemctl", "show",	    "--property=LoadState,ControlGroup,MainPID",
			 "--",	      (char *)name, NULL };
	FILE *output = must(fdopen(memfd_create("systemctl", MFD_CLOEXEC), "r"));
	posix_spawn_file_actions_t files;
	int status = 0;
	pid_t pid;

	posix_spawn_file_actions_init(&files);
	posix_spawn_file_actions_adddup2(&files, fileno(output), STDOUT_FILENO);

	int error = posix_spawnp(&pid, *argv, &files, NULL, argv, environ);

	posix_spawn_file_actions_destroy(&files);
	if (!error && waitpid(pid, &status, 0) == pid && !status && !fseek(output, 0, SEEK_SET))
		return output;
	complain("cannot ask systemctl about %s: %s", name, error ? strerror(error) : "it failed");
	fclose(output);
	return NULL;
}

/* Gives why the unit cannot be probed, or NULL. */
static const char *read_properties(FILE *output, struct systemd_unit *unit)
{
	size_t size = 0, unit_count = 0;
	bool exists = false;
	char *line = NULL;

	while (getline(&line, &size, output) > 0) {
		char *rest = line, *key = strsep(&rest, "="), *value = strsep(&rest, "\n");

		if (!value)
			continue;
		if (!strcmp(key, "LoadState")) {
			exists = strcmp(value, "not-found") != 0;
			unit_count++;
		} else if (!strcmp(key, "MainPID")) {
			unit->main_pid = (pid_t)strtol(value, NULL, 10);
		} else if (!strcmp(key, "ControlGroup") && *value && !unit->cgroup) {
			unit->cgroup = formatted(CGROUP_ROOT "%s", value);
		}
	}
	free(line);
	if (unit_count > 1)
		return "it matches several units";
	if (!exists)
		return "there is no such unit";
	if (!unit->cgroup)
		return "it is not running";
	return access(unit->cgroup, F_OK) ? "cgroup v2 is not mounted on " CGROUP_ROOT : NULL;
}

bool systemd_find_unit(const char *name, struct systemd_unit *unit)
{
	FILE *output = show(name);

	*unit = (struct systemd_unit){ 0 };
	if (!output)
		return false;

	const char *obstacle = read_properties(output, unit);

	fclose(output);
	if (obstacle)
		complain("cannot attach to %s: %s", name, obstacle);
	return !obstacle;
}
