#include "http/gate.h"

#include <stdio.h>

#include "base/clock.h"
#include "http/hosts.h"
#include "http/peer.h"

static bool refuse_foreign_host(const Gate *gate, const Request *request, Outcome *ret)
{
    const StringList *allowed = &gate->model->settings->web.allowed_hosts;
    const char *host = request_header(request, MHD_HTTP_HEADER_HOST);
    /* A web site has neither the password nor a certificate's name. And a port beyond loopback is reached by
     * names that only its operator knows. */
    bool at_risk = request->client->loopback && !gate->access->tls && !access_accounts(gate->access);

    /* Browsers always send one. */
    if (!host || !host[0] || (!at_risk && allowed->count == 0) || host_is_allowed(host, allowed))
        return false;
    *ret = reply_error(
        request->connection, MHD_HTTP_FORBIDDEN,
        "The request names the host \"%.100s\", which is not this one, as a web site's would. If that "
        "name is yours, add it to web.allowed_hosts in memmond.yml, and reload.",
        host);
    return true;
}

static bool check_password(Gate *gate, const Request *request, Outcome *ret)
{
    const Accounts *accounts = access_accounts(gate->access);

    if (!accounts)
        return true;
    if (!gate->passwords)
        gate->passwords = passwords_new(&gate->model->health, gate->event_fd);
    return gate->passwords && passwords_admit(gate->passwords, accounts, request, ret);
}

/* Whom to let in on such a port is the operator's own decision. */
static bool is_trusted(const Gate *gate, const Client *client)
{
    return !client->local && (!client->loopback || access_verifies_clients(gate->access));
}

/* The daemon's own user can read all that the daemon has. */
static bool is_admin(uid_t uid)
{
    return uid == 0 || uid == geteuid();
}

static void advise(Viewer *viewer, const Membership *membership)
{
    const char *name = membership->name;
    bool is_plain = name[0] && name[0] != '-' &&
                    !name[strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.@-")];

    snprintf(viewer->remedy, sizeof viewer->remedy,
             "To be let in, ask as root, or join the group " ADMIN_GROUP ": %ssudo usermod -aG " ADMIN_GROUP
             " %s",
             membership->admin_group == GID_NONE ? "sudo groupadd -r " ADMIN_GROUP " && " : "",
             is_plain ? name : "USER");
}

static int consult_groups(Gate *gate, const Client *client, Hidepid hidepid, double now, Viewer *viewer)
{
    Membership membership;
    int r = members_look_up(&gate->members, viewer->uid, hidepid.on ? hidepid.exempt_group : GID_NONE, now,
                            &membership);

    if (r == -ETIMEDOUT)
        strcpy(viewer->remedy,
               "The group " ADMIN_GROUP " is let in too, but the user database does not answer.");
    if (r < 0)
        return r == -ETIMEDOUT ? 0 : r;
    viewer->all_stacks =
        membership.in_admin_group || peer_has_group(client_socket(client), membership.admin_group);
    viewer->all_processes |= viewer->all_stacks || membership.in_other_group ||
                             peer_has_group(client_socket(client), hidepid.exempt_group);
    advise(viewer, &membership);
    return 0;
}

/* Returns 0, -EAGAIN, or a shortage. */
static int identify(Gate *gate, Client *client, Secrecy secrecy, double now, Viewer *ret)
{
    uid_t uid = UID_UNKNOWN;
    /* That costs least, and spares root the rest. */
    int r = client->local ? client_user(client, &uid) : 0;

    *ret = (Viewer){ uid, .all_stacks = is_trusted(gate, client) || is_admin(uid) };
    ret->all_processes = ret->all_stacks;
    if (r < 0 || ret->all_stacks || secrecy == SECRECY_NONE)
        return r;

    Hidepid hidepid = hidepid_read(&gate->hidepid, now);
    ret->all_processes = !hidepid.on;
    if ((secrecy == SECRECY_PROCESSES && !hidepid.on) || (r = client_user(client, &ret->uid)) < 0)
        return r;
    if (is_admin(ret->uid))
        ret->all_stacks = ret->all_processes = true;
    else if (ret->uid == UID_UNKNOWN)
        strcpy(ret->remedy, "The daemon cannot tell which user is asking; use api.sock, as memmon does.");
    else
        r = consult_groups(gate, client, hidepid, now, ret);
    return r;
}

static Outcome wait_a_moment(const Request *request)
{
    /* A body would bring further calls while the request is suspended. */
    if (request_has_body(request))
        return reply_error(request->connection, MHD_HTTP_BAD_REQUEST, "No route takes a body.");
    client_pause(request->client);
    return MHD_YES;
}

bool gate_admit(Gate *gate, Request *request, Secrecy secrecy, Outcome *ret)
{
    double now = clock_since_boot();

    if (!request->client->local) {
        if (!access_refresh(gate->access, now) && !request_has_body(request)) {
            *ret = wait_a_moment(request);
            return false;
        }
        if (refuse_foreign_host(gate, request, ret) || !check_password(gate, request, ret))
            return false;
    }

    int r = identify(gate, request->client, secrecy, now, &request->viewer);
    if (r == -EAGAIN)
        *ret = wait_a_moment(request);
    else if (r < 0)
        *ret = reply_error(request->connection, MHD_HTTP_SERVICE_UNAVAILABLE,
                           "The daemon cannot find out who is asking: %s.", strerror(-r));
    return r == 0;
}
