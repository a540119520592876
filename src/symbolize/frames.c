/* Each unit that holds a wanted address is walked once, for all of them. libdw's own search walks it once per
 * address, and needs .debug_aranges, which Clang does not write. */
#include "symbolize/frames.h"

#include <dwarf.h>
#include <errno.h>
#include <limits.h>

#include "base/buffer.h"

enum {
    MAX_NESTING = 512,
    MAX_FRAMES = 32, /* the daemon keeps no more for one address */
};

/* The function that holds an address, then each call that was inlined there, outermost first. */
typedef struct Chain {
    Dwarf_Die *entries;
    size_t count;
    size_t capacity;
} Chain;

typedef struct Search {
    Queries *queries;
    Chain *chains; /* one for each query */
    bool unit_is_wanted;
} Search;

typedef struct Place {
    const char *file;
    unsigned line;
} Place;

typedef void Visitor(Search *search, Dwarf_Die *entry, size_t query_index);

static void visit_queries_in(Search *search, Dwarf_Die *entry, Visitor *visit)
{
    const Queries *queries = search->queries;
    Dwarf_Addr base, start, end;

    for (ptrdiff_t offset = 0; (offset = dwarf_ranges(entry, offset, &base, &start, &end)) > 0;) {
        if (start <= 1) /* where linkers put the code that they discarded */
            continue;
        for (size_t i = queries_find(queries, start); i < queries->count && queries->items[i].address < end;
             i++)
            if (!queries->items[i].answered)
                visit(search, entry, i);
    }
}

static void want_unit(Search *search, UNUSED Dwarf_Die *unit, UNUSED size_t query_index)
{
    search->unit_is_wanted = true;
}

static void extend_chain(Search *search, Dwarf_Die *entry, size_t query_index)
{
    Chain *chain = &search->chains[query_index];

    if (dwarf_tag(entry) == DW_TAG_subprogram)
        chain->count = 0;
    if (array_reserve(&chain->entries, &chain->capacity, chain->count + 1, sizeof *entry) >= 0)
        chain->entries[chain->count++] = *entry;
}

/* Functions are found in namespaces, in classes and in other functions, so nothing is skipped. */
static void walk_children(Search *search, Dwarf_Die *parent, unsigned depth)
{
    Dwarf_Die entry;

    if (depth > MAX_NESTING || dwarf_child(parent, &entry) != 0)
        return;
    do {
        int tag = dwarf_tag(&entry);

        if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine)
            visit_queries_in(search, &entry, extend_chain);
        walk_children(search, &entry, depth + 1);
    } while (dwarf_siblingof(&entry, &entry) == 0);
}

static const char *text_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;

    return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

static bool number_of(Dwarf_Die *entry, unsigned name, Dwarf_Word *ret)
{
    Dwarf_Attribute attribute;

    return dwarf_formudata(dwarf_attr(entry, name, &attribute), ret) == 0;
}

/* A mangled name carries the namespace and class. For a local function only the symbol table has one. */
static const char *function_name(Dwarf_Die *entry, const char *symbol)
{
    const char *name = text_of(entry, DW_AT_linkage_name);

    if (!name)
        name = text_of(entry, DW_AT_MIPS_linkage_name);
    if (name && (skip_prefix(name, "_Z") || skip_prefix(name, "_R")))
        return name;
    if (symbol && skip_prefix(symbol, "_Z"))
        return symbol;
    name = text_of(entry, DW_AT_name);
    return name ? name : symbol;
}

static Place place_of_address(Dwarf_Die *unit, uint64_t address)
{
    Dwarf_Line *row = dwarf_getsrc_die(unit, address);
    int line;

    if (!row || dwarf_lineno(row, &line) != 0 || line < 0)
        return (Place){ 0 };
    return (Place){ dwarf_linesrc(row, NULL, NULL), (unsigned)line };
}

static Place place_of_call(Dwarf_Die *unit, Dwarf_Die *call)
{
    Dwarf_Files *files;
    Dwarf_Word file, line;

    if (!number_of(call, DW_AT_call_file, &file) || !number_of(call, DW_AT_call_line, &line) ||
        line > INT_MAX || dwarf_getsrcfiles(unit, &files, NULL) != 0)
        return (Place){ 0 };
    return (Place){ dwarf_filesrc(files, file, NULL, NULL), (unsigned)line };
}

static void answer_frame(Query *query, Dwarf_Die *unit, const char *function, Place place)
{
    const char *folder = text_of(unit, DW_AT_comp_dir);
    char path[PATH_MAX] = "";

    /* A relative folder is of no use: the build has hidden where it ran. */
    if (place.file && place.file[0] != '/' && folder && folder[0] == '/')
        snprintf(path, sizeof path, "%s/%s", folder, place.file);
    else if (place.file)
        snprintf(path, sizeof path, "%s", place.file);
    query_answer(query, function, path, place.line);
}

static void answer_query(Search *search, Dwarf_Die *unit, size_t query_index)
{
    Query *query = &search->queries->items[query_index];
    Chain *chain = &search->chains[query_index];
    Place place = place_of_address(unit, query->address);

    /* Assembly has lines, but may have no functions. */
    if (chain->count == 0 && query->symbol)
        answer_frame(query, unit, query->symbol, place);

    for (size_t i = chain->count; i-- > 0;) {
        const char *function = function_name(&chain->entries[i], i == 0 ? query->symbol : NULL);

        if (function && (i == 0 || chain->count - i < MAX_FRAMES))
            answer_frame(query, unit, function, place);
        place = place_of_call(unit, &chain->entries[i]);
    }
    free(chain->entries);
    *chain = (Chain){ 0 };
}

int frames_answer_queries(Dwarf *dwarf, Queries *queries)
{
    CLEANUP(freep) Chain *chains = calloc(queries->count + 1, sizeof *chains);
    Dwarf_Die unit, split;
    uint8_t type;

    if (!chains)
        return -ENOMEM;
    for (Dwarf_CU *at = NULL; dwarf_get_units(dwarf, at, &at, NULL, &type, &unit, NULL) == 0;) {
        Search search = { queries, chains, false };

        visit_queries_in(&search, &unit, want_unit);
        if (!search.unit_is_wanted)
            continue;
        /* The entries of a split unit are in its other half, if that was found. */
        bool is_split = type == DW_UT_skeleton &&
                        dwarf_cu_info(at, NULL, NULL, NULL, &split, NULL, NULL, NULL) == 0 && split.addr;
        walk_children(&search, is_split ? &split : &unit, 0);
        visit_queries_in(&search, &unit, answer_query);
        fflush(stdout); /* what is known is of use even if a limit ends the program */
    }
    return 0;
}
