#include "helper/operations/debug-files.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/file.h"
#include "base/text.h"

#define DEBUG_FOLDER "/usr/lib/debug"

enum {
    MAX_LISTED = 4096
};

typedef struct Finder {
    HelperCall *call;
    const Tree *tree;
    const char *build_id; /* that a file must have, or NULL for a .dwo */
    const char *binary_path;
    unsigned listed;

    /* Of the file that was added last. */
    char path[PATH_MAX];
    ElfSummary summary;
} Finder;

/* With the last slash. */
static int folder_length(const char *path)
{
    return (int)(path_last_component(path) - path);
}

PRINTF_LIKE(2, 3) static bool add(Finder *finder, const char *format, ...)
{
    char path[PATH_MAX], real_path[PATH_MAX];
    ElfSummary summary;
    va_list arguments;

    va_start(arguments, format);
    int length = vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    if (length >= (int)sizeof path || finder->call->fd_count == HELPER_MAX_FDS)
        return false;

    CLEANUP(closep) int fd = tree_open(finder->tree, path, real_path);
    if (fd < 0 || streq(real_path, finder->binary_path) || elf_summarize(fd, &summary) < 0 ||
        !(finder->build_id ? streq(summary.build_id, finder->build_id) : summary.is_dwo))
        return false;
    finder->call->fds[finder->call->fd_count++] = TAKE_FD(fd);
    finder->summary = summary;
    memcpy(finder->path, real_path, sizeof real_path);
    return true;
}

static bool add_by_build_id(Finder *finder)
{
    const char *id = finder->build_id;

    return strlen(id) > 2 && add(finder, DEBUG_FOLDER "/.build-id/%.2s/%s.debug", id, id + 2);
}

/* The three places where GDB looks for the file that a debug link names. */
static bool add_by_name(Finder *finder, const char *name, const char *suffix)
{
    const char *path = finder->binary_path;
    int length = folder_length(path);

    return name[0] && (add(finder, "%.*s%s%s", length, path, name, suffix) ||
                       add(finder, "%.*s.debug/%s%s", length, path, name, suffix) ||
                       add(finder, DEBUG_FOLDER "%.*s%s%s", length, path, name, suffix));
}

static void add_shared(Finder *finder, const ElfSummary *debug)
{
    const char *link = debug->shared_link;

    finder->build_id = debug->shared_build_id;
    if (!add(finder, "%.*s%s", link[0] == '/' ? 0 : folder_length(finder->path), finder->path, link))
        add_by_build_id(finder);
}

static int add_if_dwo(const struct dirent64 *entry, void *context)
{
    Finder *finder = context;
    const char *suffix = strrchr(entry->d_name, '.');

    if (suffix && streq(suffix, ".dwo"))
        add(finder, "%.*s%s", folder_length(finder->binary_path), finder->binary_path, entry->d_name);
    return ++finder->listed == MAX_LISTED;
}

/* Only DWARF names the .dwo files, so those beside the binary are taken for the symbolizer to choose from. */
static void add_split(Finder *finder)
{
    char folder[PATH_MAX];

    finder->build_id = NULL;
    if (add(finder, "%s.dwp", finder->binary_path))
        return;
    snprintf(folder, sizeof folder, "%.*s", folder_length(finder->binary_path), finder->binary_path);
    CLEANUP(closep) int fd = tree_open_folder(finder->tree, folder);
    if (fd >= 0)
        directory_list(fd, add_if_dwo, finder);
}

void debug_files_add(HelperCall *call, const Tree *tree, const char *path, const ElfSummary *binary)
{
    Finder finder = { call, tree, binary->build_id, path, .summary = *binary };

    snprintf(finder.path, sizeof finder.path, "%s", path);
    if (!binary->has_dwarf && binary->build_id[0] && !add_by_build_id(&finder) &&
        !add_by_name(&finder, binary->debug_link, ""))
        add_by_name(&finder, path_last_component(path), ".debug");

    ElfSummary debug = finder.summary;
    if (debug.shared_build_id[0])
        add_shared(&finder, &debug);
    if (debug.may_be_split)
        add_split(&finder);
}
