#include "ingest/binaries.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/eventfd.h>

#include "base/file.h"
#include "base/text.h"
#include "helper/client.h"

struct Binaries {
    const char *procfs_path;
    int event_fd;
    sd_event_source *wake;
    Worker *fetcher;
    Worker *closer; /* so that letting go never waits for the helper */
    unsigned jobs;
    Hashmap binary_by_key;
    size_t descriptors;
    bool tries_paths;
};

typedef struct Fetch {
    Job job;
    Binaries *binaries; /* only for the loop */
    BinaryFetched *done;
    uint64_t tag;
    void *context;

    ProcIdentity process;
    BinaryArguments arguments;
    Binary *binary;
    int status;
    char path[PATH_MAX]; /* empty unless it may be tried */
    char procfs_path[];
} Fetch;

static void close_files(Job *job)
{
    Binary *binary = (Binary *)job;

    while (binary->fd_count > 0)
        closep(&binary->fds[--binary->fd_count]);
}

static void end_closing(Job *job)
{
    ((Binary *)job)->owner->jobs--;
}

Binary *binary_ref(Binary *binary)
{
    if (binary)
        binary->references++;
    return binary;
}

Binary *binary_unref(Binary *binary)
{
    if (!binary || --binary->references > 0)
        return NULL;

    Binaries *binaries = binary->owner;
    if (hashmap_get(&binaries->binary_by_key, binary->key) == binary)
        hashmap_remove(&binaries->binary_by_key, binary->key);
    binaries->descriptors -= binary->fd_count;
    binaries->jobs++;
    worker_submit(binaries->closer, &binary->closing);
    return NULL;
}

static int take_files(Binary *binary, const HelperCall *call)
{
    for (size_t i = 0; i < call->fd_count; i++) {
        int fd = fcntl(call->fds[i], F_DUPFD_CLOEXEC, STDERR_FILENO + 1 + HELPER_MAX_FDS);

        if (fd < 0)
            return -EMFILE;
        binary->fds[binary->fd_count++] = fd;
    }
    return 0;
}

static void run_fetch(Job *job)
{
    Fetch *fetch = (Fetch *)job;
    CLEANUP(closep) int procfs_fd = open(fetch->procfs_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    CLEANUP(helper_call_close_fds)
    HelperCall call = { procfs_fd, fetch->process, &fetch->arguments, .result = &fetch->binary->facts };

    fetch->status = procfs_fd < 0 ? -errno : helper_call(&binary_operation, &call);
    if (procfs_gone(fetch->status) && fetch->path[0] && (call.fds[0] = file_open_named(fetch->path)) >= 0) {
        fetch->binary->facts = (BinaryResult){ 0 };
        call.fd_count = 1;
        fetch->status = 0;
    }
    if (fetch->status >= 0 && (fetch->status = take_files(fetch->binary, &call)) < 0)
        close_files(&fetch->binary->closing);
}

/* Through which mount a file is open matters only if that mount may be in someone's way. */
static Binary *share(Binaries *binaries, Binary *binary)
{
    BinaryResult *facts = &binary->facts;

    for (size_t i = 0; i < binary->fd_count && !facts->busies_host_mount && !facts->busies_other_mount; i++)
        facts->files[i].mount = 0;
    binary->key = hash_bytes(facts, sizeof *facts);

    Binary *same = hashmap_get(&binaries->binary_by_key, binary->key);
    binaries->descriptors += binary->fd_count;
    if (same && facts->files[0].inode != 0 && memcmp(&same->facts, facts, sizeof *facts) == 0) {
        binary_unref(binary);
        return binary_ref(same);
    }
    (void)hashmap_put(&binaries->binary_by_key, binary->key, binary); /* or it is not shared */
    return binary;
}

static void finish_fetch(Job *job)
{
    Fetch *fetch = (Fetch *)job;
    Binary *binary = fetch->status < 0 ? NULL : share(fetch->binaries, TAKE_POINTER(fetch->binary));

    fetch->binaries->jobs--;
    fetch->done(binary, fetch->status, fetch->tag, fetch->context);
    binary_unref(binary);
}

static void release_fetch(Job *job)
{
    Binary *binary = ((Fetch *)job)->binary;

    if (binary)
        job_free(&binary->closing);
}

int binaries_fetch(Binaries *binaries, ProcIdentity process, const Module *module, BinaryFetched *done,
                   uint64_t tag, void *context)
{
    size_t path_size = strlen(binaries->procfs_path) + 1;
    CLEANUP(freep) Fetch *fetch = calloc(1, sizeof *fetch + path_size);
    CLEANUP(freep) Binary *binary = malloc(sizeof *binary);

    if (!fetch || !binary)
        return -ENOMEM;
    if (!worker_has_room(binaries->fetcher))
        return -EAGAIN;
    *binary = (Binary){ { close_files, end_closing, .release = close_files }, binaries, .references = 1 };
    *fetch = (Fetch){ { run_fetch, finish_fetch, .release = release_fetch },
                      binaries,
                      done,
                      tag,
                      context,
                      process,
                      .arguments.uid = module->uid,
                      .binary = TAKE_POINTER(binary) };
    memcpy(fetch->procfs_path, binaries->procfs_path, path_size);
    snprintf(fetch->arguments.build_id, sizeof fetch->arguments.build_id, "%s", module->build_id);
    snprintf(fetch->arguments.name, sizeof fetch->arguments.name, "%s", path_last_component(module->path));
    if (binaries->tries_paths && module->uid == 0 && module->build_id[0])
        snprintf(fetch->path, sizeof fetch->path, "%s", module->path);
    binaries->jobs++;
    worker_submit(binaries->fetcher, &TAKE_POINTER(fetch)->job);
    return 0;
}

void binaries_poll(Binaries *binaries)
{
    if (binaries->jobs == 0)
        return;
    worker_collect(binaries->fetcher);
    worker_collect(binaries->closer);
}

static int on_wake(UNUSED sd_event_source *source, int fd, UNUSED uint32_t events, void *binaries)
{
    (void)eventfd_read(fd, &(eventfd_t){ 0 });
    binaries_poll(binaries);
    return 0;
}

size_t binaries_open_descriptors(const Binaries *binaries)
{
    return binaries->descriptors;
}

Binaries *binaries_new(sd_event *event, const char *procfs_path, bool tries_paths)
{
    Binaries *binaries = malloc(sizeof *binaries);

    if (!binaries)
        return NULL;
    *binaries = (Binaries){ procfs_path, .event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                            .tries_paths = tries_paths };
    binaries->fetcher = worker_new_waking(binaries->event_fd, "binaries");
    binaries->closer = worker_new_waking(binaries->event_fd, "closer");
    if (binaries->event_fd >= 0 && binaries->fetcher && binaries->closer &&
        sd_event_add_io(event, &binaries->wake, binaries->event_fd, EPOLLIN, on_wake, binaries) >= 0)
        return binaries;
    binaries_free(binaries);
    return NULL;
}

void binaries_free(Binaries *binaries)
{
    if (!binaries)
        return;
    worker_free(binaries->fetcher);
    worker_free(binaries->closer);
    sd_event_source_disable_unref(binaries->wake);
    closep(&binaries->event_fd);
    hashmap_done(&binaries->binary_by_key);
    free(binaries);
}
