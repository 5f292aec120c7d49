/* Compresses, restores and checks the files named on the command line, again and again. */
#include <err.h>
#include <stdbool.h>
#include <stdlib.h>
#include <time.h>
#include <zlib.h>

#include <cyclestat.h>

#define BLOCK_SIZE 16384
#define RUN_SECONDS 1.5

struct block {
	unsigned char bytes[2 * BLOCK_SIZE]; /* random data grows when it is compressed */
	uInt size;
};

/* zlib does not give the size when it frees, so each allocation starts with it. */
static void *counted_alloc(void *pool, uInt count, uInt size)
{
	size_t bytes = (size_t)count * size;
	size_t *memory = malloc(sizeof(max_align_t) + bytes);

	if (!memory)
		return NULL;
	*memory = bytes;
	cyclestat_allocated(pool, bytes);
	return (char *)memory + sizeof(max_align_t);
}

static void counted_free(void *pool, void *address)
{
	size_t *memory = (void *)((char *)address - sizeof(max_align_t));

	cyclestat_freed(pool, *memory);
	free(memory);
}

static z_stream stream_between(struct block *from, struct block *to)
{
	return (z_stream){
		.next_in = from->bytes,
		.avail_in = from->size,
		.next_out = to->bytes,
		.avail_out = sizeof(to->bytes),
		.zalloc = counted_alloc,
		.zfree = counted_free,
		.opaque = cyclestat_get_pool("zlib memory"),
	};
}

static void pack(struct block *plain, struct block *packed, int level, const char *name)
{
	struct cyclestat_span scope;
	z_stream stream = stream_between(plain, packed);

	cyclestat_enter(&scope, cyclestat_get_work(name, "byte"));
	if (deflateInit(&stream, level) != Z_OK || deflate(&stream, Z_FINISH) != Z_STREAM_END)
		errx(1, "deflate failed");
	packed->size = (uInt)stream.total_out;
	deflateEnd(&stream);
	cyclestat_end_work(&scope, plain->size);
}

static void unpack(struct block *packed, struct block *plain)
{
	struct cyclestat_span scope;
	z_stream stream = stream_between(packed, plain);

	cyclestat_enter(&scope, cyclestat_get_work("inflate", "byte"));
	if (inflateInit(&stream) != Z_OK || inflate(&stream, Z_FINISH) != Z_STREAM_END)
		errx(1, "inflate failed");
	plain->size = (uInt)stream.total_out;
	inflateEnd(&stream);
	cyclestat_end_work(&scope, plain->size);
}

static uLong checksum(const struct block *block)
{
	CYCLESTAT_SCOPE("crc32");
	return crc32(0, block->bytes, block->size);
}

static void round_trip(struct block *plain, int level, const char *name)
{
	static struct block packed, restored;

	pack(plain, &packed, level, name);
	unpack(&packed, &restored);
	if (checksum(&restored) != checksum(plain))
		errx(1, "a block did not survive the round trip");
	cyclestat_record(cyclestat_get_values("compressed block", "bytes"), packed.size);
	cyclestat_count(cyclestat_get_counter("blocks verified"), 1);
}

static bool read_block(FILE *file, struct block *block)
{
	CYCLESTAT_FUNCTION();
	block->size = (uInt)fread(block->bytes, 1, BLOCK_SIZE, file);
	return block->size > 0;
}

static void check_file(const char *path)
{
	CYCLESTAT_FUNCTION();
	static struct block block;
	FILE *file = fopen(path, "rb");

	if (!file)
		err(1, "%s", path);
	cyclestat_tag(path);
	while (read_block(file, &block)) {
		round_trip(&block, Z_BEST_SPEED, "deflate level 1");
		round_trip(&block, Z_BEST_COMPRESSION, "deflate level 9");
	}
	if (ferror(file))
		err(1, "%s", path);
	fclose(file);
}

int main(int argc, char **argv)
{
	if (argc < 2)
		errx(2, "usage: demo FILE...");
	do {
		for (int i = 1; i < argc; i++)
			check_file(argv[i]);
	} while ((double)clock() < RUN_SECONDS * CLOCKS_PER_SEC);
	return 0;
}
