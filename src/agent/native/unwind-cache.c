#include "unwind-cache.h"

#include <assert.h>

/* 64 KiB, of which a program touches only the pages that it needs. */
enum {
    INDEX_BITS = 12
};

/* 2^64 over the golden ratio. It is odd, so multiplying by it loses nothing. */
#define SCATTER UINT64_C(0x9e3779b97f4a7c15)

/* `check` ties the key to the rule, so halves from two writers read as a miss. No writer can leave an entry
 * locked, whether it is interrupted by a signal or left behind by fork. */
typedef struct Entry {
    uint64_t check;
    uint64_t rule;
} Entry;

static_assert(sizeof(UnwindRule) == sizeof(uint64_t), "a rule is loaded and stored as one word");

static Entry entries[1 << INDEX_BITS];

static Entry *entry_for(uint64_t key)
{
    return &entries[key * SCATTER >> (64 - INDEX_BITS)];
}

static uint64_t check_for(uint64_t key, uint64_t rule)
{
    return ~key ^ (rule ^ rule >> 32) * SCATTER;
}

bool unwind_cache_get(uint64_t key, UnwindRule *ret_rule)
{
    const Entry *entry = entry_for(key);
    uint64_t word = __atomic_load_n(&entry->rule, __ATOMIC_RELAXED);

    if (__atomic_load_n(&entry->check, __ATOMIC_RELAXED) != check_for(key, word))
        return false;
    memcpy(ret_rule, &word, sizeof word);
    return true;
}

void unwind_cache_put(uint64_t key, UnwindRule rule)
{
    Entry *entry = entry_for(key);
    uint64_t word;

    memcpy(&word, &rule, sizeof word);
    __atomic_store_n(&entry->rule, word, __ATOMIC_RELAXED);
    __atomic_store_n(&entry->check, check_for(key, word), __ATOMIC_RELAXED);
}
