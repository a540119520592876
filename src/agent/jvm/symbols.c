#include "agent/jvm/symbols.h"

#include <string.h>

#include "agent/common/attributes.h"

static uint32_t max_name_bytes = TABLE_MAX_NAME_BYTES;

void symbols_limit_names(uint32_t bytes)
{
    max_name_bytes = bytes;
}

/* FNV-1a */
static uint32_t hash_name(uint32_t hash, const Name *name)
{
    for (size_t i = 0; i < name->length; i++)
        hash = (hash ^ (uint8_t)name->text[i]) * 16777619;
    return hash;
}

static bool is_at(const JvmTable *table, uint32_t offset, const Name *name)
{
    return offset < max_name_bytes - name->length &&
           memcmp(table->named.names + offset, name->text, name->length + 1) == 0;
}

static uint32_t add_name(Symbols *symbols, JvmTable *table, const Name *name)
{
    uint32_t offset = JVM_FIRST_NAME + symbols->name_bytes;

    if (name->length == 0)
        return 0;
    memcpy(table->named.names + offset, name->text, name->length + 1);
    symbols->name_bytes += name->length + 1;
    return offset;
}

static uint32_t find_or_add(Symbols *symbols, JvmTable *table, const Name *name, const Name *file,
                            uint32_t hash)
{
    const size_t slots = sizeof(symbols->slots) / sizeof(symbols->slots[0]);
    size_t slot = hash % slots;

    for (; symbols->slots[slot] != 0; slot = (slot + 1) % slots) {
        const TableFunction *method = &table->named.functions[symbols->slots[slot] - 1];

        if (is_at(table, LOAD(method->name), name) && is_at(table, LOAD(method->file), file))
            return symbols->slots[slot] - 1;
    }
    if (symbols->methods == TABLE_MAX_FUNCTIONS ||
        JVM_FIRST_NAME + symbols->name_bytes + name->length + file->length + 2 > max_name_bytes)
        return RECORDER_FULL;

    uint32_t index = symbols->methods++;
    table->named.functions[index].name = add_name(symbols, table, name);
    table->named.functions[index].file = add_name(symbols, table, file);
    symbols->slots[slot] = symbols->methods;
    STORE(table->header.name_bytes, JVM_FIRST_NAME + symbols->name_bytes);
    STORE(table->header.methods, symbols->methods);
    return index;
}

uint32_t symbols_enter(Symbols *symbols, JvmTable *table, const Name *name, const Name *file)
{
    uint32_t hash = hash_name(hash_name(2166136261, name), file);

    pthread_mutex_lock(&symbols->lock);
    uint32_t index = find_or_add(symbols, table, name, file, hash ^ hash >> 16);
    pthread_mutex_unlock(&symbols->lock);
    return index;
}
