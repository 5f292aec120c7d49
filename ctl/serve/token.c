#include "ctl/serve/token.h"

#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define SCHEME "Bearer "

/* A failure shows when the file itself is made. */
static void make_parents(char *path)
{
	for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		mkdir(path, S_IRWXU);
		*slash = '/';
	}
}

static bool write_random_token(int fd)
{
	uint64_t words[4];

	return getentropy(words, sizeof(words)) == 0 &&
	       dprintf(fd, "%016" PRIx64 "%016" PRIx64 "%016" PRIx64 "%016" PRIx64 "\n", words[0],
		       words[1], words[2], words[3]) > 0 &&
	       fsync(fd) == 0;
}

/* The file appears whole, for its owner alone, and replaces nothing. */
static bool create(const char *path)
{
	char draft[PATH_MAX + sizeof(".XXXXXX")];

	snprintf(draft, sizeof(draft), "%s.XXXXXX", path);
	make_parents(draft);

	int fd = mkostemp(draft, O_CLOEXEC);
	bool made = fd >= 0 && write_random_token(fd) && link(draft, path) == 0;
	bool exists = made || errno == EEXIST;

	if (made)
		warnx("made a token in %s", path);
	else if (!exists)
		warn("cannot make a token in %s", path);
	if (fd >= 0) {
		unlink(draft);
		close(fd);
	}
	return exists;
}

/* Gives what is wrong with the file's text, or NULL. */
static const char *parse(struct token *token, const char *text, size_t size)
{
	const char *end = text + size;

	if (size >= strlen(BYTE_ORDER_MARK) &&
	    !memcmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		text += strlen(BYTE_ORDER_MARK);
	while (text < end && isspace((unsigned char)*text))
		text++;
	while (text < end && isspace((unsigned char)end[-1]))
		end--;
	if (text == end)
		return "is empty";
	for (token->length = 0; text < end; text++) {
		if (*text <= ' ' || *text > '~')
			return "must hold one word of ASCII text, and not be saved as UTF-16";
		token->text[token->length++] = *text;
	}
	return NULL;
}

/* The file is NULL if it could not be opened. */
static bool read_token(struct token *token, FILE *file, const char *path)
{
	char text[TOKEN_LENGTH_MAX + 1];
	size_t size = file ? fread(text, 1, sizeof(text), file) : 0;
	struct stat status;

	if (!file || ferror(file) || fstat(fileno(file), &status)) {
		warn("cannot read the token in %s", path);
		return false;
	}

	const char *fault =
		size > TOKEN_LENGTH_MAX ? "is longer than 1024 bytes" : parse(token, text, size);

	if (fault)
		warnx("the token file %s %s; correct it, or remove it to have one made", path,
		      fault);
	else if (status.st_mode & S_IROTH)
		warnx("any user who can reach %s can read it, and so scrape; `chmod o-r` it", path);
	return !fault;
}

bool token_load(struct token *token, const char *path)
{
	if (access(path, F_OK) && errno == ENOENT && !create(path))
		return false;

	FILE *file = fopen(path, "re");
	bool loaded = read_token(token, file, path);

	if (file)
		fclose(file);
	return loaded;
}

bool token_admits(const struct token *token, const char *authorization)
{
	if (!authorization || strncasecmp(authorization, SCHEME, strlen(SCHEME)) != 0)
		return false;

	const char *shown = authorization + strlen(SCHEME);

	shown += strspn(shown, " ");

	size_t length = strlen(shown);
	/* Volatile, so that no compiler stops at the first difference. */
	volatile size_t difference = length ^ token->length;

	for (size_t i = 0; i < length && i < sizeof(token->text); i++)
		difference |= (unsigned char)(shown[i] ^ token->text[i]);
	return !difference;
}
