#include <unistd.h>

#include "harness.h"
#include "incident/store.h"
#include "model/stage.h"

#define START 1e9

static Stage stage;
static Store *state;
static IncidentStore *store;

/* The store has no folder before its first update, and keeps incidents in memory. */
static void start(const char *settings)
{
    stage = stage_new(settings);
    ck_assert_int_eq(store_new(stage.model, test_directory(), "/proc", &state, &(Error){ "" }), 0);
    store = incident_store_new(stage.model, state);
}

static void stop(void)
{
    incident_store_free(store);
    store_free(state);
    stage_done(&stage);
}

static IncidentSummary kill_of(const char *comm, pid_t pid, double seconds, double age_seconds)
{
    return (IncidentSummary){
        INCIDENT_OOM_KILL, .pid = pid,      .time = START + seconds, .age_seconds = age_seconds,
        .comm = comm,      .program = comm, .cgroup = "/web"
    };
}

static Incident *put(Incident *repeated, IncidentSummary event, int bytes)
{
    Evidence evidence = { 0 };

    buffer_printf(&evidence.facts, "\"history\":[%*d]", bytes, event.pid);
    Incident *incident = incident_store_put(store, repeated, &event, 1, &evidence, false);
    ck_assert(incident && !evidence.facts.data);
    return incident;
}

static void wait_for_saves(void)
{
    const Incident *incident;

    for (size_t i = 0; (incident = incident_store_at(store, i));)
        if (incident->saving) {
            usleep(1000);
            incident_store_update(store);
            i = 0;
        } else {
            i++;
        }
}

static void assert_pids(const char *expected)
{
    CLEANUP(buffer_done) Buffer pids = { 0 };

    for (size_t i = 0; incident_store_at(store, i); i++)
        buffer_printf(&pids, "%s%d", i > 0 ? " " : "", incident_store_at(store, i)->summary->pid);
    ck_assert_str_eq(buffer_text(&pids), expected);
}

static Incident *repeated_by(IncidentSummary event)
{
    return incident_store_find_repeated(store, &event);
}

static bool outdates(const Incident *incident, IncidentSummary event)
{
    return incident_is_outdated_by(incident, &event);
}

TEST(past_the_count_the_program_with_the_most_loses_its_oldest)
{
    const char *comms[] = { "rare", "often", "often", "often", "new" };

    start("incidents: {max_count: 3}");
    incident_store_update(store);
    for (int i = 0; i < 5; i++) {
        put(NULL, kill_of(comms[i], i + 1, i * 3600, 5), 0);
        wait_for_saves();
    }
    assert_pids("5 4 1");
    ck_assert(stage.model->health.bound_hits[BOUND_INCIDENTS] == 2);
    stop();
}

TEST(past_the_bytes_the_oldest_go_but_never_the_newest)
{
    start("incidents: {max_bytes: 1M}");
    incident_store_update(store);
    for (int i = 1; i <= 4; i++) {
        put(NULL, kill_of("web", i, i * 3600, 5), 400 << 10);
        wait_for_saves();
    }
    assert_pids("4 3");
    put(NULL, kill_of("web", 5, 5 * 3600, 5), 2 << 20);
    wait_for_saves();
    assert_pids("5");
    stop();
}

TEST(without_a_folder_incidents_take_at_most_8_mib)
{
    start("");
    for (int i = 1; i <= 4; i++)
        put(NULL, kill_of("web", i, i * 3600, 5), 3 << 20);
    assert_pids("4 3");
    stop();
}

TEST(a_stored_incident_leaves_its_evidence_on_disk_and_outlives_a_restart)
{
    CLEANUP(incident_loan_done) IncidentLoan loan = { .folder_fd = -1 };
    Error error;

    start("");
    incident_store_update(store);
    Incident *incident = put(NULL, kill_of("web", 7, 0, 5), 0);
    wait_for_saves();
    ck_assert(incident->stored && !incident_has_evidence(incident));
    incident_store_count(store, incident, 2, START + 1);
    ck_assert_int_eq(incident_store_save_now(store, &error), 0);
    ck_assert(!incident_has_evidence(incident));
    stop();

    start("");
    incident_store_update(store);
    ck_assert_int_eq(incident_store_lend(store, incident_store_at(store, 0), &loan), 0);
    stop();
    ck_assert_int_eq(incident_loan_read(&loan, &error), 0);
    ck_assert(loan.incident->count == 3 && loan.incident->first_time == START);
    ck_assert_str_eq(loan.incident->evidence.facts.data, "\"history\":[7]");
}

TEST(a_crash_loop_is_one_incident)
{
    start("");
    Incident *first = put(NULL, kill_of("web", 1, 0, 5), 0);
    for (int i = 1; i < 10; i++) {
        IncidentSummary event = kill_of("web", i + 1, i * 300, 5);

        ck_assert_ptr_eq(put(repeated_by(event), event, 0), first);
    }
    assert_pids("10");
    ck_assert(first->count == 10 && first->first_time == START && first->time == START + 2700);
    ck_assert(repeated_by(kill_of("", 0, 2800, NAN)) && !repeated_by(kill_of("web", 11, 3301, 5)));
    stop();
}

TEST(a_repeat_has_the_same_kind_program_and_place)
{
    IncidentSummary event = kill_of("web", 1, 0, 5);

    start("");
    put(NULL, event, 0);
    ck_assert(repeated_by(event) && !repeated_by(kill_of("other", 1, 0, 5)));
    event.kind = INCIDENT_CRITICAL_ALERT;
    ck_assert(!repeated_by(event));

    event = kill_of("web", 1, 0, 5);
    event.cgroup = "/container-1";
    ck_assert(!repeated_by(event));
    event.pod_uid = "pod";
    Incident *in_pod = put(NULL, event, 0);
    event.cgroup = "/container-2";
    ck_assert_ptr_eq(repeated_by(event), in_pod);
    stop();
}

TEST(the_death_of_an_old_process_stays_apart_from_the_loop_that_follows)
{
    start("");
    put(NULL, kill_of("web", 1, 0, 3600), 0);
    ck_assert(!repeated_by(kill_of("web", 2, 10, 5)));
    ck_assert(repeated_by(kill_of("web", 2, 0.25, 5)) && repeated_by(kill_of("web", 1, 10, 3610)));
    stop();
}

TEST(a_repeat_brings_new_evidence_only_if_it_tells_more)
{
    start("");
    Incident *known = put(NULL, kill_of("web", 1, 0, 5), 0);
    ck_assert(outdates(known, kill_of("web", 2, 1, 5)) && !outdates(known, kill_of("web", 2, 0.25, 5)));
    ck_assert(outdates(known, kill_of("web", 1, 60, 65)) && !outdates(known, kill_of("web", 1, 59, 64)));
    ck_assert(!outdates(known, kill_of("web", 2, 100, NAN)));

    Incident *unseen = put(NULL, kill_of("cron", 3, 0, NAN), 0);
    ck_assert(outdates(unseen, kill_of("cron", 4, 0, 5)) && !outdates(unseen, kill_of("", 0, 100, NAN)));
    stop();
}

TEST(of_processes_that_die_together_the_largest_gives_the_evidence)
{
    IncidentSummary worker = kill_of("server", 2, 100, 50), master = kill_of("server", 1, 101, 50);

    worker.consumption_bytes = 200e6;
    master.consumption_bytes = 20e6;
    ck_assert(!incident_is_outdated_by(&(Incident){ .summary = &worker }, &master));
    master.time = worker.time;
    ck_assert(incident_is_outdated_by(&(Incident){ .summary = &master }, &worker));
}
