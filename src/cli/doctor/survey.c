#include "cli/doctor/survey.h"

#include <math.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/worker.h"
#include "cli/doctor/doctor.h"
#include "procfs/process.h"

#define SURVEY_SECONDS 5
#define SILENCE_SECONDS 1.5
#define START_SLACK_SECONDS 0.5

enum {
    MAX_MAPS_BYTES = 16 << 20,
    MAX_ANCESTORS = 32,
    MAX_WAITING = 64,
    PAUSE_MICROSECONDS = 500,
};

typedef struct Progress {
    size_t finished;
    double time;
} Progress;

typedef struct Look {
    Job job;
    pid_t pid;
    double start_unix_time;
    Sighting seen;
    Sighting *destination; /* for finish() alone, as is the next */
    Progress *progress;
} Look;

static bool descends_from_memmon(ProcStat stat)
{
    for (int i = 0; i < MAX_ANCESTORS && stat.parent > 0; i++) {
        CLEANUP(closep) int fd = proc_open_local(stat.parent);

        if (fd < 0 || proc_stat_read(fd, &stat) < 0)
            return false;
        if (streq(stat.comm, "memmon"))
            return true;
    }
    return false;
}

static int read_maps(int fd, Buffer *maps)
{
    int r = file_read_all_at(fd, "maps", MAX_MAPS_BYTES, maps);
    if (r < 0 || maps->length > 0)
        return r;

    pid_t thread = proc_find_live_thread(fd);
    CLEANUP(closep) int thread_fd = thread > 0 ? proc_open_thread(fd, thread) : -ESRCH;
    return thread_fd < 0 ? thread_fd : file_read_all_at(thread_fd, "maps", MAX_MAPS_BYTES, maps);
}

static SurveyState look_at(Look *look)
{
    CLEANUP(closep) int fd = proc_open_local(look->pid);
    CLEANUP(buffer_done) Buffer maps = { 0 };
    Sighting *seen = &look->seen;
    ProcStat stat = { 0 };

    /* Under hidepid, a process that exists has no folder, or a closed one. */
    if (fd < 0 || proc_stat_read(fd, &stat) < 0)
        return getsid(look->pid) >= 0 ? SURVEY_DENIED : SURVEY_GONE;
    if (!(fabs(clock_boot_unix_time() + proc_start_time(&stat) - look->start_unix_time) <
          START_SLACK_SECONDS))
        return SURVEY_GONE;

    int r = read_maps(fd, &maps);
    if (r < 0)
        return procfs_denied(r) ? SURVEY_DENIED : procfs_gone(r) ? SURVEY_GONE : SURVEY_SKIPPED;
    const char *text = buffer_text(&maps);
    seen->table = strstr(text, "/memfd:memmon ");
    seen->forked = stat.forked;
    for (AgentKind kind = 0; kind < AGENT_KINDS; kind++) {
        const RuntimeInfo *info = runtime_infos[kind];

        seen->loaded[kind] = strstr(text, strrchr(info->library, '/')) ||
                             (info->former_library && strstr(text, info->former_library));
        if (seen->loaded[kind])
            seen->under_run = descends_from_memmon(stat);
    }
    return SURVEY_READ;
}

static void run(Job *job)
{
    Look *look = (Look *)job;

    look->seen.state = look_at(look);
}

static void finish(Job *job)
{
    Look *look = (Look *)job;

    *look->destination = look->seen;
    look->progress->finished++;
    look->progress->time = clock_since_boot();
}

static bool submit(Worker *worker, Sighting *sighting, Progress *progress)
{
    Look *look = malloc(sizeof *look);

    if (!look)
        return false;
    sighting->state = SURVEY_WAITING;
    *look = (Look){
        .job = { .run = run, .finish = finish },
        .pid = listed_pid(sighting->process),
        .start_unix_time = member_number(sighting->process, "start_time_seconds"),
        .seen = *sighting,
        .destination = sighting,
        .progress = progress,
    };
    worker_submit(worker, &look->job);
    return true;
}

void survey_processes(Sighting *sightings, size_t count)
{
    Progress progress = { .time = clock_since_boot() };
    double deadline = progress.time + SURVEY_SECONDS;
    Worker *worker = worker_new();
    size_t submitted = 0;

    while (worker && clock_since_boot() < progress.time + SILENCE_SECONDS) {
        while (submitted < count && submitted - progress.finished < MAX_WAITING &&
               clock_since_boot() < deadline && submit(worker, &sightings[submitted], &progress))
            submitted++;
        if (progress.finished == submitted)
            break;
        worker_collect(worker);
        usleep(PAUSE_MICROSECONDS);
    }
    worker_free(worker);
}
