#include "symbolize/queries.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

/* Debian gives libiberty's headers a folder, and Fedora does not. */
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

#include "base/buffer.h"
#include "base/text.h"

enum {
    MAX_QUERIES = 1 << 20,
    FIELD_MAX_BYTES = 2048, /* a longer name or path is cut */
};

static int compare_queries(const void *a, const void *b)
{
    uint64_t first = ((const Query *)a)->address, second = ((const Query *)b)->address;

    return (first > second) - (first < second);
}

static void sort_without_repeats(Queries *queries)
{
    size_t count = 1;

    if (queries->count == 0)
        return;
    qsort(queries->items, queries->count, sizeof(Query), compare_queries);
    for (size_t i = 1; i < queries->count; i++)
        if (queries->items[i].address != queries->items[count - 1].address)
            queries->items[count++] = queries->items[i];
    queries->count = count;
}

int queries_read(Queries *queries, FILE *input, Error *error)
{
    char line[32], *end;

    while (fgets(line, sizeof line, input)) {
        errno = 0;
        uint64_t address = strtoull(line, &end, 16);

        if (errno || !isxdigit((unsigned char)line[0]) || (*end != '\n' && (*end || !feof(input))))
            return error_set(error, -EINVAL, "line %zu is not a hexadecimal address", queries->count + 1);
        if (queries->count == MAX_QUERIES)
            return error_set(error, -E2BIG, "there are more than %d addresses", MAX_QUERIES);
        if (array_reserve(&queries->items, &queries->capacity, queries->count + 1, sizeof(Query)) < 0)
            return error_set(error, -ENOMEM, "out of memory");
        queries->items[queries->count++] = (Query){ .address = address };
    }
    sort_without_repeats(queries);
    return 0;
}

size_t queries_find(const Queries *queries, uint64_t address)
{
    size_t low = 0, high = queries->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (queries->items[middle].address < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void query_answer(Query *query, const char *function, const char *file, unsigned line)
{
    /* C++ without its parameters and Rust without its hash: the file and line tell overloads apart. */
    CLEANUP(freep) char *demangled = cplus_demangle(function, DMGL_AUTO);
    char function_text[FIELD_MAX_BYTES], file_text[FIELD_MAX_BYTES];

    text_make_printable(function_text, sizeof function_text, demangled ? demangled : function);
    text_make_printable(file_text, sizeof file_text, file);
    printf("%" PRIx64 "\t%s\t%s\t%u\n", query->address, function_text, file_text, line);
    query->answered = true;
}
