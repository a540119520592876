#include "ingest/symbols.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "ingest/symbolizer.h"

/* So that debug files that are installed later come into use. */
#define MAX_AGE_SECONDS (15 * MINUTE_SECONDS)

enum {
    /* The cache is emptied past the first figure, and takes no more past the second. */
    LARGE_CACHE_BYTES = 16 << 20,
    MAX_CACHE_BYTES = 64 << 20,
    ENTRY_BYTES = 64, /* a slot in a map, and a block's overhead */
    MAX_LOOK_UPS = 1024,
    MAX_INLINED = 32,
};

typedef struct KnownModule {
    Hashmap symbol_by_offset;
    MissingNames missing;
    unsigned waiting; /* look-ups */
    pid_t pid;        /* whose files were tried last */
    char key[];
} KnownModule;

typedef struct LookUp {
    struct LookUp *next;
    KnownModule *known;
    Module module;
    Binary *held;
    Buffer addresses;
} LookUp;

struct Symbols {
    sd_event *event;
    const char *procfs_path;
    Hashmap module_by_key;
    size_t bytes;
    double fresh_time; /* when it was last empty */

    Symbolizer symbolizer;
    bool is_running;
    LookUp *first; /* the one that is running */
    LookUp *last;
    uint64_t requested;
    uint64_t finished;
    bool failure_logged;
    bool has_gaps;
    void (*progress)(void *context);
    void *context;
};

/* Stands for an address that has been asked about, and has no name or none yet. */
static Symbol nameless;

/* Stands for one whose file was not to be had, and that is worth asking about again. */
static Symbol unasked;

static Symbol *find_symbol(const KnownModule *known, uint64_t offset)
{
    Symbol *symbol = hashmap_get(&known->symbol_by_offset, offset);

    return symbol == &unasked ? NULL : symbol;
}

static KnownModule *find_module(const Symbols *symbols, const Module *module)
{
    return hashmap_get_name(&symbols->module_by_key, module->key);
}

static KnownModule *add_module(Symbols *symbols, const Module *module)
{
    size_t size = strlen(module->key) + 1;
    CLEANUP(freep) KnownModule *known = calloc(1, sizeof *known + size);

    if (!known ||
        hashmap_put_name(&symbols->module_by_key, memcpy(known->key, module->key, size), known) < 0) {
        symbols->has_gaps = true;
        return NULL;
    }
    symbols->bytes += size + ENTRY_BYTES;
    return TAKE_POINTER(known);
}

static void forget(Symbols *symbols)
{
    KnownModule *known;
    Symbol *symbol;

    HASHMAP_FOREACH (known, &symbols->module_by_key) {
        Hashmap *map = &known->symbol_by_offset;

        for (size_t i = 0; i < map->capacity; i++)
            if ((symbol = map->slots[i].value) != &nameless && symbol != &unasked)
                symbol_unref(symbol);
        hashmap_done(map);
        free(known);
    }
    hashmap_done(&symbols->module_by_key);
    symbols->bytes = 0;
    symbols->has_gaps = false;
}

static size_t symbol_bytes(const SourceLine *lines, size_t count)
{
    size_t size = sizeof(Symbol) + count * sizeof *lines;

    for (size_t i = 0; i < count; i++)
        size += strlen(lines[i].function) + strlen(lines[i].file) + 2;
    return size;
}

static void remember(Symbols *symbols, KnownModule *known, uint64_t offset, const SourceLine *lines,
                     size_t count)
{
    size_t size = symbol_bytes(lines, count);

    if (count == 0 || symbols->bytes + size > MAX_CACHE_BYTES ||
        hashmap_get(&known->symbol_by_offset, offset) != &nameless)
        return;

    CLEANUP(freep) Symbol *symbol = malloc(size);
    if (!symbol || hashmap_put(&known->symbol_by_offset, offset, symbol) < 0) {
        symbols->has_gaps = true;
        return;
    }
    symbol->references = 1;
    symbol->count = (uint32_t)count;
    char *strings = (char *)&symbol->lines[count];
    for (size_t i = 0; i < count; i++) {
        char *file = stpcpy(strings, lines[i].function) + 1;

        symbol->lines[i] = (SourceLine){ strings, file, lines[i].line };
        strings = stpcpy(file, lines[i].file) + 1;
    }
    symbols->bytes += size;
    symbol = NULL;
}

