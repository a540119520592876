/* libdw cannot be given a .dwo file: it calls open() on the paths that the DWARF names, and checks neither
 * the owner nor the type of what it finds. So this program supplies open(), and answers with the file that it
 * has chosen. */
#undef _FORTIFY_SOURCE   /* which defines open() inline */
#undef _FILE_OFFSET_BITS /* which renames it */
#include "symbolize/split.h"

#include <dwarf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/text.h"
#include "symbolize/package.h"
#include "symbolize/unpack.h"

static bool is_joining;
static int chosen_fd = -1;

/* Nothing in this program creates a file, so there is no mode. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the header's are reserved */
__attribute__((visibility("default"))) int open(const char *path, int flags, ...)
{
    const char *suffix = strrchr(path, '.');

    if (!is_joining)
        return openat(AT_FDCWD, path, flags | O_LARGEFILE, 0);
    errno = ENOENT;
    return suffix && streq(suffix, ".dwp") ? -1 : TAKE_FD(chosen_fd);
}
__attribute__((visibility("default"), alias("open"))) int open64(const char *path, int flags, ...);
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static bool holds_unit(int fd, uint64_t unit_id)
{
    Dwarf *dwarf = dwarf_begin(fd, DWARF_C_READ);
    bool found = false;
    uint64_t id;

    for (Dwarf_CU *at = NULL;
         dwarf && !found && dwarf_get_units(dwarf, at, &at, NULL, NULL, NULL, NULL) == 0;)
        found = dwarf_cu_info(at, NULL, NULL, NULL, NULL, &id, NULL, NULL) == 0 && id == unit_id;
    dwarf_end(dwarf);
    return found;
}

/* From those that the daemon handed over, or a package. */
static int take_from_open_files(Module *module, uint64_t unit_id)
{
    for (ModuleFile *file = module->files; file < module->files + module->file_count; file++) {
        if (file->elf || file->fd < 0)
            continue;
        if (!file->split && (file->split = elf_begin(file->fd, ELF_C_READ_MMAP, NULL)))
            unpack_zstd_sections(file->split);

        int fd = section_find(file->split, ".debug_cu_index") ? package_extract(file->split, unit_id)
                 : section_find(file->split, ".debug_info.dwo") && holds_unit(file->fd, unit_id)
                     ? TAKE_FD(file->fd)
                     : -1;
        if (fd >= 0)
            return fd;
    }
    return -1;
}

static int open_if_unit(const Module *module, const char *folder, int length, const char *name,
                        uint64_t unit_id)
{
    char path[PATH_MAX], real_path[PATH_MAX];

    if (snprintf(path, sizeof path, "%.*s/%s", name[0] == '/' ? 0 : length, folder, name) >= (int)sizeof path)
        return -1;
    CLEANUP(closep) int fd = tree_open(&module->tree, path, real_path);
    return fd >= 0 && holds_unit(fd, unit_id) ? TAKE_FD(fd) : -1;
}

static const char *text_of(Dwarf_Die *unit, unsigned name)
{
    Dwarf_Attribute attribute;

    return dwarf_formstring(dwarf_attr(unit, name, &attribute));
}

/* Where it was built, or beside the binary. */
static int find_file(Module *module, Dwarf_Die *unit, uint64_t unit_id)
{
    const char *name = text_of(unit, DW_AT_dwo_name) ?: text_of(unit, DW_AT_GNU_dwo_name) ?: "";
    const char *folder = text_of(unit, DW_AT_comp_dir) ?: "";
    int length = (int)(path_last_component(module->path) - module->path);
    int fd = take_from_open_files(module, unit_id);

    if (fd < 0)
        fd = open_if_unit(module, folder, (int)strnlen(folder, PATH_MAX), name, unit_id);
    if (fd < 0)
        fd = open_if_unit(module, module->path, length, name, unit_id);
    return fd >= 0 ? fd : open_if_unit(module, module->path, length, path_last_component(name), unit_id);
}

static bool is_wanted(Dwarf_Die *unit, const Queries *queries)
{
    Dwarf_Addr base, start, end;

    for (ptrdiff_t offset = 0; (offset = dwarf_ranges(unit, offset, &base, &start, &end)) > 0;) {
        size_t index = queries_find(queries, start);

        if (index < queries->count && queries->items[index].address < end)
            return true;
    }
    return false;
}

bool split_units_load(Module *module, const Queries *queries)
{
    bool complete = true;
    Dwarf_Die unit, split;
    uint8_t type;
    uint64_t id;

    for (Dwarf_CU *at = NULL; dwarf_get_units(module->dwarf, at, &at, NULL, &type, &unit, NULL) == 0;) {
        if (type != DW_UT_skeleton || !is_wanted(&unit, queries) ||
            dwarf_cu_info(at, NULL, NULL, NULL, NULL, &id, NULL, NULL) != 0)
            continue;
        chosen_fd = find_file(module, &unit, id);
        is_joining = true;
        complete &= dwarf_cu_info(at, NULL, NULL, NULL, &split, NULL, NULL, NULL) == 0 && split.addr;
        is_joining = false;
        closep(&chosen_fd);
    }
    return complete;
}
