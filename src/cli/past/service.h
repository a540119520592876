/* What the commands about the past share. */
#pragma once

#include "cli/command.h"

#define SERVICE_OPTIONS \
    { "group", "NAME", "this group" }, \
    { \
        "unit", "UNIT", "this systemd unit, such as nginx" \
    }

/* Adds --group or --unit to the route. Returns how many were given, which is not both. */
int service_add_to_route(const Invocation *invocation, Buffer *route, Error *error);

/* Fetches a reply that has this list, and warns if the latest polls are missing from it. */
int past_fetch(Client *client, const Buffer *route, const char *list, cJSON **ret, const cJSON **ret_list,
               Error *error);
