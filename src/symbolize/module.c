#include "symbolize/module.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

#include "base/buffer.h"
#include "base/text.h"
#include "symbolize/unpack.h"

#define DEBUG_FOLDER "/usr/lib/debug"

PRINTF_LIKE(3, 4) static void add_file(Module *module, const Tree *tree, const char *format, ...)
{
    ModuleFile *file = &module->files[module->file_count];
    char path[PATH_MAX];
    va_list arguments;

    va_start(arguments, format);
    int length = vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    if (length < (int)sizeof path && module->file_count < MODULE_MAX_FILES &&
        (file->fd = tree_open(tree, path, file->path)) >= 0)
        module->file_count++;
}

/* With the last slash. */
static int folder_length(const char *path)
{
    return (int)(path_last_component(path) - path);
}

static void add_by_build_id(Module *module, const char *id)
{
    if (strlen(id) <= 2)
        return;
    add_file(module, &module->tree, DEBUG_FOLDER "/.build-id/%.2s/%s.debug", id, id + 2);
    add_file(module, &module->host, DEBUG_FOLDER "/.build-id/%.2s/%s.debug", id, id + 2);
}

/* The three places where GDB looks for the file that a debug link names. */
static void add_by_name(Module *module, const char *name, const char *suffix)
{
    int length = folder_length(module->path);

    add_file(module, &module->tree, "%.*s%s%s", length, module->path, name, suffix);
    add_file(module, &module->tree, "%.*s.debug/%s%s", length, module->path, name, suffix);
    add_file(module, &module->tree, DEBUG_FOLDER "%.*s%s%s", length, module->path, name, suffix);
}

static void add_descriptor(Module *module, int fd, const char *path)
{
    ModuleFile *file = &module->files[module->file_count];

    if (fd < 0)
        return;
    file->fd = fd;
    snprintf(file->path, sizeof file->path, "%s", path);
    module->file_count++;
}

void module_open(Module *module, const char *path, size_t handed_over, const char *download)
{
    for (size_t i = 0; i < handed_over; i++)
        add_descriptor(module, STDERR_FILENO + 1 + (int)i, path);
    if (handed_over == 0) {
        add_file(module, &module->tree, "%s", path);
        module->open_error = MIN(module->files[0].fd, 0);
    }
    snprintf(module->path, sizeof module->path, "%s", module->file_count ? module->files[0].path : path);
    if (module->build_id[0]) {
        add_by_build_id(module, module->build_id);
        add_by_name(module, path_last_component(module->path), ".debug");
        add_descriptor(module, download ? open(download, O_RDONLY | O_CLOEXEC) : -1, path);
    }
    add_file(module, &module->tree, "%s.dwp", module->path);
}

static void append_hexadecimal(Buffer *text, const void *bytes, ssize_t length)
{
    for (ssize_t i = 0; i < length; i++)
        buffer_printf(text, "%02x", ((const unsigned char *)bytes)[i]);
}

static Elf *parse_if_build(int fd, const char *build_id)
{
    CLEANUP(buffer_done) Buffer found = { 0 };
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    const void *bytes = NULL;

    if (elf_kind(elf) == ELF_K_ELF) {
        ssize_t length = dwelf_elf_gnu_build_id(elf, &bytes);

        append_hexadecimal(&found, bytes, length);
        if (!found.failed && strcasecmp(buffer_text(&found), build_id) == 0 &&
            !section_find(elf, ".debug_info.dwo")) {
            unpack_zstd_sections(elf);
            return elf;
        }
    }
    elf_end(elf);
    return NULL;
}

/* A stripped file may keep a line table or frame data, which libdw accepts too. */
static Dwarf *parse_dwarf(Elf *elf)
{
    Dwarf *dwarf = elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
    Dwarf_CU *unit;

    if (dwarf && dwarf_get_units(dwarf, NULL, &unit, NULL, NULL, NULL, NULL) == 0)
        return dwarf;
    dwarf_end(dwarf);
    return NULL;
}

/* dwz moves what several debug files have in common, names above all, to one more file. */
static void load_shared_dwarf(Module *module, const char *debug_path)
{
    CLEANUP(buffer_done) Buffer build_id = { 0 };
    const char *name;
    const void *bytes;
    ssize_t length = dwelf_dwarf_gnu_debugaltlink(module->dwarf, &name, &bytes);

    if (length <= 0)
        return;
    append_hexadecimal(&build_id, bytes, length);
    int prefix_length = name[0] == '/' ? 0 : folder_length(debug_path);
    add_file(module, &module->tree, "%.*s%s", prefix_length, debug_path, name);
    add_file(module, &module->host, "%.*s%s", prefix_length, debug_path, name);
    add_by_build_id(module, buffer_text(&build_id));

    for (size_t i = 0; i < module->file_count; i++) {
        Elf *elf = parse_if_build(module->files[i].fd, buffer_text(&build_id));
        Dwarf *shared = elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;

        if (shared) {
            dwarf_setalt(module->dwarf, shared);
            return;
        }
    }
}

bool module_load(Module *module)
{
    const char *debug_path = NULL;
    bool found = false, followed = !module->build_id[0];
    GElf_Word checksum;

    elf_version(EV_CURRENT);
    for (size_t i = 0; i < module->file_count && !module->dwarf; i++) {
        ModuleFile *file = &module->files[i];
        const char *link;

        if (!(file->elf = parse_if_build(file->fd, module->build_id)))
            continue;
        found = true;
        if ((module->dwarf = parse_dwarf(file->elf))) {
            debug_path = file->path;
        } else if (!followed && (link = dwelf_elf_gnu_debuglink(file->elf, &checksum))) {
            add_by_name(module, link, "");
            followed = true;
        }
    }
    if (debug_path)
        load_shared_dwarf(module, debug_path);
    return found;
}
