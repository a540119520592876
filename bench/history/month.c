/* Writes the history of a made-up host, up to now, through the daemon's own recording and writer.
 *
 *   month FOLDER DAYS PROCESSES MAX_MIB
 *
 * The processes are in 50 groups, a tenth of them but at most 100 keep changing, and one is replaced each
 * minute. Each day at noon of its own time, the group "spike" holds 800 MiB for one sample. It prints the
 * most that the files took, and the time of the first spike. */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "history/recording.h"
#include "history/writer.h"
#include "model/host.h"
#include "model/lifecycle.h"
#include "model/process.h"

enum {
    GROUPS = 50,
    MAX_CHANGING = 100,
    STEP_SECONDS = 5,
    /* To save time, until the last hour. The journal is all that this changes. */
    QUICK_BATCH_SECONDS = 300,
    DAY = 86400,
    FIRST_PID = 10000000,
};

typedef struct Month {
    Model *model;
    Recording recording;
    HistoryWriter *writer;
    Process **processes;
    long count;
    pid_t last_pid;
    uint64_t random;
    double most_bytes;
} Month;

static double draw(Month *month)
{
    month->random = month->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (double)(month->random >> 40) / (1 << 24);
}

/* The estimator would take most of the time, so it gets only the first sample. */
static void set_size(Month *month, Subject *subject, double bytes)
{
    Model *model = month->model;

    if (!estimator_started(&subject->estimator))
        subject_sample(model, subject, bytes);
    subject->estimator.last_bytes = bytes;
    subject->estimator.peak_bytes = fmax(subject->estimator.peak_bytes, bytes);
    track_sample(&subject->track, subject->serial, model->time, bytes, model->segments);
}

static void resize(Month *month, Process *process, double bytes)
{
    Subject *group = &process->group->subject, *host = &month->model->host->subject;
    double change = bytes - process->subject.estimator.last_bytes;

    set_size(month, &process->subject, bytes);
    group->estimator.last_bytes += change;
    host->estimator.last_bytes += change;
}

static Process *start_process(Month *month, const char *name, double bytes)
{
    ProcStat stat = { .start_ticks = (uint64_t)(month->model->time * (double)sysconf(_SC_CLK_TCK)) };

    snprintf(stat.comm, sizeof stat.comm, "%s", name);

    Process *process = process_new(month->model, ++month->last_pid, &stat);
    Group *group = group_get(month->model, name);
    if (!process || !group)
        errx(1, "out of memory");
    process->status.uid = process->status.owner = 0;
    process_set_group(process, group);
    resize(month, process, bytes);
    return process;
}

static void replace_process(Month *month, long index)
{
    char name[16];

    if (month->processes[index]) {
        resize(month, month->processes[index], 0);
        process_free(month->model, month->processes[index]);
    }
    snprintf(name, sizeof name, "service-%02ld", index % GROUPS);
    month->processes[index] = start_process(month, name, 4096 * floor(2000 + 50000 * draw(month)));
}

static void save(Month *month)
{
    static const char *const files[] = { HISTORY_FILE, HISTORY_FILE "-wal", HISTORY_FILE "-shm" };
    double bytes = 0;
    Error error;

    recording_seal(&month->recording);
    for (Batch *batch = month->recording.sealed; batch; batch = batch->next)
        if (history_write(month->writer, batch, &month->model->settings->history, &error) < 0)
            errx(1, "%s", error.message);
    batches_free(TAKE_POINTER(month->recording.sealed));
    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        struct stat status;

        bytes += fstatat(month->writer->folder_fd, files[i], &status, 0) == 0 ? (double)status.st_size : 0;
    }
    month->most_bytes = fmax(month->most_bytes, bytes);
}

static void poll_once(Month *month, long second)
{
    Process *spike = process_find(month->model, FIRST_PID + 1);
    Subject *subject;

    resize(month, spike, second % DAY == DAY / 2 ? 800 * MIB : MIB);
    for (long i = 0; second == 0 && i < month->count; i++)
        replace_process(month, i);
    if (second > 0 && second % 60 == 0)
        replace_process(month, second / 60 % month->count);
    for (long i = 0; i < MIN(month->count / 10, MAX_CHANGING); i++)
        resize(
            month, month->processes[i],
            fmax(month->processes[i]->subject.estimator.last_bytes + 4096 * round(128 * (draw(month) - 0.5)),
                 MIB));
    for (SubjectKind kind = SUBJECT_HOST; kind <= SUBJECT_GROUP; kind++)
        SUBJECT_FOREACH (subject, month->model, kind)
            if (!subject->unlisted)
                set_size(month, subject, subject->estimator.last_bytes);
    month->model->health.polls++;
}

int main(int argc, char **argv)
{
    Settings *settings = NULL;
    Error error;

    if (argc != 5 || settings_parse("", "", 0, &(Overrides){ 0 }, &settings, &error) < 0)
        errx(2, "usage: month FOLDER DAYS PROCESSES MAX_MIB");
    settings->history.max_bytes = strtod(argv[4], NULL) * MIB;

    long seconds = strtol(argv[2], NULL, 10) * DAY;
    double boot_unix_time = floor(clock_seconds(CLOCK_REALTIME)) - (double)seconds - 1;
    Month month = { model_new(settings), .count = strtol(argv[3], NULL, 10), .last_pid = FIRST_PID };
    month.writer = history_writer_new(open(argv[1], O_PATH | O_DIRECTORY | O_CLOEXEC));
    month.processes = calloc((size_t)month.count, sizeof(Process *));
    if (!month.model || !month.writer || !month.processes)
        errx(1, "out of memory");
    month.model->start_time = 0;
    month.recording.model = month.model;
    events_subscribe(&month.model->events, recording_on_event, &month.recording);

    for (long second = 0; second <= seconds; second += STEP_SECONDS) {
        recording_begin_poll(&month.recording, (double)second, boot_unix_time);
        model_begin_poll(month.model, (double)second, boot_unix_time);
        if (second == 0)
            start_process(&month, "spike", MIB);
        poll_once(&month, second);
        if (second % QUICK_BATCH_SECONDS == 0 ||
            (seconds - second < 3600 && recording_is_due(&month.recording)))
            save(&month);
    }
    printf("%.0f %.0f\n", month.most_bytes, boot_unix_time + DAY / 2.0);
    recording_stop(&month.recording);
    history_writer_free(month.writer);
    model_free(month.model);
    settings_free(settings);
    free(month.processes);
    return 0;
}
