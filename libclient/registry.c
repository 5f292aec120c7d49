#include "libclient/registry.h"

#include <string.h>
#include <sys/mman.h>

#include "libclient/arena.h"
#include "libclient/checkers.h"
#include "libclient/link.h"
#include "libclient/process.h"
#include "libclient/settings.h"

#define BLOCK_SIZE (64 << 10)

static struct registry own_registry;
struct registry *registry = &own_registry;

static _Alignas(sizeof(struct cyclestat)) struct cyclestat refused[DROP_COUNT];

_Static_assert(sizeof(struct cyclestat) == 2 * CYCLESTAT_OFF_BIT, "so no address has that bit");

/* Threads read these with no lock. */
__attribute__((constructor(102))) static void tell_checkers(void)
{
	checker_ignore_races(registry, sizeof(*registry));
	checker_ignore_races(&settings, sizeof(settings));
	checker_ignore_races(&arena, sizeof(arena));
	checker_ignore_races(&daemon_link, sizeof(daemon_link));
	if (process)
		checker_ignore_races(process, sizeof(*process));
}

/* Room for the shortened forms of a key's strings. */
struct key_text {
	char name[SEGMENT_NAME_SIZE];
	char unit[SEGMENT_UNIT_SIZE];
};

static uint64_t hash_of(const char *text, size_t length)
{
	const uint64_t odd = 0x9e3779b97f4a7c15;
	uint64_t hash = length;
	uint64_t word = 0;

	for (; length >= sizeof(word); length -= sizeof(word), text += sizeof(word)) {
		memcpy(&word, text, sizeof(word));
		hash = (hash ^ word) * odd;
		hash ^= hash >> 32;
	}
	for (word = 0; length; length--)
		word = word << 8 | (unsigned char)text[length - 1];
	hash = (hash ^ word) * odd;
	return (hash ^ hash >> 32) * odd;
}

/* Cuts between characters, and ends with a hash of the whole so that long names stay apart. */
static const char *shortened(const char *text, char *copy, size_t size)
{
	const size_t digits = 8;
	size_t length = strlen(text);

	if (length < size)
		return text;

	uint64_t hash = hash_of(text, length);
	size_t kept = size - digits - 2;

	for (int i = 0; i < 3 && (text[kept] & 0xc0) == 0x80; i++)
		kept--;

	char *end = mempcpy(copy, text, kept);

	*end++ = '~';
	for (size_t i = 0; i < digits; i++, hash <<= 4)
		*end++ = "0123456789abcdef"[hash >> 60];
	*end = '\0';
	return copy;
}

static bool same_key(const struct stat_key *a, const struct stat_key *b)
{
	return a->timebase == b->timebase && !stat_id_compare(a->id, b->id);
}

/* The stat, or NULL and the empty slot where it belongs. */
static struct cyclestat *find(const struct stat_key *key, uint64_t hash, uint32_t **slot)
{
	for (uint32_t place = (uint32_t)(hash >> 32);; place++) {
		*slot = &registry->slots[place % REGISTRY_SLOTS];

		uint32_t found = ACQUIRE(**slot);
		uint16_t index = (uint16_t)found;

		if (!found)
			return NULL;
		if (found >> 16 == hash >> 48 && same_key(key, &registry->details[index]->key))
			return &registry->stats[index];
	}
}

