#include "cli/past/service.h"

#include "base/log.h"

int service_add_to_route(const Invocation *invocation, Buffer *route, Error *error)
{
    const char *group = NULL, *unit = NULL;

    if (invocation_label(invocation, "group", &group, error) < 0 ||
        invocation_label(invocation, "unit", &unit, error) < 0)
        return -EINVAL;
    if (group && unit)
        return error_set(error, -EINVAL, "give only one of --group and --unit");
    route_add_parameter(route, "group", group);
    route_add_parameter(route, "unit", unit);
    return group || unit;
}

int past_fetch(Client *client, const Buffer *route, const char *list, cJSON **ret, const cJSON **ret_list,
               Error *error)
{
    int r = route->failed ? error_set(error, -ENOMEM, "out of memory")
                          : client_get_list(client, route->data, list, ret, ret_list, error);

    if (r >= 0 && member_text(*ret, "problem"))
        log_warning("%s", member_text(*ret, "problem"));
    return r;
}
