#include "cli/go/attach.h"

#include <fcntl.h>

#include "cli/attach/method.h"

void go_switch_done(GoSwitch *found)
{
    go_image_free(found->image);
}

/* The profile is read as well, as a further check of the layout before anything is written. */
int go_switch_find(int directory_fd, GoSwitch *found, Error *error)
{
    GoProfile profile = { 0 };
    int r = go_image_open(directory_fd, O_RDWR, 0, &found->image)
                ?: go_find_variables(found->image, &found->variables)
                       ?: go_read_heap(found->image, &found->variables, &found->heap)
                              ?: go_read_profile(found->image, &found->variables, &profile);

    free(profile.buckets);
    if (r == -ENOEXEC || r == -EPROTO)
        return error_set(error, -ENOEXEC,
                         r == -ENOEXEC ? "it is not a Go program"
                                       : "its runtime is not laid out like those of Go 1.19 to 1.26");
    return r < 0 ? error_set(error, -EIO, "its memory cannot be read: %s", strerror(-r)) : 0;
}

/* Each thread reads it anew for each allocation, as Go's own programs may set it too. */
int go_switch_set(const GoSwitch *found, uint64_t sample_bytes, Error *error)
{
    if (pwrite(found->image->memory_fd, &sample_bytes, sizeof sample_bytes,
               (off_t)found->variables.sample_bytes) < 0)
        return error_set(error, -EIO, "its memory cannot be written: %m");
    return 0;
}

int go_switch_on(int directory_fd, uint64_t sample_bytes, bool *ret_stays, Error *error)
{
    CLEANUP(go_switch_done) GoSwitch found = { 0 };
    int r = go_switch_find(directory_fd, &found, error);

    *ret_stays = found.variables.has_own_reader;
    if (r < 0 || found.heap.sample_bytes != 0)
        return r < 0 ? r : -EALREADY;
    return go_switch_set(&found, MAX(sample_bytes, 1), error);
}

static int attach(Target *target, const Attachment *attachment, Error *error)
{
    bool stays;

    return target_open_memory(target, error)
               ?: go_switch_on(target->fd, attachment->sample_bytes, &stays, error);
}

static int detach(Target *target, Error *error)
{
    CLEANUP(go_switch_done) GoSwitch found = { 0 };

    if (!target->program.is_go)
        return -ENOTCONN;

    int r = target_open_memory(target, error) ?: go_switch_find(target->fd, &found, error);

    if (r < 0 || found.heap.sample_bytes == 0)
        return r < 0 ? r : -ENOTCONN;
    if (found.variables.has_own_reader)
        return error_set(error, -EPERM, "it uses pprof, so its profile is its own and stays on");
    return go_switch_set(&found, 0, error);
}

const AttachMethod go_attach_method = { attach, detach, .has_no_table = true };
