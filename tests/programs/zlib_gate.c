/*
 * zlib_gate FILE [PERCENT]: times zlib on pieces of a file, in stats from a millisecond down to
 * tens of nanoseconds. "inflate" does PERCENT more work than usual.
 */
#include <cyclestat.h>
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#define PIECE 8192
#define ROUNDS 60
/* Many inflates of a small part, so that one percent is a whole one. */
#define INFLATES 100
#define PART 256
#define RECORD 64

static unsigned char text[1 << 16];
static unsigned char packed[2 * PIECE];
static unsigned char unpacked[PART];

static uLong pack(const unsigned char *piece, uLong length)
{
	uLongf size = sizeof(packed);

	if (compress(packed, &size, piece, length) != Z_OK)
		errx(EXIT_FAILURE, "cannot compress");
	return size;
}

static void pack_whole(const unsigned char *piece)
{
	CYCLESTAT_SCOPE("deflate");

	pack(piece, PIECE);
}

static void unpack(uLong packed_size, unsigned long times)
{
	CYCLESTAT_SCOPE("inflate");

	while (times--) {
		uLongf size = sizeof(unpacked);

		if (uncompress(unpacked, &size, packed, packed_size) != Z_OK)
			errx(EXIT_FAILURE, "cannot uncompress");
	}
}

static uLong checksum(const unsigned char *piece)
{
	CYCLESTAT_SCOPE("crc32");

	return crc32(0, piece, PIECE);
}

static uLong checksum_record(const unsigned char *record)
{
	CYCLESTAT_SCOPE("adler32");

	return adler32(0, record, RECORD);
}

int main(int argc, char **argv)
{
	FILE *file = argc > 1 ? fopen(argv[1], "rb") : NULL;
	size_t size = file ? fread(text, 1, sizeof(text), file) : 0;
	unsigned long extra = argc > 2 ? strtoul(argv[2], NULL, 10) : 0;

	if (size <= PIECE)
		errx(EXIT_FAILURE, "usage: zlib_gate FILE [PERCENT], with a file above 8 KiB");
	fclose(file);
	for (size_t round = 0; round < ROUNDS; round++) {
		const unsigned char *piece = text + (size - PIECE) * round / ROUNDS;

		pack_whole(piece);
		checksum(piece);
		unpack(pack(piece, PART), INFLATES * (100 + extra) / 100);
		if (memcmp(piece, unpacked, PART) != 0)
			errx(EXIT_FAILURE, "the round trip changed the text");
		for (size_t offset = 0; offset < PIECE; offset += RECORD)
			checksum_record(piece + offset);
	}
	return EXIT_SUCCESS;
}