/* The program's allocator may be what is asking. */
static void *allocate(size_t size)
{
	size = (size + sizeof(uint64_t) - 1) & ~(sizeof(uint64_t) - 1);
	if (!registry->block) {
		registry->block_left = sizeof(registry->first_block);
		registry->block = registry->first_block;
	}
	if (size > registry->block_left) {
		void *block = mmap(NULL, BLOCK_SIZE, PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		if (block == MAP_FAILED)
			return NULL;
		checker_ignore_races(block, BLOCK_SIZE);
		/* In this order, a fork by another thread leaves the child a sound pair. */
		STORE(registry->block_left, 0);
		PUBLISH(registry->block, block);
		PUBLISH(registry->block_left, BLOCK_SIZE);
	}
	registry->block_left -= size;
	return registry->block + registry->block_left;
}

static struct stat_details *copy_details(const struct stat_key *key)
{
	struct stat_details *details =
		allocate(sizeof(*details) + strlen(key->id.name) + strlen(key->id.unit) + 2);

	if (details) {
		char *name = (char *)(details + 1);
		char *unit = stpcpy(name, key->id.name) + 1;

		stpcpy(unit, key->id.unit);
		details->key = *key;
		details->key.id.name = name;
		details->key.id.unit = unit;
	}
	return details;
}

static struct cyclestat *insert(const struct stat_key *key, uint64_t hash)
{
	uint32_t *slot;
	struct cyclestat *stat = find(key, hash, &slot);
	uint16_t index = (uint16_t)(registry->count + 1);

	if (stat)
		return stat;
	if (index == SEGMENT_STATS_MAX || !(registry->details[index] = copy_details(key)))
		return NULL;
	stat = &registry->stats[index];
	*stat = (struct cyclestat){ .index = index,
				    .kind = (uint8_t)key->id.kind,
				    .timebase = (uint8_t)key->timebase,
				    .is_linear = key->id.layout.nbins };
	STORE(registry->count, index);
	PUBLISH(*slot, (uint32_t)(hash >> 48 << 16) | index);

	stat_record(stat);
	return stat;
}

/*
 * A refused stat is all zeroes, and its address says why. With CYCLESTAT=off the address has
 * CYCLESTAT_OFF_BIT set, and still points at zeroes.
 */
static struct cyclestat *refuse(enum drop_reason reason)
{
	if (LOAD(settings.off))
		return (struct cyclestat *)((char *)refused + CYCLESTAT_OFF_BIT);
	return &refused[reason];
}

static SELDOM struct cyclestat *add(const struct stat_key *key, uint64_t hash)
{
	struct cyclestat *stat = NULL;
	struct critical_section section;

	if (LOAD(settings.off) || LOAD(registry->count) == SEGMENT_STATS_MAX - 1)
		return refuse(DROP_LIMIT);
	if (!critical_enter(&section))
		return refuse(DROP_REENTERED);
	if (process_lock()) {
		stat = insert(key, hash);
		process_unlock();
	}
	critical_leave(&section);
	return stat ? stat : refuse(DROP_LIMIT);
}

struct cyclestat *registry_get(struct stat_key key)
{
	struct key_text text;
	uint32_t *slot;

	if (!key.id.name || !layout_is_valid(key.id.layout))
		return refuse(DROP_MISUSE);
	key.id.name = shortened(key.id.name, text.name, sizeof(text.name));
	key.id.unit = key.id.unit ? shortened(key.id.unit, text.unit, sizeof(text.unit)) : "";

	uint64_t hash = hash_of(key.id.name, strlen(key.id.name));
	struct cyclestat *stat = find(&key, hash, &slot);

	return stat ? stat : add(&key, hash);
}

enum drop_reason stat_refusal(const struct cyclestat *stat)
{
	if (!stat || CYCLESTAT_IS_OFF(stat))
		return DROP_MISUSE;
	return stat->index ? NOT_DROPPED : (enum drop_reason)(stat - refused);
}

struct stat_details *stat_details(const struct cyclestat *stat)
{
	return registry->details[stat->index];
}

static uint32_t write_record(const struct stat_key *key)
{
	size_t name_length = strlen(key->id.name);
	size_t unit_length = strlen(key->id.unit);
	uint32_t offset = arena_new_record(sizeof(struct segment_stat), key->id.kind,
					   name_length + unit_length);

	if (offset) {
		struct segment_stat *record = arena_at(offset);

		record->nbins = key->id.layout.nbins;
		record->divisor = key->id.layout.divisor;
		record->name_length = (uint8_t)name_length;
		record->unit_length = (uint8_t)unit_length;
		memcpy(mempcpy(record + 1, key->id.name, name_length), key->id.unit, unit_length);
	}
	return offset;
}

/* A child makes records only for the stats that it uses. Of threads that race, one wins. */
SELDOM uint32_t stat_record(const struct cyclestat *stat)
{
	struct stat_details *details = stat_details(stat);
	uint64_t location = ACQUIRE(details->location);
	uint64_t generation = process->generation;

	if (location >> 32 == generation)
		return (uint32_t)location;

	uint32_t offset = write_record(&details->key);

	if (!offset)
		return 0;
	if (!__atomic_compare_exchange_n(&details->location, &location, generation << 32 | offset,
					 false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
		return (uint32_t)location;
	arena_push(&arena_header()->stats, offset);
	return offset;
}
