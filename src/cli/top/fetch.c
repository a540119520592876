#include "cli/top/fetch.h"

#include <errno.h>
#include <stdio.h>

#include "cli/moment.h"

enum {
    STACKS = 10
};

void top_identify(SubjectKind kind, const cJSON *row, Identity *ret)
{
    CLEANUP(buffer_done) Buffer query = { 0 };

    buffer_append_text(&query, "?");
    if (kind == SUBJECT_PROCESS || kind == SUBJECT_POOL)
        buffer_printf(&query, "&pid=%.0f", member_or_zero(row, "pid"));
    if (kind != SUBJECT_PROCESS)
        route_add_parameter(&query, subject_names[kind].singular,
                            member_text(row, subject_names[kind].singular));
    snprintf(ret->query, sizeof ret->query, "%s", row && !query.failed ? query.data + 1 : "");
}

static int find_followed(const TopQuery *query, const cJSON *rows)
{
    const cJSON *row;
    Identity identity;
    int index = 0;

    if (!query->followed.query[0])
        return -1;
    cJSON_ArrayForEach (row, rows) {
        top_identify(query->kind, row, &identity);
        if (streq(identity.query, query->followed.query))
            return index;
        index++;
    }
    return -1;
}

void top_settle(TopQuery *query, const cJSON *rows)
{
    int count = cJSON_GetArraySize(rows), found = find_followed(query, rows);

    query->selected = found >= 0 ? found : MAX(0, MIN(query->selected, count - 1));
    query->first = MIN(query->first, MIN(query->selected, count - query->page));
    query->first = MAX(query->first, MAX(0, query->selected - query->page + 1));
}

/* Takes the route's text. */
static int get(Client *client, Buffer *route, cJSON **ret, Error *error)
{
    int r = route->failed ? error_set(error, -ENOMEM, "out of memory")
                          : client_get(client, route->data, ret, error);

    buffer_done(route);
    return r;
}

static int fetch_rows(Client *client, const TopQuery *query, int limit, const char *labels, cJSON **ret,
                      Error *error)
{
    CLEANUP(cJSON_Deletep) cJSON *document = NULL;
    const char *plural = subject_names[query->kind].plural;
    Buffer route = { 0 };

    buffer_printf(&route, "/api/v1/%s?sort=%s&limit=%d%s", plural, fields[query->sort].name, limit, labels);
    route_add_moment(&route, "at", query->at ?: NAN);
    route_add_parameter(&route, "order", query->ascending ? "ascending" : NULL);
    route_add_parameter(&route, "search", query->filter[0] && !query->in_detail ? query->filter : NULL);
    int r = get(client, &route, &document, error);
    if (r < 0)
        return r;
    if (!cJSON_IsArray(member(document, plural)))
        return error_set(error, -EBADMSG, "the reply has no list of %s; is that memmond?", plural);
    *ret = cJSON_DetachItemFromObjectCaseSensitive(document, plural);
    return 0;
}

static int attach_history(Client *client, const TopQuery *query, cJSON *row, Error *error)
{
    SubjectKind kind = query->kind;
    CLEANUP(cJSON_Deletep) cJSON *history = NULL;
    Buffer route = { 0 };
    Identity identity;

    top_identify(kind, row, &identity);
    buffer_printf(&route, "/api/v1/history?subject=%s%s", subject_names[kind].singular, identity.query);
    route_add_moment(&route, "since", query->at > 0 ? fmax(query->at - HOUR_SECONDS, 0) : NAN);
    route_add_moment(&route, "until", query->at ?: NAN);
    int r = get(client, &route, &history, error);
    if (r < 0)
        return r == -ENOENT ? 0 : r;
    cJSON *points = cJSON_DetachItemFromObjectCaseSensitive(history, "points");
    if (!cJSON_AddItemToObject(row, "points", points))
        cJSON_Delete(points);
    return 0;
}

/* A followed subject that has sunk below the rows that were fetched is kept as the last of them. */
static int append_followed(Client *client, const TopQuery *query, cJSON *rows, Error *error)
{
    CLEANUP(cJSON_Deletep) cJSON *found = NULL;

    int r = fetch_rows(client, query, 1, query->followed.query, &found, error);
    if (r >= 0 && cJSON_GetArraySize(found) > 0)
        cJSON_AddItemToArray(rows, cJSON_DetachItemFromArray(found, 0));
    return r;
}

static int fetch_list(Client *client, const TopQuery *query, TopSnapshot *snapshot, Error *error)
{
    int limit = MIN(MAX(query->first, query->selected) + 3 * query->page, TOP_MAX_ROWS);
    TopQuery view = *query;

    int r = fetch_rows(client, query, limit, "", &snapshot->rows, error);
    if (r >= 0 && query->followed.query[0] && find_followed(query, snapshot->rows) < 0)
        r = append_followed(client, query, snapshot->rows, error);
    top_settle(&view, snapshot->rows);

    cJSON *row = cJSON_GetArrayItem(snapshot->rows, view.first);
    for (int i = 0; r >= 0 && row && i < view.page && query->at == 0; i++, row = row->next)
        r = attach_history(client, query, row, error);
    return r;
}

/* The rest of the screen is worth having without the stacks, so a failure only goes in the snapshot. */
static void fetch_stacks(Client *client, SubjectKind kind, const cJSON *row, TopSnapshot *snapshot)
{
    Error *error = &snapshot->heap_error;
    Buffer route = { 0 };

    if (kind == SUBJECT_GROUP) {
        buffer_append_text(&route, "/api/v1/groups");
        route_add_segment(&route, member_or_empty(row, "group"));
    } else {
        double pid = member_or_zero(row, "pid");

        buffer_printf(&route, "/api/v1/processes/%.0f", pid);
    }
    buffer_printf(&route, "/heap?limit=%d", STACKS);
    (void)get(client, &route, &snapshot->heap, error);
}

static int fetch_detail(Client *client, const TopQuery *query, TopSnapshot *snapshot, Error *error)
{
    int r = fetch_rows(client, query, 1, query->followed.query, &snapshot->rows, error);
    cJSON *row = cJSON_GetArrayItem(snapshot->rows, 0);

    if (r >= 0 && row)
        r = attach_history(client, query, row, error);
    if (query->at > 0)
        error_set(&snapshot->heap_error, 0, "The history keeps no stacks.");
    else if (r >= 0 && row && query->kind != SUBJECT_CGROUP)
        fetch_stacks(client, query->kind, row, snapshot);
    return r;
}

int top_fetch(Client *client, const TopQuery *query, TopSnapshot *snapshot, Error *error)
{
    Buffer route = { 0 };

    buffer_append_text(&route, "/api/v1/host");
    route_add_moment(&route, "at", query->at ?: NAN);

    int r = get(client, &route, &snapshot->host, error);
    if (r == -ENOENT && query->at > 0) {
        snapshot->gap = *error;
        return 0;
    }
    return r < 0 ? r : (query->in_detail ? fetch_detail : fetch_list)(client, query, snapshot, error);
}

void top_snapshot_done(TopSnapshot *snapshot)
{
    cJSON_Delete(snapshot->host);
    cJSON_Delete(snapshot->rows);
    cJSON_Delete(snapshot->heap);
    *snapshot = (TopSnapshot){ 0 };
}
