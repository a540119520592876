#include "http/action.h"

#include <stdio.h>

#include "http/api.h"

bool action_matches(const Request *request, const char *verb, Action *ret)
{
    const char *rest = skip_prefix(request->path, API_PREFIX "processes/");
    const char *slash = rest ? strchr(rest, '/') : NULL;

    if (!slash || !streq(slash + 1, verb))
        return false;
    snprintf(ret->pid, sizeof ret->pid, "%.*s", (int)(slash - rest), rest);
    return true;
}

bool action_admit(const Model *model, const Request *request, const char *deed, Action *action,
                  Outcome *ret_outcome)
{
    Connection *connection = request->connection;

    action->caller = request->viewer.uid;
    if (!streq(request->method, MHD_HTTP_METHOD_POST)) {
        *ret_outcome = reply_wrong_method(connection, "POST");
        return false;
    }
    if (!request->client->local) {
        *ret_outcome = reply_error(connection, MHD_HTTP_FORBIDDEN, "TCP is read-only; use api.sock.");
        return false;
    }
    action->process = (const Process *)api_find(model, request, SUBJECT_PROCESS, action->pid, ret_outcome);
    if (action->process && action->caller != 0 &&
        (action->caller == UID_UNKNOWN || action->caller != action->process->status.uid)) {
        *ret_outcome = reply_error(connection, MHD_HTTP_FORBIDDEN,
                                   "Only root and its owner may %s process %s.", deed, action->pid);
        return false;
    }
    return action->process;
}
