/* The native agent is loaded and called by one of the target's own threads. */
#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "base/paths.h"
#include "base/text.h"
#include "cli/attach/method.h"

enum {
    MAX_LIBRARY_BYTES = 16 << 20
};

int agent_library_read(const char *name, char ret_path[static PATH_MAX], Buffer *contents, Error *error)
{
    int r = product_find(name, LIBDIR, ret_path)
                ? file_read_all_at(AT_FDCWD, ret_path, MAX_LIBRARY_BYTES, contents)
                : -ENOENT;

    return r < 0
               ? error_set(error, -ENOENT, "its agent, " LIBDIR "/%s, cannot be read: %s", name, strerror(-r))
               : 0;
}

#ifdef __x86_64__

#include "cli/attach/detour.h"
#include "cli/attach/image.h"
#include "cli/attach/safe-point.h"

enum {
    /* A thread of the target may be writing to the table that is to be replaced. */
    MAX_TRIES = 10
};

static void detour_done(Detour *detour)
{
    buffer_done(&detour->library);
    closep(&detour->table_fd);
}

int target_check_filters(Target *target, Error *error)
{
    Thread thread = { 0 };
    int r = target->filters == 0 ? 0 : target_open_memory(target, error) ?: safe_point_reach(target, &thread, error);

    thread_release(&thread, 0);
    return r;
}

/* musl's loader is its C library. */
static const Library *find_libc(const Target *target)
{
    return target_find_library(target, "libc.so") ?: target_find_library(target, "libc-2.")
                                                  ?: target_find_library(target, "ld-musl-");
}

static int check_program(const Target *target, Error *error)
{
    ProgramKind kind = target->program.kind;

    if (target->program.is_go)
        return error_set(error, -ENOEXEC,
                         "it is a Go program, whose threads cannot be made to load the native agent");
    if (kind != PROGRAM_ORDINARY && kind != PROGRAM_OTHER_LIBC)
        return error_set(error, -ENOEXEC, "%s. %s", program_obstacle(kind), program_remedy(kind));
    if (!find_libc(target))
        return error_set(error, -ENOEXEC, "it uses neither glibc nor musl as a shared library");
    return 0;
}

/* The agent names two libraries for the sake of a glibc before 2.34. Here libc.so.6 has all that they had,
 * and the target may be unable to open any file. */
static void need_only_libc(Buffer *library)
{
    static const char *const merged[] = { "libdl.so.2", "libpthread.so.0" };

    for (size_t i = 0; i < ARRAY_SIZE(merged); i++) {
        char *name = memmem(library->data, library->length, merged[i], strlen(merged[i]) + 1);

        if (name)
            memcpy(name, "libc.so.6", sizeof "libc.so.6");
    }
}

static int prepare_loading(const Target *target, const Library *libc, Detour *detour, Error *error)
{
    bool is_glibc = image_find_symbol(target, libc, "gnu_get_libc_version").address != 0;
    StubFrame *frame = &detour->frame;
    char path[PATH_MAX];

    frame->dlopen = image_find_symbol(target, libc, "dlopen").address;
    frame->dlsym = image_find_symbol(target, libc, "dlsym").address;
    frame->dlerror = image_find_symbol(target, libc, "dlerror").address;
    if (!frame->dlopen || !frame->dlsym || !frame->dlerror ||
        (is_glibc && !image_find_symbol(target, libc, "_dl_find_object").address))
        return error_set(error, -ENOEXEC,
                         "its glibc is older than 2.35. Start it with libmemmon.so preloaded.");

    int r = agent_library_read(is_glibc ? path_last_component(native_info.library) : MUSL_AGENT_FILE, path,
                               &detour->library, error);
    if (r >= 0 && detour->library.length > 0)
        need_only_libc(&detour->library);
    return r;
}

/* The C library is never unloaded, so it comes first. */
static uint64_t find_place(const Target *target, const Library *libc)
{
    size_t size = (size_t)(stub_end - stub_start);
    uint64_t place = image_find_slack(target, libc, size);

    for (size_t i = target->library_count; i > 0 && place == 0; i--)
        place = image_find_slack(target, &target->libraries[i - 1], size);
    return place;
}

static int prepare(Target *target, Detour *detour, Error *error)
{
    const Library *libc = find_libc(target), *agent = target_find_agent(target, AGENT_NATIVE);
    int r = check_program(target, error) ?: target_open_memory(target, error);

    if (r < 0)
        return r;
    if (agent && !(detour->frame.entry = image_find_symbol(target, agent, ATTACH_FUNCTION).address))
        return error_set(error, -ENOTSUP, "it was started with an agent that is too old to be called");
    if (!agent && (r = prepare_loading(target, libc, detour, error)) < 0)
        return r;
    if (!(detour->frame.errno_location = image_find_symbol(target, libc, "__errno_location").address))
        return error_set(error, -ENOEXEC, "the symbols of its C library cannot be read");
    if (!(detour->place = find_place(target, libc)))
        return error_set(error, -ENOSPC, "none of its libraries has a few bytes to spare after its code");
    return 0;
}

static int ask(Target *target, Detour *detour, Error *error)
{
    int r = prepare(target, detour, error);

    for (int i = 0; r == 0 && (i == 0 || (i < MAX_TRIES && detour->frame.request.result == -EBUSY)); i++)
        r = detour_run(target, detour, error);
    return r;
}

static int attach(Target *target, const Attachment *attachment, Error *error)
{
    CLEANUP(detour_done)
    Detour detour = { .frame.request = { ACTION_ATTACH, .sample_bytes = attachment->sample_bytes },
                      .table_fd = -1 };
    AttachRequest *request = &detour.frame.request;

    snprintf(request->folder, sizeof request->folder, "%s", attachment->folder);

    int r = ask(target, &detour, error);
    if (r < 0)
        return r;
    if (request->result == -EACCES)
        return error_set(error, -EPERM, "the kernel does not let the agent change its libraries' tables");
    if (request->result < 0)
        return error_set(error, -EIO, "the agent cannot make its table there: %s",
                         strerror(-request->result));
    return detour.table_fd < 0 ? error_set(error, -EIO, "the agent's table cannot be opened")
                               : TAKE_FD(detour.table_fd);
}

static int detach(Target *target, Error *error)
{
    CLEANUP(detour_done) Detour detour = { .frame.request.action = ACTION_DETACH, .table_fd = -1 };
    const Library *agent = target_find_agent(target, AGENT_NATIVE);

    if (!agent || !skip_prefix(agent->name, "memfd:"))
        return agent ? -ENOTSUP : -ENOTCONN;

    int r = ask(target, &detour, error);
    if (r == 0 && detour.frame.request.result == -EBUSY)
        return error_set(error, -EBUSY, "its agent stayed busy");
    return r < 0 ? r : detour.frame.request.result;
}

#else

int target_check_filters(Target *target, Error *error)
{
    return target->filters == 0
               ? 0
               : error_set(error, -EPERM,
                           "it has a seccomp filter that might kill it, which memmon can check "
                           "only on x86-64");
}

static int attach(UNUSED Target *target, UNUSED const Attachment *attachment, Error *error)
{
    return error_set(error, -ENOSYS, "memmon can attach to a native program only on x86-64");
}

static int detach(Target *target, UNUSED Error *error)
{
    return target_find_agent(target, AGENT_NATIVE) ? -ENOTSUP : -ENOTCONN;
}

#endif

const AttachMethod native_attach_method = { attach, .detach = detach };