/* The symbolizer has read hostile files, so its output is no more trusted than they are. */
static void parse_output(Symbols *symbols, KnownModule *known, char *text)
{
    SourceLine lines[MAX_INLINED];
    uint64_t current = 0, number;
    size_t count = 0;

    for (char *line; (line = strsep(&text, "\n")) && text;) {
        const char *address = strsep(&line, "\t"), *function = strsep(&line, "\t"),
                   *file = strsep(&line, "\t");
        uint64_t offset = strtoull(address, NULL, 16);

        if (!line || parse_unsigned(line, INT_MAX, &number) < 0 ||
            strlen(function) + strlen(file) > 2 * PATH_MAX)
            continue;
        if (offset != current) {
            remember(symbols, known, current, lines, count);
            current = offset;
            count = 0;
        }
        if (count < MAX_INLINED)
            lines[count++] = (SourceLine){ function, file, (unsigned)number };
    }
    remember(symbols, known, current, lines, count);
}

static void drop_first(Symbols *symbols)
{
    LookUp *look_up = symbols->first;

    symbols->first = look_up->next;
    symbols->finished++;
    look_up->known->waiting--;
    binary_unref(look_up->held);
    buffer_done(&look_up->addresses);
    free(look_up);
}

static void note_failure(Symbols *symbols, int error)
{
    symbols->has_gaps |= error_is_shortage(error);
    if (!symbols->failure_logged)
        log_warning("cannot run memmond-symbolize, so frames have no names: %s", strerror(-error));
    symbols->failure_logged = true;
    symbols->first->known->missing = MISSING_FAILED;
}

static void start_next(Symbols *symbols)
{
    while (symbols->first && !symbols->is_running) {
        LookUp *look_up = symbols->first;

        symbols->symbolizer.held = look_up->held;
        int r = symbolizer_start(&symbols->symbolizer, symbols->event, symbols->procfs_path, &look_up->module,
                                 &look_up->addresses);
        symbols->is_running = r == 0;
        if (r == 0)
            return;
        note_failure(symbols, r);
        drop_first(symbols);
    }
}

static void on_done(Buffer *output, void *context)
{
    Symbols *symbols = context;

    symbols->is_running = false;
    if (symbols->symbolizer.error < 0)
        note_failure(symbols, symbols->symbolizer.error);
    else if (symbols->symbolizer.missing != MISSING_NOTHING)
        symbols->first->known->missing = symbols->symbolizer.missing;
    symbols->has_gaps |= output->failed || symbols->first->addresses.failed;
    parse_output(symbols, symbols->first->known, output->data);
    drop_first(symbols);
    start_next(symbols);
    if (symbols->progress)
        symbols->progress(symbols->context);
}

Symbols *symbols_new(sd_event *event, const char *procfs_path)
{
    Symbols *symbols = malloc(sizeof *symbols);

    if (symbols)
        *symbols = (Symbols){ event, procfs_path, .symbolizer = { .done = on_done, .context = symbols } };
    return symbols;
}

void symbols_free(Symbols *symbols)
{
    if (!symbols)
        return;
    symbolizer_stop(&symbols->symbolizer);
    while (symbols->first)
        drop_first(symbols);
    forget(symbols);
    free(symbols->symbolizer.download_folder);
    free(symbols);
}

int symbols_use(Symbols *symbols, Holders *holders, const char *state_path)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    char *folder = NULL;

    if (servers && servers[0] && state_path && state_path[0] &&
        asprintf(&folder, "%s/debuginfod", state_path) < 0)
        return -ENOMEM;
    symbols->symbolizer.holders = holders;
    symbols->symbolizer.download_folder = folder;
    return 0;
}

void symbols_on_progress(Symbols *symbols, void (*progress)(void *context), void *context)
{
    symbols->progress = progress;
    symbols->context = context;
}

/* The path lives on in the cache, which is not emptied while a look-up waits. */
static LookUp *enqueue(Symbols *symbols, KnownModule *known, const Module *module)
{
    if (symbols->requested - symbols->finished >= MAX_LOOK_UPS)
        return NULL;
    LookUp *look_up = malloc(sizeof *look_up);
    symbols->has_gaps |= !look_up;
    if (!look_up)
        return NULL;
    *look_up = (LookUp){ .known = known, .module = *module };
    look_up->module.key = known->key;
    look_up->module.path = strchr(look_up->module.key, ':') + 1;
    *(symbols->first ? &symbols->last->next : &symbols->first) = look_up;
    symbols->last = look_up;
    symbols->requested++;
    if (symbols->symbolizer.holders)
        look_up->held = holders_find(symbols->symbolizer.holders, module);
    known->pid = module->pid;
    known->waiting++;
    return look_up;
}

