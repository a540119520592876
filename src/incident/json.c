#include "incident/json.h"

#include <stdio.h>

#include "base/cjson.h"
#include "base/text.h"
#include "model/selection.h"
#include "render/pprof.h"
#include "render/subject.h"

#define FIRST_PREFIX "\"first\":"

const char *const certainty_names[] = {
    [VICTIM_UNKNOWN] = "unknown",
    [VICTIM_INFERRED] = "inferred",
    [VICTIM_CONFIRMED] = "confirmed",
    [VICTIM_NONE] = "",
};

/* Any other member is one of the facts, unless it is a plain value from a later release. */
static const char *const own_keys[] = {
    "version",     "id",           "time",          "first_time", "count",
    "kind",        "victim",       "pid",           "comm",       "group",
    "unit",        "container_id", "pod_uid",       "cgroup",     "consumption_bytes",
    "limit_bytes", "limit_kind",   "limit_cgroup",  "oom_error",  "owner_uid",
    "has_heap",    "neighbours",   "heap",          "heap_views", "killer",
    "why",         "program",      "pool",          "used_bytes", "stall_ratio",
    "has_first",   "first",        "pod_namespace", "pod_name",   "container_name",
};
static const char *const plain_fact_keys[] = { "process", "forecast", "history_subject" };

static bool is_word(const char *text, const char *letters, size_t size)
{
    size_t length = strspn(text, letters);

    return length > 0 && length < size && text[length] == '\0';
}

bool incident_id_is_valid(const char *id)
{
    return is_word(id, "0123456789-abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ", INCIDENT_ID_SIZE);
}

static void write_members(Json *json, const char *members)
{
    if (!members[0])
        return;
    buffer_append_text(json->output, json->needs_comma ? "," : "");
    buffer_append_text(json->output, members);
    json->needs_comma = true;
}

static void write_summary(Json *json, const IncidentSummary *summary)
{
    json_string(json, "kind", incident_kind_names[summary->kind]);
    json_string(json, "killer", summary->killer);
    json_string(json, "victim", certainty_names[summary->certainty]);
    json_number(json, "pid", summary->pid != 0 ? (double)summary->pid : NAN, 0);
    json_string(json, "comm", summary->comm);
    json_string(json, "program", summary->program);
    json_string(json, "group", summary->group);
    json_string(json, "unit", summary->unit);
    json_string(json, "container_id", summary->container_id);
    json_string(json, "pod_uid", summary->pod_uid);
    render_pod_names(json, summary->names);
    json_string(json, "cgroup", summary->cgroup);
    json_number(json, "consumption_bytes", summary->consumption_bytes, 0);
    json_number(json, "limit_bytes", summary->limit_bytes, 0);
    json_string(json, "limit_kind", summary->limit_kind);
    json_string(json, "limit_cgroup", summary->limit_cgroup);
    json_string(json, "pool", summary->pool);
    json_number(json, "used_bytes", summary->used_bytes, 0);
    json_number(json, "stall_ratio", summary->stall_share, 2);
    json_string(json, "oom_error", summary->oom_error);
    if (!summary->owner_is_implied)
        json_number(json, "owner_uid", summary->owner, 0);
    json_bool(json, "has_heap", summary->has_heap);
    write_members(json, summary->later_members);
}

static void write_view(Json *json, const char *key, const Incident *incident, HeapView view)
{
    if (!incident->evidence.heap[view].data)
        return;
    json_open_object(json, key);
    write_members(json, incident->evidence.heap[view].data);
    if (!incident->evidence.omits_symbols_pending)
        json_bool(json, "symbols_pending", incident->symbols_pending);
    json_close_object(json);
}

static void write_evidence(Json *json, const Incident *incident, IncidentParts parts)
{
    const Evidence *evidence = &incident->evidence;

    write_members(json, buffer_text(&evidence->facts));
    write_members(json, parts & PART_NEIGHBOURS ? buffer_text(&evidence->neighbours) : "\"neighbours\":[]");
    /* It may tell of the mappings of the victim and of its neighbours. */
    write_members(json, (parts & PARTS_ALL) == PARTS_ALL && evidence->why.data ? evidence->why.data
                                                                               : "\"why\":null");
    if (!(parts & PART_HEAP) || !evidence->heap[VIEW_LIVE].data) {
        json_string(json, "heap", NULL);
        json_string(json, "heap_views", NULL);
        return;
    }
    write_view(json, "heap", incident, VIEW_LIVE);
    json_open_object(json, "heap_views");
    for (HeapView view = VIEW_LIVE + 1; view < VIEW_COUNT; view++)
        write_view(json, heap_view_names[view], incident, view);
    json_close_object(json);
}

