/* The ways in which the agent starts: when it is loaded with its host, or when memmon calls it in one that
 * runs.
 */
#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#include "agent/common/handover.h"
#include "agent/native/fast-state.h"
#include "agent/native/next.h"
#include "agent/native/patch/patch.h"
#include "agent/native/sanitizer.h"
#include "agent/native/session.h"
#include "agent/native/unwind.h"
#include "agent/python/allocators.h"
#include "wire/attach.h"

EXPORTED int serve_request(AttachRequest *request) __asm__(ATTACH_FUNCTION);

static bool sees_calls;

static void follow_forks(void)
{
    if (!EXCHANGE(sees_calls, true))
        session_follow_forks();
}

static int attach(const AttachRequest *request)
{
    int fd = session_attach(request->folder, request->sample_bytes);

    if (fd < 0 || (sees_calls && !session_came_late()))
        return fd;
    follow_forks();
    if (patch_install(true)) {
        python_discover();
        python_keep_up(session_peek());
        return fd;
    }

    /* With a part of the calls unseen, memory that was freed would look live. */
    patch_remove();
    session_detach();
    handover_close(fd);
    return -EACCES;
}

static int detach(void)
{
    if (!session_came_late())
        return -ENOTSUP;

    bool was_open = session_peek();
    patch_remove();
    session_detach();
    python_withdraw();
    return was_open ? 0 : -ENOTCONN;
}

int serve_request(AttachRequest *request)
{
    if (this_thread.busy) {
        request->result = -EBUSY;
        return -1;
    }
    this_thread.busy = true;

    int result = request->action == ACTION_ATTACH ? attach(request) : detach();
    request->result = result < 0 ? result : 0;
    sampling_rearm();
    this_thread.busy = false;
    return request->action == ACTION_ATTACH && result >= 0 ? result : -1;
}

static bool is_being_attached(void)
{
    UnwindObject own;

    return unwind_find_object((uintptr_t)is_being_attached, &own) && strcmp(own.path, ATTACH_PATH) == 0;
}

/* Where the host's calls do not reach the agent, as when a plugin has brought it in, a child has nothing to
 * sample, and no filter would be noticed. */
__attribute__((constructor)) static void on_load(void)
{
    int saved_errno = errno;

    next_ensure();
    this_thread.busy = true;
    if (!is_being_attached() && session_start() && next_is_before_libc()) {
        follow_forks();
        if (session_peek() && !sanitizer_is_present() && next_is_hooked("free"))
            unwind_guard_free(&next.free);
        if (session_peek() && patch_is_needed())
            patch_install(false);
        if (session_peek())
            python_discover();
    }
    this_thread.busy = false;
    errno = saved_errno;
}
