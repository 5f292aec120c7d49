#include "daemon/config_file.h"

#include <ctype.h>
#include <errno.h>
#include <ini.h>
#include <strings.h>

#include "daemon/log.h"

#define SECTION "cyclestatd"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct config_file {
	const char *path;
	FILE *stream;
	int line;
	bool faulty;
	config_handler *handler;
	void *context;
};

static char *refuse(struct config_file *file, const char *fault)
{
	log_line("%s:%d: %s", file->path, file->line, fault);
	file->faulty = true;
	return NULL;
}

/* A line ends with LF, CRLF or CR, each of which this gives as LF. */
static int next_character(FILE *stream)
{
	int character = getc(stream);

	if (character != '\r')
		return character;
	character = getc(stream);
	if (character != '\n')
		ungetc(character, stream);
	return '\n';
}

/* Drops indentation, which inih takes for a continuation, and comments, which may be long. */
static char *read_line(char *line, int size, void *context)
{
	struct config_file *file = context;
	int character = next_character(file->stream);
	bool in_comment = false;
	int length = 0;

	if (character == EOF)
		return ferror(file->stream) ? refuse(file, strerror(errno)) : NULL;
	for (file->line++; character != EOF && character != '\n';
	     character = next_character(file->stream)) {
		if (iscntrl(character) && !isspace(character))
			return refuse(file, "this is not plain text; save the file as UTF-8");
		if (character == '#' || character == ';')
			in_comment |= !length || isspace((unsigned char)line[length - 1]);
		if (in_comment || (!length && isspace(character)))
			continue;
		if (length == size - 1)
			return refuse(file, "the line is too long");
		line[length++] = (char)character;
		if (length == 3 && !memcmp(line, BYTE_ORDER_MARK, 3))
			length = 0;
	}
	line[length] = '\0';
	return line;
}

static int take_pair(void *context, const char *section, const char *name, const char *value)
{
	struct config_file *file = context;
	size_t length = strlen(value);
	bool quoted = length > 1 && strchr("\"'", *value) && value[length - 1] == *value;
	char key[INI_MAX_LINE];
	char text[INI_MAX_LINE];

	if (*section && strcasecmp(section, SECTION) != 0) {
		refuse(file, "this is in an unknown section; the only one is [" SECTION "]");
		return 1;
	}
	snprintf(key, sizeof(key), "%s", name);
	for (char *letter = key; *letter; letter++)
		*letter = (char)(*letter == '_' ? '-' : tolower((unsigned char)*letter));
	snprintf(text, sizeof(text), "%.*s", (int)length - 2 * quoted, value + quoted);

	const char *fault = file->handler(file->context, key, text);

	if (fault) {
		log_line("%s:%d: '%s = %s' %s", file->path, file->line, name, value, fault);
		file->faulty = true;
	}
	return 1;
}

bool config_file_read(const char *path, bool optional, config_handler *handler, void *context)
{
	struct config_file file = {
		.path = path,
		.stream = fopen(path, "re"),
		.handler = handler,
		.context = context,
	};

	if (!file.stream) {
		if (optional && errno == ENOENT)
			return true;
		log_error(-errno, "cannot read %s", path);
		return false;
	}
	file.line = ini_parse_stream(read_line, &file, take_pair, &file);
	if (file.line)
		refuse(&file, "expected NAME = VALUE");
	fclose(file.stream);
	return !file.faulty;
}
