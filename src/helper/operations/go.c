#include "helper/operations/go.h"

#include <fcntl.h>
#include <math.h>
#include <sys/mman.h>

#include "base/file.h"
#include "procfs/go/functions.h"
#include "wire/table.h"

enum {
    /* In one call, since the daemon enters them on its loop. */
    MAX_NAMED_FRAMES = 8192,
    /* The program waits for a final reading, and the daemon has no other work. */
    MAX_FINAL_BYTES = GO_MAX_LISTING_BYTES / 4,
    /* Before Go 1.23, the most that a stack has. */
    OLD_MAX_DEPTH = 32,
};

typedef struct Lister {
    GoImage *image;
    const GoRequest *request;
    GoResult *result;
    Buffer listing;
    size_t frames;
} Lister;

static void lister_done(Lister *lister)
{
    go_image_free(lister->image);
    buffer_done(&lister->listing);
}

static void append_frame(Lister *lister, const GoLine *line)
{
    buffer_append(&lister->listing, &line->line, sizeof line->line);
    buffer_append(&lister->listing, line->function, strlen(line->function) + 1);
    buffer_append(&lister->listing, line->file, strlen(line->file) + 1);
}

static void append_frame_at(Lister *lister, uint64_t address)
{
    GoLine line;

    go_find_line(lister->image, address, &line);
    append_frame(lister, &line);
}

/* Each whole stack of a goroutine ends in runtime.goexit, which says nothing. */
static void append_stack(Lister *lister, GoEntry entry, const GoBucket *bucket)
{
    uint64_t addresses[TABLE_MAX_DEPTH];
    size_t depth = MIN(bucket->depth, TABLE_MAX_DEPTH);
    GoLine outermost;

    if (!go_memory_read(lister->image, bucket->stack, addresses, depth * sizeof *addresses))
        depth = 0;
    go_find_line(lister->image, depth > 0 ? addresses[depth - 1] - 1 : 0, &outermost);

    bool is_whole = streq(outermost.function, "runtime.goexit");
    entry.is_cut = !is_whole && depth >= OLD_MAX_DEPTH;
    entry.frames = (uint16_t)(depth - is_whole);
    entry.has_frames = true;
    buffer_append(&lister->listing, &entry, sizeof entry);
    for (size_t i = entry.frames; i > 0; i--)
        append_frame_at(lister, addresses[i - 1] - 1);
    lister->frames += depth + 1;
}

static bool is_in_runtime(Lister *lister, uint64_t address)
{
    GoLine line;

    go_find_line(lister->image, address, &line);
    return skip_prefix(line.function, "runtime.") != NULL;
}

/* The runtime never frees its records of threads and goroutines, and makes more of them on more cores. No
 * code of the program's is on those stacks. */
static void drop_runtime_buckets(Lister *lister, GoProfile *profile)
{
    for (GoBucket *bucket = profile->buckets; bucket < profile->buckets + profile->count; bucket++) {
        uint64_t depth = bucket->depth;

        if (bucket->allocated <= bucket->freed)
            continue;
        while (depth > 0 &&
               is_in_runtime(lister, go_memory_word(lister->image, bucket->stack + 8 * (depth - 1)) - 1))
            depth--;
        if (depth == 0 && bucket->depth > 0)
            bucket->freed = bucket->allocated;
    }
}

static bool has_room_for_frames(const Lister *lister)
{
    return lister->result->is_final ? lister->listing.length < MAX_FINAL_BYTES
                                    : lister->frames < MAX_NAMED_FRAMES;
}

static void list_buckets(Lister *lister, const GoProfile *profile, bool live)
{
    const GoRequest *request = lister->request;

    for (uint32_t i = 0; i < profile->count; i++) {
        const GoBucket *bucket = &profile->buckets[i];
        GoEntry entry = { i, .object_bytes = (double)bucket->object_bytes, (double)bucket->allocated,
                          (double)bucket->freed };
        bool wanted = i < GO_NAMED_BUCKETS && !(request->has_frames[i / 8] >> i % 8 & 1) &&
                      (live || !request->only_live);

        if ((bucket->allocated > bucket->freed) != live || bucket->allocated == 0)
            continue;
        if (wanted && has_room_for_frames(lister)) {
            append_stack(lister, entry, bucket);
        } else {
            lister->result->has_more |= wanted;
            buffer_append(&lister->listing, &entry, sizeof entry);
        }
    }
}

static void list_crowd(Lister *lister, const GoCrowd *crowd)
{
    GoEntry entry = { GO_CROWD, crowd->function ? 2 : 0,           true,
                      false,    crowd->stack_bytes / crowd->count, crowd->count,
                      0 };

    buffer_append(&lister->listing, &entry, sizeof entry);
    if (entry.frames > 0) {
        append_frame_at(lister, crowd->starter - 1);
        append_frame_at(lister, crowd->function);
    }
}

static void read_goroutines(Lister *lister, const GoVariables *variables, bool lists)
{
    GoCrowd crowds[GO_MAX_CROWDS];
    int count = go_read_goroutines(lister->image, variables, crowds);

    lister->result->stack_bytes = count < 0 ? NAN : 0;
    for (int i = 0; i < count; i++) {
        lister->result->stack_bytes += crowds[i].stack_bytes;
        if (lists && crowds[i].count > 0 &&
            !(lister->result->is_final && is_in_runtime(lister, crowds[i].function)))
            list_crowd(lister, &crowds[i]);
    }
}

static int pass_listing(HelperCall *call, const Buffer *listing)
{
    CLEANUP(closep) int fd = memfd_create("memmond-listing", MFD_CLOEXEC);

    if (fd < 0)
        return -errno;
    if (listing->failed || pwrite(fd, buffer_text(listing), listing->length, 0) != (ssize_t)listing->length)
        return -ENOMEM;
    call->fds[call->fd_count++] = TAKE_FD(fd);
    return 0;
}

/* "4711 (a name) T 4710 ..." */
static bool is_stopped(int directory_fd)
{
    char text[128];
    const char *end =
        file_read_once_at(directory_fd, "stat", text, sizeof text) > 0 ? strrchr(text, ')') : NULL;

    return end && skip_prefix(end, ") T");
}

static int run(HelperCall *call)
{
    CLEANUP(closep) int fd = proc_open(call->procfs_fd, &call->process);
    CLEANUP(lister_done) Lister lister = { NULL, call->arguments, .result = call->result };
    GoResult *result = call->result;
    GoVariables variables;
    GoProfile profile;
    int r = fd < 0 ? fd : go_image_open(fd, O_RDONLY, lister.request->hint, &lister.image);

    if (r < 0 || (r = go_find_variables(lister.image, &variables)) < 0 ||
        (r = go_read_heap(lister.image, &variables, &result->heap)) < 0)
        return r;
    result->hint = lister.image->hint;
    result->has_own_reader = variables.has_own_reader;
    result->is_final = lister.request->may_be_final && is_stopped(fd);

    bool lists = lister.request->wants_stacks && result->heap.sample_bytes > 0;
    read_goroutines(&lister, &variables, lists);
    if (!lists || (r = go_read_profile(lister.image, &variables, &profile)) < 0)
        return r;
    result->collections = profile.collections;
    if (result->is_final)
        drop_runtime_buckets(&lister, &profile);
    list_buckets(&lister, &profile, true);
    list_buckets(&lister, &profile, false);
    free(profile.buckets);
    return pass_listing(call, &lister.listing);
}

const HelperOperation go_operation = { "go", sizeof(GoRequest), sizeof(GoResult), run };
