/* memmon top: the loop. The daemon is asked on a worker, so that keys work whatever becomes of it. */

#include "cli/top/top.h"

#include <errno.h>

#include "base/clock.h"
#include "base/worker.h"
#include "cli/moment.h"

#define REFRESH_SECONDS 1.0
#define MIN_GAP_SECONDS 0.1 /* between fetches, while a key is held down */
#define LATE_SECONDS 3.0

enum {
    BUSY_WAIT_MS = 20,
    IDLE_WAIT_MS = 100,
};

typedef struct Session {
    Top top;
    Worker *worker;
    Client *client; /* NULL while a fetch has it */
    double fetch_time;
    bool changed;
} Session;

typedef struct Fetch {
    Job job;
    Session *session; /* for finish() alone */
    Client *client;
    TopQuery query;
    unsigned question;
    TopSnapshot snapshot;
    int result;
    Error error;
} Fetch;

static void run_fetch(Job *job)
{
    Fetch *fetch = (Fetch *)job;

    fetch->result = top_fetch(fetch->client, &fetch->query, &fetch->snapshot, &fetch->error);
}

static void take_snapshot(Top *top, TopSnapshot *snapshot)
{
    TopQuery *query = &top->query;
    TopSnapshot *kept = query->in_detail ? &top->detail : &top->list;

    top->subject_gone = query->in_detail && cJSON_GetArraySize(snapshot->rows) == 0;
    if (top->subject_gone)
        return;
    top_snapshot_done(kept);
    *kept = *snapshot;
    *snapshot = (TopSnapshot){ 0 };
    if (query->in_detail)
        return;
    top_settle(query, kept->rows);

    /* If the followed subject has gone, the one that has its place is followed. */
    if (query->followed.query[0] || query->selected > 0)
        top_identify(query->kind, cJSON_GetArrayItem(kept->rows, query->selected), &query->followed);
}

static void finish_fetch(Job *job)
{
    Fetch *fetch = (Fetch *)job;
    Top *top = &fetch->session->top;

    fetch->session->client = TAKE_POINTER(fetch->client);
    fetch->session->changed = true;
    if (fetch->result < 0) {
        error_set(&top->problem, fetch->result, "%s",
                  fetch->result == -ECONNREFUSED ? "the daemon has gone away" : fetch->error.message);
        return;
    }
    top->problem.message[0] = '\0';
    cJSON_Delete(top->host);
    top->host = TAKE_POINTER(fetch->snapshot.host);
    if (fetch->question == top->question)
        take_snapshot(top, &fetch->snapshot);
}

static void release_fetch(Job *job)
{
    Fetch *fetch = (Fetch *)job;

    client_free(fetch->client);
    top_snapshot_done(&fetch->snapshot);
}

static void start_fetch(Session *session)
{
    Fetch *fetch = malloc(sizeof *fetch);

    if (!fetch)
        return;
    *fetch = (Fetch){
        .job = { .run = run_fetch, .finish = finish_fetch, .release = release_fetch },
        .session = session,
        .client = TAKE_POINTER(session->client),
        .query = session->top.query,
        .question = session->top.question,
    };
    session->top.wants_fetch = false;
    session->fetch_time = clock_since_boot();
    worker_submit(session->worker, &fetch->job);
}

static void keep_fetching(Session *session)
{
    Top *top = &session->top;

    if (session->client &&
        clock_since_boot() - session->fetch_time >= (top->wants_fetch ? MIN_GAP_SECONDS : REFRESH_SECONDS))
        start_fetch(session);
    if (!session->client)
        worker_collect(session->worker);
    if (!session->client && clock_since_boot() - session->fetch_time > LATE_SECONDS &&
        !top->problem.message[0]) {
        error_set(&top->problem, -ETIMEDOUT, "the daemon does not answer");
        session->changed = true;
    }
}

static void loop(Session *session)
{
    top_draw(&session->top);
    do {
        for (Key key; terminal_read(&key); session->changed = true)
            if (!top_press(&session->top, key))
                return;
        keep_fetching(session);
        if (session->changed)
            top_draw(&session->top);
        session->changed = false;
    } while (terminal_wait(session->client ? IDLE_WAIT_MS : BUSY_WAIT_MS));
}

static void session_done(Session *session)
{
    worker_free(session->worker);
    client_free(session->client);
    cJSON_Delete(session->top.host);
    top_snapshot_done(&session->top.list);
    top_snapshot_done(&session->top.detail);
}

static int run(const Invocation *invocation, Error *error)
{
    CLEANUP(session_done)
    Session session = { .top.query = { .kind = SUBJECT_PROCESS, .sort = FIELD_CONSUMPTION } };
    double at = NAN;

    int r = invocation_moment(invocation, "at", &at, error);
    session.top.query.at = isnan(at) ? 0 : fmax(at, 1);
    if (r >= 0)
        r = terminal_check(error);
    if (r >= 0)
        r = client_get(invocation->client, "/api/v1/host", &session.top.host, error);
    /* A fetch that hangs outlives the command, and so needs a client that does too. */
    if (r >= 0)
        r = client_copy(invocation->client, &session.client, error);
    if (r >= 0 && !(session.worker = worker_new()))
        r = error_set(error, -ENOMEM, "out of memory");
    if (r >= 0)
        r = terminal_open(error);
    if (r < 0)
        return r;
    loop(&session);
    terminal_close();
    return 0;
}

const Command top_command = {
    .name = "top",
    .summary = "Show processes, groups, cgroups and pools live, on the whole screen",
    .example = "memmon top",
    .asks_daemon = true,
    .options = { { "at", "TIME", "start in the past, such as 03:12; the key n returns" } },
    .run = run,
};
