#include "helper/operation.h"

#include "base/clock.h"

void helper_call_close_fds(HelperCall *call)
{
    while (call->fd_count > 0)
        closep(&call->fds[--call->fd_count]);
}

int helper_operation_run(const HelperOperation *operation, HelperCall *call)
{
    double start = clock_seconds(CLOCK_THREAD_CPUTIME_ID);

    if (operation->result_bytes > 0)
        memset(call->result, 0, operation->result_bytes);
    int r = operation->run(call);
    call->cpu_seconds = clock_seconds(CLOCK_THREAD_CPUTIME_ID) - start;
    if (r < 0)
        helper_call_close_fds(call);
    return r;
}
