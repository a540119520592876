#include "why/surveyor.h"

#include <fcntl.h>

#include "why/finding.h"
#include "why/rise.h"
#include "why/survey-job.h"

/* Of a core. Credit piles up to the second figure, so that a question finds some. */
#define BUDGET_SHARE 0.01
#define MAX_CREDIT_SECONDS 0.5

/* After the last question or sign of danger. */
#define LINGER_SECONDS (10 * MINUTE_SECONDS)

#define MIN_WATCHED_BYTES (16 * MIB)

enum {
    MAX_SURVEYS = 64,
    MAX_UNASKED_SURVEYS = 48,
    MAX_RUNNING = 4,
    POLLS_BETWEEN_CHOICES = 5,
    MAX_POLLS_BETWEEN_READINGS = 60,
    POLLS_BETWEEN_ASKED_READINGS = 2,
};

struct Surveyor {
    Model *model;
    Worker *worker;
    int procfs_fd;
    SurveyBudget budget;
};

Surveyor *surveyor_new(Model *model, const char *procfs_path)
{
    Surveyor *surveyor = malloc(sizeof *surveyor);

    if (!surveyor)
        return NULL;
    *surveyor = (Surveyor){ model, worker_new(), open(procfs_path, O_PATH | O_DIRECTORY | O_CLOEXEC),
                            .budget.credit_seconds = MAX_CREDIT_SECONDS };
    if (surveyor->worker && surveyor->procfs_fd >= 0)
        return surveyor;
    surveyor_free(surveyor);
    return NULL;
}

void surveyor_free(Surveyor *surveyor)
{
    Survey *survey;

    if (!surveyor)
        return;
    worker_free(surveyor->worker);
    HASHMAP_FOREACH (survey, &surveyor->model->survey_by_serial)
        free(survey);
    hashmap_done(&surveyor->model->survey_by_serial);
    closep(&surveyor->procfs_fd);
    free(surveyor);
}

/* Drops one whose subject has gone or that nobody has wanted since then. Returns whether there was one. */
static bool drop_one(Model *model, double time)
{
    Survey *survey, *oldest = NULL;

    HASHMAP_FOREACH (survey, &model->survey_by_serial) {
        if (!hashmap_get(&model->by_serial, survey->serial))
            survey->wanted_time = -INFINITY;
        if (survey->wanted_time < (oldest ? oldest->wanted_time : time))
            oldest = survey;
    }
    if (!oldest)
        return false;
    hashmap_remove(&model->survey_by_serial, oldest->serial);
    free(oldest);
    return true;
}

/* Returns NULL if there is no room. */
static Survey *want(Model *model, const Subject *subject, size_t max_count)
{
    Hashmap *surveys = &model->survey_by_serial;
    Survey *survey = hashmap_get(surveys, subject->serial);

    if (!survey && surveys->count >= max_count && !drop_one(model, model->time - MINUTE_SECONDS)) {
        model->health.bound_hits[BOUND_SURVEYS]++;
        return NULL;
    }
    if (!survey &&
        (!(survey = calloc(1, sizeof *survey)) || hashmap_put(surveys, subject->serial, survey) < 0)) {
        model->health.bound_hits[BOUND_MEMORY]++;
        free(survey);
        return NULL;
    }
    survey->serial = subject->serial;
    survey->wanted_time = model->time;
    return survey;
}

static void read_if_due(Surveyor *surveyor, const Subject *subject, Survey *survey, double now,
                        double pause_seconds)
{
    if (survey->running || (survey->attempt_time > 0 && now - survey->attempt_time < pause_seconds))
        return;
    if (surveyor->budget.credit_seconds > 0 && surveyor->budget.running < MAX_RUNNING)
        survey_job_submit(surveyor->model, surveyor->worker, surveyor->procfs_fd, &surveyor->budget, subject,
                          survey, now);
}