void incident_render(Json *json, const Incident *incident, IncidentParts parts, const char *withheld)
{
    json_open_object(json, NULL);
    json_number(json, "version", INCIDENT_VERSION, 0);
    json_string(json, "id", incident->id);
    json_number(json, "time", incident->time, 3);
    json_number(json, "first_time", incident->first_time, 3);
    json_number(json, "count", incident->count, 0);
    json_bool(json, "has_first", incident->has_first);
    write_summary(json, incident->summary);
    if (parts & PART_FACTS)
        write_evidence(json, incident, parts);
    if (parts & PART_FIRST)
        write_members(json, buffer_text(&incident->evidence.first));
    if (withheld)
        json_string(json, "withheld", withheld);
    json_close_object(json);
}

void incident_render_as_first(const Incident *incident, Buffer *output)
{
    Incident first = *incident;

    first.time = incident->summary->time;
    first.count = 1;
    first.symbols_pending = false;
    buffer_append_text(output, FIRST_PREFIX);
    incident_render(&(Json){ .output = output }, &first, PARTS_ALL, NULL);
}

int incident_parse_first(const Incident *incident, Incident **ret, Error *error)
{
    const char *text = skip_prefix(buffer_text(&incident->evidence.first), FIRST_PREFIX);

    return text ? incident_parse(incident->id, text, strlen(text), true, ret, error)
                : error_set(error, -ENOENT, "it has no earlier evidence");
}

int incident_render_heap(const Incident *incident, HeapView view, Buffer *output)
{
    write_view(&(Json){ .output = output }, NULL, incident, view);
    return !incident->evidence.heap[view].data ? -ENODATA : output->failed ? -ENOMEM : 0;
}

static void keep_member(Buffer *members, const cJSON *item)
{
    if (!item || !is_word(item->string, "abcdefghijklmnopqrstuvwxyz0123456789_", 64))
        return;

    CLEANUP(freep) char *value = cJSON_PrintUnformatted(item);
    members->failed |= !value;
    if (value)
        buffer_printf(members, "%s\"%s\":%s", members->length > 0 ? "," : "", item->string, value);
}

/* `facts` may be NULL. */
static void keep_other_members(const cJSON *root, Buffer *later, Buffer *facts)
{
    const cJSON *item;

    cJSON_ArrayForEach (item, root) {
        bool is_fact = cJSON_IsObject(item) || cJSON_IsArray(item) ||
                       text_find(item->string, plain_fact_keys, ARRAY_SIZE(plain_fact_keys)) >= 0;

        if (text_find(item->string, own_keys, ARRAY_SIZE(own_keys)) < 0 && (facts || !is_fact))
            keep_member(is_fact ? facts : later, item);
    }
}

static void keep_view(Buffer *members, const cJSON *heap)
{
    const cJSON *item;

    if (!cJSON_IsObject(heap))
        return;
    buffer_append_text(members, ""); /* an empty view is still a view */
    cJSON_ArrayForEach (item, heap)
        if (!streq(item->string, "symbols_pending"))
            keep_member(members, item);
}

