/* submit SNAPSHOT: hands the daemon each of its entries, as `attach` does with its figures. */
#include <err.h>
#include <stdlib.h>

#include "common/abi/message.h"
#include "ctl/client.h"
#include "ctl/snapshot/snapshot.h"

int main(int argc, char **argv)
{
	struct snapshot snapshot = { 0 };
	struct snapshot_error cause;
	int error = 0;

	if (argc != 2)
		errx(EXIT_FAILURE, "usage: submit SNAPSHOT");
	if (snapshot_load(argv[1], &snapshot, &cause))
		errx(EXIT_FAILURE, "%s: %s", argv[1], cause.text);
	for (size_t i = 0; !error && i < snapshot.entry_count; i++)
		error = client_submit(runtime_dir(), &snapshot.entries[i]);
	if (error)
		client_explain(runtime_dir(), error);
	snapshot_clear(&snapshot);
	return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
