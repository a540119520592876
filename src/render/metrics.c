#include "render/metrics.h"

#include <errno.h>
#include <stdio.h>

#include "model/export.h"
#include "model/pool.h"
#include "render/incidents.h"
#include "render/limit-alerts.h"
#include "render/process-exporter.h"
#include "runtime/info.h"
#include "runtime/jvm/state.h"

/* A family's series must be together, so each subject is read once and then visited for each field. */
typedef struct Row {
    size_t labels_offset;
    const Subject *subject;
    Figures figures;
} Row;

typedef struct Sheet {
    Row *rows;
    size_t count;
    size_t capacity;
    Buffer labels; /* each row's, terminated */
} Sheet;

static void sheet_done(Sheet *sheet)
{
    free(sheet->rows);
    buffer_done(&sheet->labels);
}

static int sheet_add(Sheet *sheet, const Model *model, const Subject *subject)
{
    Labels labels;

    if (array_reserve(&sheet->rows, &sheet->capacity, sheet->count + 1, sizeof(Row)) < 0)
        return -ENOMEM;
    Row *row = &sheet->rows[sheet->count++];
    row->subject = subject;
    row->labels_offset = sheet->labels.length;
    subject_figures(model, subject, &row->figures);
    subject_labels(subject, &labels);
    for (size_t i = 0; i < labels.count; i++)
        exposition_append_label(&sheet->labels, row->labels_offset, labels.items[i].name,
                                labels.items[i].value);
    buffer_append(&sheet->labels, "", 1);
    return sheet->labels.failed ? -ENOMEM : 0;
}

/* A sample with one more label than its row has. */
static void render_split(Exposition *exposition, const Sheet *sheet, const Row *row, Label label,
                         double value)
{
    CLEANUP(buffer_done) Buffer labels = { 0 };

    buffer_append_text(&labels, sheet->labels.data + row->labels_offset);
    exposition_append_label(&labels, 0, label.name, label.value);
    exposition_sample(exposition, buffer_text(&labels), value, 0);
    exposition->output->failed |= labels.failed;
}

static void render_agents(Exposition *exposition, const Sheet *processes)
{
    exposition_family(exposition, "memmond_process_agent_info", "Always 1, for a process that has an agent.");
    for (const Row *row = processes->rows; row && row < processes->rows + processes->count; row++)
        for (AgentKind kind = 0; kind < AGENT_KINDS; kind++)
            if (((const Process *)row->subject)->agents & 1U << kind)
                render_split(exposition, processes, row, (Label){ "agent", runtime_infos[kind]->name }, 1);
}

static void render_cgroup_names(Exposition *exposition, const Sheet *cgroups)
{
    exposition_family(exposition, "memmond_cgroup_names_info",
                      "Always 1, with a pod's or container's names.");
    for (const Row *row = cgroups->rows; row && row < cgroups->rows + cgroups->count; row++) {
        const PodNames *names = &((const Cgroup *)row->subject)->placement->names;
        CLEANUP(buffer_done) Buffer labels = { 0 };

        if (!names->pod_name)
            continue;
        buffer_append_text(&labels, cgroups->labels.data + row->labels_offset);
        exposition_append_label(&labels, 0, "pod_namespace", names->pod_namespace);
        exposition_append_label(&labels, 0, "pod_name", names->pod_name);
        exposition_append_label(&labels, 0, "container_name", names->container_name ?: "");
        exposition_sample(exposition, buffer_text(&labels), 1, 0);
        exposition->output->failed |= labels.failed;
    }
}

static void render_field(Exposition *exposition, const Sheet *sheet, const Row *row, FieldId id)
{
    if (id != FIELD_OOM_ERRORS) {
        exposition_sample(exposition, sheet->labels.data + row->labels_offset,
                          field_metric_value(id, row->figures.values[id]), field_decimals(id));
        return;
    }
    OomErrors errors = pool_oom_errors((const Pool *)row->subject);
    for (size_t i = 0; i < errors.count; i++)
        render_split(exposition, sheet, row, (Label){ "kind", errors.kinds[i] }, errors.counts[i]);
}

static int render_subjects(Exposition *exposition, const Model *model, SubjectKind kind)
{
    CLEANUP(sheet_done) Sheet sheet = { 0 };
    const Subject *subject;

    SUBJECT_FOREACH (subject, model, kind)
        if (export_includes(subject) && sheet_add(&sheet, model, subject) < 0)
            return -ENOMEM;

    for (FieldId id = 0; id < FIELD_COUNT; id++) {
        if (!field_applies(id, kind) || model->settings->export.excluded_fields[id])
            continue;
        char name[96];
        snprintf(name, sizeof name, "memmond_%s_%s", subject_names[kind].singular, field_metric_name(id));
        exposition_family(exposition, name, fields[id].help);
        for (size_t i = 0; i < sheet.count; i++)
            render_field(exposition, &sheet, &sheet.rows[i], id);
    }
    if (kind == SUBJECT_PROCESS)
        render_agents(exposition, &sheet);
    if (kind == SUBJECT_CGROUP)
        render_cgroup_names(exposition, &sheet);
    return 0;
}

static void render_single(Exposition *exposition, const char *name, const char *help, double value)
{
    exposition_family(exposition, name, help);
    exposition_sample(exposition, "", value, 3);
}