/* The summary points into the tree. */
static IncidentSummary read_summary(const cJSON *root)
{
    const cJSON *process = member(root, "process");
    bool owner_is_implied = !member(root, "owner_uid");
    double owner = owner_is_implied ? member_figure(process, "uid") : member_figure(root, "owner_uid");
    double time = member_figure(root, "time"), pid = member_figure(root, "pid");
    int certainty = text_find(member_or_empty(root, "victim"), certainty_names, ARRAY_SIZE(certainty_names));
    IncidentKind kind = (IncidentKind)incident_kind_from_name(member_or_empty(root, "kind"));

    return (IncidentSummary){
        .kind = kind,
        /* 0.1.0 knew of no other. */
        .killer =
            kind == INCIDENT_OOM_KILL ? member_text(root, "killer") ?: killer_names[KILLER_KERNEL] : NULL,
        .certainty = certainty < 0 || (certainty == VICTIM_NONE && incident_is_death(kind))
                         ? VICTIM_UNKNOWN
                         : (Certainty)certainty,
        .pid = pid <= INT32_MAX ? (pid_t)pid : 0,
        .owner = owner < UID_UNKNOWN ? (uid_t)owner : 0,
        .owner_is_implied = owner_is_implied,
        .has_heap = cJSON_IsTrue(member(root, "has_heap")),
        .time = time,
        .age_seconds = time - member_figure(process, "start_time_seconds"),
        .consumption_bytes = member_figure(root, "consumption_bytes"),
        .limit_bytes = member_figure(root, "limit_bytes"),
        .used_bytes = member_figure(root, "used_bytes"),
        .stall_share = member_figure(root, "stall_ratio"),
        .comm = member_text(root, "comm"),
        .program = member_text(root, "program") ?: member_text(root, "comm"),
        .pool = member_text(root, "pool"),
        .group = member_text(root, "group"),
        .unit = member_text(root, "unit"),
        .container_id = member_text(root, "container_id"),
        .pod_uid = member_text(root, "pod_uid"),
        .names = { member_text(root, "pod_namespace"), member_text(root, "pod_name"),
                   member_text(root, "container_name") },
        .cgroup = member_text(root, "cgroup"),
        .limit_kind = member_text(root, "limit_kind"),
        .limit_cgroup = member_text(root, "limit_cgroup"),
        .oom_error = member_text(root, "oom_error"),
    };
}

static int read_incident(const cJSON *root, bool with_evidence, Incident *incident)
{
    CLEANUP(buffer_done) Buffer later = { 0 };
    IncidentSummary summary = read_summary(root);
    Evidence *evidence = &incident->evidence;
    const cJSON *pending = member(member(root, "heap"), "symbols_pending");

    keep_other_members(root, &later, with_evidence ? &evidence->facts : NULL);
    if (with_evidence) {
        keep_member(&evidence->neighbours, member(root, "neighbours"));
        keep_member(&evidence->why, member(root, "why"));
        keep_member(&evidence->first, member(root, "first"));
        keep_view(&evidence->heap[VIEW_LIVE], member(root, "heap"));
        for (HeapView view = VIEW_LIVE + 1; view < VIEW_COUNT; view++)
            keep_view(&evidence->heap[view], member(member(root, "heap_views"), heap_view_names[view]));
        evidence->omits_symbols_pending = !pending;
    }
    summary.later_members = later.data;
    incident->summary = incident_summary_copy(&summary);
    incident->time = summary.time;
    incident->first_time = fmin(member_figure(root, "first_time"), summary.time);
    incident->count = member_figure(root, "count");
    incident->has_first = cJSON_IsObject(member(root, "first"));
    incident->symbols_pending = cJSON_IsTrue(pending);
    return !incident->summary || later.failed || evidence_failed(evidence) ? -ENOMEM : 0;
}

static bool is_valid_text(const char *text, size_t length)
{
    size_t offset = 0, step;
    uint32_t code_point;

    while (offset < length && text[offset] && (step = utf8_decode(text + offset, &code_point)) > 0)
        offset += step;
    return offset == length;
}

static int check(const cJSON *root, const char *id, Error *error)
{
    double version = member_figure(root, "version");

    if (!cJSON_IsObject(root))
        return error_set(error, -EBADMSG, "it is not one JSON object");
    if (version > INCIDENT_VERSION)
        return error_set(error, -EPROTONOSUPPORT, "it has version %g, from a later release", version);
    if (version != INCIDENT_VERSION || isnan(member_figure(root, "time")) ||
        !(member_figure(root, "count") >= 1) || incident_kind_from_name(member_or_empty(root, "kind")) < 0)
        return error_set(error, -EBADMSG, "its version, time, count or kind is missing or wrong");
    if (!streq(member_or_empty(root, "id"), id))
        return error_set(error, -EBADMSG, "its id is not its name");
    return 0;
}

