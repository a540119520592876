#include "cli/jvm/collection.h"

#include <errno.h>
#include <stdio.h>

#include "base/units.h"

/* The daemon's own default and bound. */
#define DEFAULT_TIMEOUT_SECONDS 10.0
#define MAX_TIMEOUT_SECONDS 60.0

#define MIN_TIMEOUT_SECONDS 0.001

int collection_parse_timeout(const Invocation *invocation, double *ret_seconds, Error *error)
{
    const char *text = invocation_option(invocation, "timeout");
    double seconds = DEFAULT_TIMEOUT_SECONDS;

    if (text && (parse_duration(text, &seconds) < 0 || seconds < MIN_TIMEOUT_SECONDS ||
                 seconds > MAX_TIMEOUT_SECONDS))
        return error_set(error, -EINVAL, "--timeout takes a duration from 1ms to 60s, not \"%.80s\"", text);
    *ret_seconds = seconds;
    return 0;
}

int collection_force(Client *client, pid_t pid, double timeout_seconds, cJSON **ret, Error *error)
{
    CLEANUP(cJSON_Deletep) cJSON *collection = NULL;
    char route[96];
    int r;

    snprintf(route, sizeof route, "/api/v1/processes/%d/collect?timeout=%.0fms", pid, timeout_seconds * 1000);
    do
        r = client_post_slow(client, route, timeout_seconds, &collection, error);
    while (client_wait_for_newborn(r, pid));
    if (r < 0)
        return r;
    if (!cJSON_HasObjectItem(collection, "freed_bytes"))
        return error_set(error, -EBADMSG, "the reply is not about a collection; is that memmond?");
    *ret = TAKE_POINTER(collection);
    return 0;
}