static void render_counts(Exposition *exposition, const char *label, const char *const *names,
                          const uint64_t *counts, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        char labels[64];
        snprintf(labels, sizeof labels, "%s=\"%s\"", label, names[i]);
        exposition_sample(exposition, labels, (double)counts[i], 0);
    }
}

static void render_health(Exposition *exposition, const Model *model, double now)
{
    const Health *health = &model->health;

    exposition_family(exposition, "memmond_build_info", "Always 1, with the version as a label.");
    exposition_sample(exposition, "version=\"" PACKAGE_VERSION "\"", 1, 0);
    render_single(exposition, "memmond_snapshot_age_seconds", "Time since the latest poll.",
                  now - model->time);
    render_single(exposition, "memmond_polls_total", "Polls made.", (double)health->polls);
    render_single(exposition, "memmond_missed_polls_total", "Polls skipped because the daemon was late.",
                  (double)health->missed_polls);
    render_single(exposition, "memmond_held_descriptors", "Descriptors held open on processes.",
                  health->held_descriptors);
    render_single(exposition, "memmond_agents", "Processes that have an agent.", health->agents);
    render_single(exposition, "memmond_unreadable_jvms",
                  "JVMs that have no agent, and whose counters cannot be read.", jvm_count_unreadable(model));
    render_single(exposition, "memmond_refused_messages_total",
                  "Lines and connections refused on agent.sock.", (double)health->refused_messages);
    render_single(exposition, "memmond_dropped_log_lines_total", "Lines that the log could not take.",
                  (double)health->dropped_log_lines);
    render_single(exposition, "memmond_wrong_passwords_total",
                  "Requests refused for a wrong name or password.", (double)health->wrong_passwords);
    render_single(exposition, "memmond_reply_bytes", "Memory held by replies that are being made or sent.",
                  (double)health->reply_bytes);
    render_single(exposition, "memmond_notifications_sent_total", "Messages that a receiver has taken.",
                  (double)health->sent_notifications);
    render_single(exposition, "memmond_notification_failures_total", "Tries to send a message that failed.",
                  (double)health->failed_notifications);
    render_single(exposition, "memmond_notifications_waiting", "Messages that wait to be sent.",
                  health->waiting_notifications);
    render_single(exposition, "memmond_missing_sockets",
                  "Unix sockets that have been removed, and that the daemon cannot make again.",
                  health->missing_sockets);
    render_single(exposition, "memmond_cgroup_version",
                  "Version of the cgroup hierarchy with the memory controller, or 0.",
                  health->cgroup_version);
    render_single(exposition, "memmond_processes_hidden", "1 if hidepid hides the processes of other users.",
                  health->processes_hidden);
    render_single(exposition, "memmond_config_last_reload_successful",
                  "0 if the latest reload failed and the old settings apply.",
                  !health->reload_failed && !health->access_failed);

    exposition_family(exposition, "memmond_save_failing", "1 while these files cannot be saved.");
    for (SavedFile file = 0; file < SAVED_COUNT; file++)
        render_counts(exposition, "file", &saved_file_names[file], &(uint64_t){ health->save_failing[file] },
                      1);
    exposition_family(exposition, "memmond_denied_reads_total", "Reads refused for lack of privilege.");
    render_counts(exposition, "file", source_file_names, health->denied_reads, SOURCE_COUNT);
    exposition_family(exposition, "memmond_malformed_reads_total", "Reads that failed or made no sense.");
    render_counts(exposition, "file", source_file_names, health->malformed_reads, SOURCE_COUNT);
    exposition_family(exposition, "memmond_bound_hits_total",
                      "Times that one of the daemon's bounds applied.");
    render_counts(exposition, "bound", bound_names, health->bound_hits, BOUND_COUNT);
}

static void render_own_usage(Exposition *exposition, const OwnUsage *own)
{
    render_single(exposition, "process_cpu_seconds_total", "CPU time used by the daemon.", own->cpu_seconds);
    render_single(exposition, "process_resident_memory_bytes", "Resident memory of the daemon.",
                  own->resident_bytes);
    render_single(exposition, "process_virtual_memory_bytes", "Address space of the daemon.",
                  own->virtual_bytes);
    render_single(exposition, "process_open_fds", "Descriptors that the daemon has open.",
                  own->open_descriptors);
    render_single(exposition, "process_max_fds", "Descriptors that the daemon may open.",
                  own->max_descriptors);
    render_single(exposition, "process_start_time_seconds", "Unix time at which the daemon started.",
                  own->start_unix_time);
}

int metrics_render(const Model *model, MetricsFormat format, double now, Buffer *output)
{
    Exposition exposition = { .output = output, .format = format };

    for (SubjectKind kind = 0; kind < SUBJECT_KIND_COUNT; kind++)
        if (render_subjects(&exposition, model, kind) < 0)
            return -ENOMEM;
    if (render_limit_alerts(&exposition, model) < 0)
        return -ENOMEM;
    if (model->settings->export.process_exporter_names &&
        render_process_exporter_names(&exposition, model) < 0)
        return -ENOMEM;
    render_incident_counts(&exposition, model);
    render_health(&exposition, model, now);
    render_own_usage(&exposition, &model->health.own);
    exposition_end(&exposition);
    return output->failed ? -ENOMEM : 0;
}