/* The forecast may need longer to be sure than a large process needs to fill the room that is left. */
static bool is_in_danger(const Model *model, const Subject *subject)
{
    double bytes = subject->estimator.last_bytes;

    if (subject->unlisted || subject->silent)
        return false;
    if (subject->growing)
        return subject->kind == SUBJECT_PROCESS || subject_limit_owner(model, subject) == subject;
    return bytes >= MIN_WATCHED_BYTES && subject->headroom_bytes < 3 * bytes &&
           (subject->kind == SUBJECT_PROCESS || subject_limit_owner(model, subject) == subject) &&
           subject_rise(model, subject).bytes_per_second > 0;
}

static void watch(Surveyor *surveyor, const Subject *subject)
{
    Model *model = surveyor->model;
    Survey *survey = want(model, subject, MAX_UNASKED_SURVEYS);

    if (survey)
        read_if_due(surveyor, subject, survey, model->time,
                    fmin((survey->attempt_time - survey->first_time) / 8,
                         MAX_POLLS_BETWEEN_READINGS * model->settings->interval_seconds));
}

void surveyor_poll(Surveyor *surveyor)
{
    static const SubjectKind kinds[] = { SUBJECT_HOST, SUBJECT_CGROUP, SUBJECT_PROCESS };
    Model *model = surveyor->model;
    SurveyBudget *budget = &surveyor->budget;
    const Subject *subject;

    if (budget->running > 0)
        model->health.bound_hits[BOUND_WORKERS] += !worker_collect(surveyor->worker);
    budget->credit_seconds =
        fmin(budget->credit_seconds + BUDGET_SHARE * model->settings->interval_seconds, MAX_CREDIT_SECONDS);
    if (model->health.polls % POLLS_BETWEEN_CHOICES != 0)
        return;
    while (drop_one(model, model->time - LINGER_SECONDS))
        ;
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
        SUBJECT_FOREACH (subject, model, kinds[i])
            if (is_in_danger(model, subject))
                watch(surveyor, subject);
}

static bool prepare_one(Surveyor *surveyor, const Subject *subject, double asked_time, double now,
                        bool needs_growth)
{
    Model *model = surveyor->model;
    double pause = fmin(fmax(POLLS_BETWEEN_ASKED_READINGS * model->settings->interval_seconds, 0.5), 2);
    Survey *survey = want(model, subject, MAX_SURVEYS);

    if (!survey)
        return true;
    bool is_fresh = !survey->running && survey->attempt_time > 0 && survey->attempt_time > asked_time - pause;
    if (is_fresh && survey->error != -EAGAIN &&
        (survey->error < 0 || !needs_growth || survey_shows_growth(survey)))
        return true;
    read_if_due(surveyor, subject, survey, now, pause);
    return false;
}

bool surveyor_prepare(Surveyor *surveyor, const Subject *subject, double asked_time, double now)
{
    const Model *model = surveyor->model;

    if (subject->kind == SUBJECT_POOL)
        subject = &((const Pool *)subject)->process->subject;
    if (surveyor->budget.running > 0)
        worker_collect(surveyor->worker);

    const Subject *owner = subject_limit_owner(model, subject);
    const Process *leader = subject->kind == SUBJECT_PROCESS ? NULL : scope_find_leader(model, subject);
    const Survey *survey = survey_of(model, subject);
    bool rises = subject_rise(model, subject).bytes_per_second > 0;
    bool ready = prepare_one(surveyor, subject, asked_time, now,
                             subject->kind == SUBJECT_PROCESS &&
                                 (rises || (survey && survey_may_hide_growth(survey))));

    if (leader)
        ready &= prepare_one(surveyor, &leader->subject, asked_time, now,
                             rises && subject_rise(model, &leader->subject).bytes_per_second > 0);
    if (owner != subject && subject_is_near_limit(model, subject))
        ready &= prepare_one(surveyor, owner, asked_time, now, false);
    return ready;
}
