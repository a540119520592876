/* memmond-symbolize: names addresses in one ELF file for the daemon. The protocol is in ingest/symbolizer.h.
 */
#include <errno.h>
#include <fcntl.h>

#include "base/log.h"
#include "base/units.h"
#include "symbolize/frames.h"
#include "symbolize/module.h"
#include "symbolize/sandbox.h"
#include "symbolize/split.h"
#include "symbolize/symtab.h"
#include "symbolize/unpack.h"

enum {
    EXIT_USAGE = 2,
    MAX_HANDED_OVER = 16,
};

static void choose_trees(Module *module, const char *root_path, uid_t uid)
{
    Owner owner = owner_of_process(root_path);

    /* By now the PID may belong to a setuid program, or to another process altogether. */
    if (owner.uid != uid)
        owner = (Owner){ .uid = uid };
    module->host = (Tree){ open("/", O_PATH | O_DIRECTORY | O_CLOEXEC), OWNER_STRANGER };
    module->tree = (Tree){ open(root_path, O_PATH | O_DIRECTORY | O_CLOEXEC), owner };
    if (module->tree.root_fd >= 0)
        return;

    /* This may be the root of a container, who has no claim to the host's private files. */
    module->tree = (Tree){ module->host.root_fd, owner.uid == 0 ? OWNER_STRANGER : owner };
}

/* The words are those of model/missing-names.c. */
static void report(const char *reason)
{
    printf("!%s\n", reason);
    fflush(stdout);
}

static bool has_section(const Module *module, const char *name)
{
    for (size_t i = 0; i < module->file_count; i++)
        if (section_find(module->files[i].elf, name))
            return true;
    return false;
}

static const char *why_no_file(const Module *module)
{
    return module->open_error == -EACCES ? "not-allowed" : module->open_error == 0 ? "replaced" : "gone";
}

static const char *why_no_dwarf(const Module *module)
{
    if (has_section(module, ".debug_info"))
        return "too-large";
    return has_section(module, ".symtab") || has_section(module, ".gnu_debugdata") ? "no-debug-info"
                                                                                   : "stripped";
}

static void name_from_symbols(Elf *elf, Queries *queries)
{
    Elf *embedded = unpack_debugdata(elf);

    symtab_name_queries(elf, queries);
    if (embedded)
        symtab_name_queries(embedded, queries);
}

static int symbolize(Module *module, Queries *queries, Error *error)
{
    int r = sandbox_enter(error);

    if (r < 0 || (r = queries_read(queries, stdin, error)) < 0)
        return r;
    if (!module_load(module)) {
        report(why_no_file(module));
        return error_set(error, -ENOENT, "%s: found no readable ELF file with build ID \"%s\"", module->path,
                         module->build_id);
    }
    if (!module->dwarf)
        report(why_no_dwarf(module));
    else if (!split_units_load(module, queries))
        report("no-dwo");
    if ((r = sandbox_seal(error)) < 0)
        return r;

    for (size_t i = 0; i < module->file_count; i++)
        if (module->files[i].elf)
            name_from_symbols(module->files[i].elf, queries);
    if (module->dwarf && frames_answer_queries(module->dwarf, queries) < 0)
        return error_set(error, -ENOMEM, "out of memory");
    for (size_t i = 0; i < queries->count; i++)
        if (!queries->items[i].answered && queries->items[i].symbol)
            query_answer(&queries->items[i], queries->items[i].symbol, "", 0);
    return fflush(stdout) == 0 ? 0 : error_set(error, -errno, "cannot write: %m");
}

int main(int argc, char **argv)
{
    static Module module;
    Queries queries = { 0 };
    uint64_t uid, handed_over = 0;
    Error error;

    log_open("memmond-symbolize");
    if (argc < 5 || argc > 7 || argv[3][strspn(argv[3], "0123456789abcdef")] ||
        parse_unsigned(argv[4], UINT32_MAX, &uid) < 0 ||
        (argc > 5 && parse_unsigned(argv[5], MAX_HANDED_OVER, &handed_over) < 0)) {
        log_error("usage: memmond-symbolize ROOT PATH BUILD-ID UID [FILES [DOWNLOAD]] <ADDRESSES");
        return EXIT_USAGE;
    }
    module.build_id = argv[3];
    choose_trees(&module, argv[1], (uid_t)uid);
    module_open(&module, argv[2], (size_t)handed_over, argc > 6 ? argv[6] : NULL);

    int r = symbolize(&module, &queries, &error);
    if (r < 0)
        log_error("%s", error.message);
    /* Exit handlers, such as LeakSanitizer's, need system calls that are now forbidden. */
    _exit(r < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}
