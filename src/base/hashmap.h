/* A map from numbers, or from strings, to non-NULL pointers; one map has one kind of key. It owns neither
 * keys nor values. Start from `{ 0 }`. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct HashmapSlot {
    uint64_t hash; /* unique for a numeric key */
    void *value;   /* NULL in a free slot */
} HashmapSlot;

typedef struct Hashmap {
    HashmapSlot *slots;
    const char **names; /* beside the slots; NULL for numeric keys, whose maps are the large ones */
    size_t capacity;
    size_t count;
} Hashmap;

void hashmap_done(Hashmap *map);

/* Putting replaces any value under that key, and returns 0 or -ENOMEM. */
int hashmap_put(Hashmap *map, uint64_t key, void *value);
void *hashmap_get(const Hashmap *map, uint64_t key);
void hashmap_remove(Hashmap *map, uint64_t key);

int hashmap_put_name(Hashmap *map, const char *name, void *value);
void *hashmap_get_name(const Hashmap *map, const char *name);
void hashmap_remove_name(Hashmap *map, const char *name);

/* Seeded at random for each run, because process names are chosen by other people. */
uint64_t hash_bytes(const void *data, size_t length);

/* The map must not change inside the loop. */
#define HASHMAP_FOREACH(variable, map) \
    for (size_t slot_ = 0; slot_ < (map)->capacity; slot_++) \
        if (((variable) = (map)->slots[slot_].value))

/* The same in every run, so it is for names that are published, never for a table's slots. */
uint64_t hash_stable(const char *text, uint64_t hash);