int incident_parse(const char *id, const char *text, size_t length, bool with_evidence, Incident **ret,
                   Error *error)
{
    errno = 0; /* cJSON tells a failed allocation from bad text in no other way */
    CLEANUP(cJSON_Deletep)
    cJSON *root = is_valid_text(text, length) ? cJSON_ParseWithOpts(text, NULL, true) : NULL;
    if (!root && errno == ENOMEM)
        return error_set(error, -ENOMEM, "out of memory");
    int r = check(root, id, error);
    if (r < 0)
        return r;
    if (json_escapes_nul(text))
        return error_set(error, -EBADMSG, "a string holds a NUL character");

    CLEANUP(incident_freep) Incident *incident = calloc(1, sizeof *incident);
    if (!incident || read_incident(root, with_evidence, incident) < 0)
        return error_set(error, -ENOMEM, "out of memory");
    snprintf(incident->id, sizeof incident->id, "%s", id);
    incident->file_bytes = length;
    *ret = TAKE_POINTER(incident);
    return 0;
}

/* An inlined frame shares its offset with the next, so only a frame with no name keeps that. */
static int add_frame(Profile *profile, int parent, const cJSON *frame)
{
    Module module = { .named = true, .path = member_or_empty(frame, "module") };
    double number = member_figure(frame, "line");
    SourceLine line = { member_or_empty(frame, "function"), member_or_empty(frame, "file"),
                        number <= INT32_MAX ? (unsigned)number : 0 };
    const char *build_id = member_or_empty(frame, "build_id");

    if (is_word(build_id, "0123456789abcdef", sizeof module.build_id))
        snprintf(module.build_id, sizeof module.build_id, "%s", build_id);
    int index = profile_module(profile, &module);
    uint64_t offset = line.function[0] ? source_line_address(source_line_hash(&line), &line, false)
                                       : strtoull(member_or_empty(frame, "offset"), NULL, 16);
    return index < 0 ? index
                     : profile_named_node(profile, (uint32_t)parent, (uint32_t)index, offset, &line, false);
}

static int add_stack(Profile *profile, const cJSON *item)
{
    const cJSON *frames = member(item, "frames");
    SourceLine type = { member_or_empty(item, "type"), "", 0 };
    unsigned marks = (streq(member_or_empty(item, "source"), "mmap") ? TABLE_MARK_MAPPED : 0) |
                     (cJSON_IsTrue(member(item, "cut")) ? TABLE_MARK_CUT : 0);
    int node = 0;

    /* From the outermost: the list's first member points back to its last. */
    for (const cJSON *frame = cJSON_IsArray(frames) && frames->child ? frames->child->prev : NULL;
         frame && node >= 0; frame = frame == frames->child ? NULL : frame->prev)
        node = add_frame(profile, node, frame);
    if (node >= 0 && type.function[0]) {
        /* The type has no module of its own, and so joins the frame that allocated it. */
        const char *path = member_or_empty(cJSON_GetArrayItem(frames, 0), "module");
        int module = profile_module(profile, &(Module){ .named = true, .path = path });

        node = module < 0 ? module
                          : profile_named_node(profile, (uint32_t)node, (uint32_t)module,
                                               source_line_address(source_line_hash(&type), &type, true),
                                               &type, true);
    }

    Stack *stack = node < 0 ? NULL : profile_stack(profile, (uint32_t)node, marks);
    if (!stack)
        return -ENOMEM;
    stack->born.bytes += fmax(member_figure(item, "bytes"), 0);
    stack->born.objects += fmax(member_figure(item, "objects"), 0);
    return 0;
}

int incident_render_pprof(const Incident *incident, HeapView view, Buffer *output)
{
    CLEANUP(buffer_done) Buffer text = { 0 };
    int r = incident_render_heap(incident, view, &text);

    if (r < 0)
        return r;

    CLEANUP(cJSON_Deletep) cJSON *heap = cJSON_Parse(text.data);
    CLEANUP(profile_freep) Profile *profile = profile_new(); /* points into the tree */
    const cJSON *stack;

    buffer_done(&text);
    if (!heap || !profile)
        return -ENOMEM;
    profile->unix_time = fmin(fmax(member_figure(heap, "time"), 0), UINT32_MAX);
    profile->sample_bytes =
        fmin(fmax(member_figure(heap, "sample_bytes"), 0), (double)TABLE_MAX_SAMPLE_BYTES);
    cJSON_ArrayForEach (stack, member(heap, "stacks"))
        if (add_stack(profile, stack) < 0)
            return -ENOMEM;
    profile_narrow(profile, VIEW_ALL, SIZE_MAX);
    return pprof_render(profile, (PprofOptions){ .view = view }, output);
}
