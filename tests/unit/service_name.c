/* From a control group's path to a service's or a container's name. */
#include <stdlib.h>

#include "common/abi/names.h"
#include "daemon/collector/service_name.h"
#include "tests/harness.h"

#define ID "3f4e5a6b7c8d9e0f1a2b3c4d5e6f7a8b9c0d1e2f3a4b5c6d7e8f9a0b1c2d3e4f"
#define SESSION "/user.slice/user-1000.slice/user@1000.service"

START_TEST(names_what_service_managers_and_engines_make)
{
	static const char *const cases[][2] = {
		{ "/", NULL },
		{ "/.service", NULL },
		{ "/user.slice/user-1000.slice/session-2.scope", NULL },
		{ SESSION "/app.slice/vte-spawn-1.scope", NULL },
		{ SESSION "/app.slice/syncthing.service", "syncthing.service" },
		{ "/system.slice/nginx.service", "nginx.service" },
		{ "/system.slice/system-getty.slice/getty@tty1.service/part",
		  "getty@tty1.service" },
		{ "/docker/" ID, "3f4e5a6b7c8d" },
		{ "/system.slice/docker-" ID ".scope", "3f4e5a6b7c8d" },
		{ "/system.slice/web.service/libpod-payload-" ID, "3f4e5a6b7c8d" },
		{ "/kubepods.slice/kubepods-pod1.slice/cri-containerd-" ID ".scope",
		  "3f4e5a6b7c8d" },
		{ "/lxc.payload.db", "db" },
		{ "/machine.slice/machine-db.scope/payload/system.slice/pg.service",
		  "db/pg.service" },
		{ "/machine.slice/systemd-nspawn@db.service/payload", "db" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char *name = service_name(cases[i][0]);

		ck_assert_pstr_eq(name, cases[i][1]);
		free(name);
	}
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("service_name", names_what_service_managers_and_engines_make);
}
