#include "base/hashmap.h"

#include <errno.h>
#include <stdbool.h>
#include <sys/random.h>

#include "base/macros.h"

static uint64_t seed;

/* Early in boot there may be no entropy yet; a fixed seed is better than a late start. */
__attribute__((constructor)) static void choose_seed(void)
{
    if (getrandom(&seed, sizeof seed, GRND_NONBLOCK) != sizeof seed)
        seed = (uintptr_t)&seed;
}

/* Each step can be undone, so distinct numbers never share a hash. */
static uint64_t mix(uint64_t value)
{
    value = (value ^ value >> 32) * 0x9e3779b97f4a7c15;
    value = (value ^ value >> 29) * 0x9e3779b97f4a7c15;
    return value ^ value >> 32;
}

uint64_t hash_bytes(const void *data, size_t length)
{
    uint64_t hash = seed + length;

    for (size_t offset = 0; offset < length; offset += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, (const char *)data + offset, MIN(sizeof word, length - offset));
        hash = mix(hash ^ word);
    }
    return hash;
}

typedef struct MapKey {
    uint64_t hash;
    const char *name; /* NULL for a number */
} MapKey;

static MapKey number_key(uint64_t key)
{
    return (MapKey){ .hash = mix(key ^ seed) };
}

static MapKey name_key(const char *name)
{
    return (MapKey){ .hash = hash_bytes(name, strlen(name)), .name = name };
}

static MapKey key_at(const Hashmap *map, size_t i)
{
    return (MapKey){ map->slots[i].hash, map->names ? map->names[i] : NULL };
}

static void set_slot(Hashmap *map, size_t i, MapKey key, void *value)
{
    map->slots[i] = (HashmapSlot){ key.hash, value };
    if (map->names)
        map->names[i] = key.name;
}

/* Returns the slot that holds the key, or the free one where it belongs. */
static size_t probe(const Hashmap *map, MapKey key)
{
    for (size_t mask = map->capacity - 1, i = key.hash & mask;; i = (i + 1) & mask)
        if (!map->slots[i].value ||
            (map->slots[i].hash == key.hash && (!key.name || (map->names && streq(map->names[i], key.name)))))
            return i;
}

static int grow(Hashmap *map, bool named)
{
    Hashmap larger = { .capacity = MAX(map->capacity * 2, 16), .count = map->count };

    larger.slots = calloc(larger.capacity, sizeof *larger.slots);
    larger.names = named ? calloc(larger.capacity, sizeof *larger.names) : NULL;
    if (!larger.slots || (named && !larger.names)) {
        hashmap_done(&larger);
        return -ENOMEM;
    }
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].value)
            set_slot(&larger, probe(&larger, key_at(map, i)), key_at(map, i), map->slots[i].value);
    hashmap_done(map);
    *map = larger;
    return 0;
}

static int put(Hashmap *map, MapKey key, void *value)
{
    if (map->count >= map->capacity / 4 * 3 && grow(map, key.name != NULL) < 0)
        return -ENOMEM;
    size_t i = probe(map, key);
    map->count += !map->slots[i].value;
    set_slot(map, i, key, value);
    return 0;
}

static void *get(const Hashmap *map, MapKey key)
{
    return map->capacity > 0 ? map->slots[probe(map, key)].value : NULL;
}

/* Later entries move back into the hole, so that churn leaves no tombstones. */
static void erase(Hashmap *map, MapKey key)
{
    if (!get(map, key))
        return;
    size_t mask = map->capacity - 1, hole = probe(map, key);
    for (size_t i = (hole + 1) & mask; map->slots[i].value; i = (i + 1) & mask) {
        bool probed_past_hole = ((i - map->slots[i].hash) & mask) >= ((i - hole) & mask);
        if (probed_past_hole) {
            set_slot(map, hole, key_at(map, i), map->slots[i].value);
            hole = i;
        }
    }
    map->slots[hole] = (HashmapSlot){ 0 };
    map->count--;
}

void hashmap_done(Hashmap *map)
{
    free(map->slots);
    free(map->names);
    *map = (Hashmap){ 0 };
}

int hashmap_put(Hashmap *map, uint64_t key, void *value)
{
    return put(map, number_key(key), value);
}

void *hashmap_get(const Hashmap *map, uint64_t key)
{
    return get(map, number_key(key));
}

void hashmap_remove(Hashmap *map, uint64_t key)
{
    erase(map, number_key(key));
}

int hashmap_put_name(Hashmap *map, const char *name, void *value)
{
    return put(map, name_key(name), value);
}

void *hashmap_get_name(const Hashmap *map, const char *name)
{
    return get(map, name_key(name));
}

void hashmap_remove_name(Hashmap *map, const char *name)
{
    erase(map, name_key(name));
}

uint64_t hash_stable(const char *text, uint64_t hash)
{
    for (; *text; text++)
        hash = (hash + (unsigned char)*text) * 0x9e3779b97f4a7c15;
    return hash;
}