typedef struct ModuleRequest {
    KnownModule *known;
    LookUp *look_up;
} ModuleRequest;

static void reopen_nameless(KnownModule *known)
{
    Hashmap *map = &known->symbol_by_offset;

    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].value == &nameless)
            map->slots[i].value = &unasked;
    known->missing = MISSING_NOTHING;
}

/* A file that could not be had from one process may come from the next. */
static bool begin_request(Symbols *symbols, const Module *module, ModuleRequest *request)
{
    KnownModule *known = request->known = find_module(symbols, module) ?: add_module(symbols, module);

    if (known && known->waiting == 0 &&
        (known->missing == MISSING_NO_ANSWER ||
         (known->missing >= MISSING_GONE && known->pid != module->pid)))
        reopen_nameless(known);
    return known;
}

uint64_t symbols_request(Symbols *symbols, const Profile *profile)
{
    CLEANUP(freep) ModuleRequest *requests = calloc(profile->modules.count + 1, sizeof *requests);
    bool waits = false;

    symbols->has_gaps |= !requests;
    for (size_t i = 0; requests && i < profile->locations.count && symbols->bytes < MAX_CACHE_BYTES; i++) {
        const Location *location = &profile->locations.items[i];
        const Module *module = &profile->modules.items[location->module];
        ModuleRequest *request = &requests[location->module];

        if (!location->used || module->path[0] != '/' ||
            (!request->known && !begin_request(symbols, module, request)))
            continue;
        Hashmap *map = &request->known->symbol_by_offset;
        const Symbol *symbol = find_symbol(request->known, location->offset);

        /* One that is nameless may be on its way, for an earlier request. */
        waits |= !symbol || symbol == &nameless;
        if (symbol || (!request->look_up && !(request->look_up = enqueue(symbols, request->known, module))))
            continue;
        symbols->has_gaps |= hashmap_put(map, location->offset, &nameless) < 0;
        symbols->bytes += ENTRY_BYTES;
        buffer_printf(&request->look_up->addresses, "%" PRIx64 "\n", (uint64_t)location->offset);
    }
    start_next(symbols);
    return waits ? symbols->requested : 0;
}

bool symbols_are_ready(const Symbols *symbols, uint64_t ticket)
{
    return symbols->finished >= ticket;
}

bool symbols_have_gaps(const Symbols *symbols)
{
    return symbols->has_gaps;
}

/* It is at the root of most stacks, and comes from the C library without lines. */
static bool is_entry_point(const Symbol *symbol)
{
    return streq(symbol->lines[0].function, "_start");
}

static MissingNames missing_at(const KnownModule *known, const Symbol *symbol)
{
    bool is_named = symbol != &nameless;

    if (is_named && symbol->lines[0].file[0])
        return known->missing == MISSING_DWO ? MISSING_DWO : MISSING_NOTHING;
    if (is_named ? is_entry_point(symbol) : known->waiting > 0)
        return MISSING_NOTHING;
    return known->missing != MISSING_NOTHING ? known->missing : MISSING_DEBUG_INFO;
}

void symbols_attach(const Symbols *symbols, Profile *profile)
{
    const KnownModule *known = NULL;
    uint32_t known_index = UINT32_MAX;

    for (size_t i = 0; i < profile->locations.count; i++) {
        Location *location = &profile->locations.items[i];

        if (!location->used || location->symbol)
            continue;
        if (location->module != known_index)
            known = find_module(symbols, &profile->modules.items[known_index = location->module]);
        Symbol *symbol = known ? find_symbol(known, location->offset) : NULL;
        MissingNames missing = symbol ? missing_at(known, symbol) : MISSING_NOTHING;
        if (missing != MISSING_NOTHING)
            profile->modules.items[location->module].missing = (uint8_t)missing;
        if (!symbol || symbol == &nameless)
            continue;
        symbol->references++;
        location->symbol = symbol;
        profile->text_bytes += symbol_bytes(symbol->lines, symbol->count);
    }
}

void symbols_expire(Symbols *symbols, double time)
{
    if (!symbols->first && (symbols->has_gaps || symbols->bytes > LARGE_CACHE_BYTES ||
                            time - symbols->fresh_time > MAX_AGE_SECONDS))
        forget(symbols);
    if (symbols->bytes == 0)
        symbols->fresh_time = time;
}
