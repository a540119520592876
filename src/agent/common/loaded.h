/* Reads and changes the dynamic symbols and relocated words of an object that is loaded in this process. The
 * caller keeps it from being unloaded. Nothing here allocates or locks. */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct Loaded {
    uintptr_t bias;
    const ElfW(Phdr) * headers;
    size_t header_count;
    const ElfW(Dyn) * dynamic; /* NULL if it has none */
    ElfW(Sym) * symbols;
    const char *names;
} Loaded;

Loaded loaded_open(uintptr_t bias, const ElfW(Phdr) * headers, size_t header_count);

/* The object that holds an address. It takes the loader's lock. */
bool loaded_holding(uintptr_t address, Loaded *ret);

size_t loaded_count_symbols(const Loaded *object);

/* A function that the object defines, or NULL. */
const ElfW(Sym) * loaded_find_symbol(const Loaded *object, const char *name);

/* The address of a function that the object defines, or 0. */
uintptr_t loaded_find_function(const Loaded *object, const char *name);

/* Makes read-only words writable for as long as it is needed. Start from `{ object }`. */
typedef struct LoadedWriter {
    const Loaded *object;
    uintptr_t start; /* of the pages that are open */
    uintptr_t end;
    int protection; /* that they had */
    bool failed;
} LoadedWriter;

void loaded_write(LoadedWriter *writer, uintptr_t *word, uintptr_t value);

/* Returns false if any word could not be written. */
bool loaded_end_writing(LoadedWriter *writer);

/* Visits each word that the loader sets to the address of a symbol. Returns what to write there, or 0. */
typedef uintptr_t SlotVisitor(const char *symbol, uintptr_t value, const void *context);

/* Returns false if any word could not be written. */
bool loaded_rewrite_slots(const Loaded *object, SlotVisitor *visit, const void *context);
