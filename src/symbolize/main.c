/* memmond-symbolize: names addresses in one ELF file for the daemon. The protocol is in ingest/symbolizer.h.
 */
#include <errno.h>
#include <fcntl.h>

#include "base/log.h"
#include "base/units.h"
#include "symbolize/frames.h"
#include "symbolize/module.h"
#include "symbolize/sandbox.h"
#include "symbolize/symtab.h"

enum {
    EXIT_USAGE = 2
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

static int symbolize(Module *module, Queries *queries, Error *error)
{
    int r = sandbox_enter(error);

    if (r < 0 || (r = queries_read(queries, stdin, error)) < 0)
        return r;
    if (!module_load(module))
        return error_set(error, -ENOENT, "%s: found no readable ELF file with build ID \"%s\"", module->path,
                         module->build_id);
    if ((r = sandbox_seal(error)) < 0)
        return r;

    for (size_t i = 0; i < module->file_count; i++)
        if (module->files[i].elf)
            symtab_name_queries(module->files[i].elf, queries);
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
    uint64_t uid;
    Error error;

    log_open("memmond-symbolize");
    if (argc != 5 || argv[3][strspn(argv[3], "0123456789abcdef")] ||
        parse_unsigned(argv[4], UINT32_MAX, &uid) < 0) {
        log_error("usage: memmond-symbolize ROOT PATH BUILD-ID UID <ADDRESSES");
        return EXIT_USAGE;
    }
    module.build_id = argv[3];
    choose_trees(&module, argv[1], (uid_t)uid);
    module_open(&module, argv[2]);

    int r = symbolize(&module, &queries, &error);
    if (r < 0)
        log_error("%s", error.message);
    /* Exit handlers, such as LeakSanitizer's, need system calls that are now forbidden. */
    _exit(r < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}
