#include "incident/json.h"

#include <math.h>
#include <stdio.h>

#include "base/text.h"
#include "render/json.h"

/* Any other member is part of the head if it is a plain value, and else of the body. */
static const char *const own_keys[] = { "version", "id", "time", "first_time", "count" };
static const char *const body_keys[] = { "process", "forecast", "history_subject", "heap", "heap_views" };

void incident_free(Incident *incident)
{
    if (!incident)
        return;
    free(incident->head);
    free(incident->comm);
    free(incident->place);
    buffer_done(&incident->body);
    free(incident);
}

static bool is_word(const char *text, const char *letters, size_t size)
{
    size_t length = strspn(text, letters);

    return length > 0 && length < size && text[length] == '\0';
}

bool incident_id_is_valid(const char *id)
{
    return is_word(id, "0123456789-abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ", INCIDENT_ID_SIZE);
}

void incident_render(const Incident *incident, const Buffer *body, Buffer *output)
{
    Json json = { .output = output };

    json_open_object(&json, NULL);
    json_number(&json, "version", INCIDENT_VERSION, 0);
    json_string(&json, "id", incident->id);
    json_number(&json, "time", incident->time, 3);
    json_number(&json, "first_time", incident->first_time, 3);
    json_number(&json, "count", incident->count, 0);
    buffer_printf(output, ",%s", incident->head);
    if (body && body->length > 0) {
        buffer_append_text(output, ",");
        buffer_append(output, body->data, body->length);
    }
    json_close_object(&json);
}

static void append_member(Buffer *members, const cJSON *item)
{
    CLEANUP(freep) char *value = cJSON_PrintUnformatted(item);

    members->failed |= !value;
    if (value && is_word(item->string, "abcdefghijklmnopqrstuvwxyz0123456789_", 64))
        buffer_printf(members, "%s\"%s\":%s", members->length > 0 ? "," : "", item->string, value);
}

/* `body` may be NULL. */
static void split_members(const cJSON *root, Buffer *head, Buffer *body)
{
    const cJSON *item;

    cJSON_ArrayForEach (item, root) {
        bool large = cJSON_IsObject(item) || cJSON_IsArray(item) ||
                     text_find(item->string, body_keys, ARRAY_SIZE(body_keys)) >= 0;

        if (text_find(item->string, own_keys, ARRAY_SIZE(own_keys)) < 0 && (body || !large))
            append_member(large ? body : head, item);
    }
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

int incident_parse(const char *id, const char *text, size_t length, Incident **ret, Buffer *ret_body,
                   Error *error)
{
    const char *start = skip_prefix(text, "\xef\xbb\xbf") ? text + 3 : text; /* as some editors save it */
    errno = 0; /* cJSON tells a failed allocation from bad text in no other way */
    CLEANUP(cJSON_Deletep)
    cJSON *root = is_valid_text(text, length) ? cJSON_ParseWithOpts(start, NULL, true) : NULL;
    if (!root && errno == ENOMEM)
        return error_set(error, -ENOMEM, "out of memory");
    CLEANUP(incident_freep) Incident *incident = calloc(1, sizeof *incident);
    CLEANUP(buffer_done) Buffer head = { 0 };
    int r = check(root, id, error);

    if (r < 0)
        return r;
    if (json_escapes_nul(text))
        return error_set(error, -EBADMSG, "a string holds a NUL character");
    split_members(root, &head, ret_body);
    if (!incident || head.failed || (ret_body && ret_body->failed))
        return error_set(error, -ENOMEM, "out of memory");

    const cJSON *process = member(root, "process");
    const char *pod = member_or_empty(root, "pod_uid");
    double time = member_figure(root, "time"), pid = member_figure(root, "pid");
    /* Where the file names no owner, that is the process's user. */
    double owner =
        member(root, "owner_uid") ? member_figure(root, "owner_uid") : member_figure(process, "uid");
    *incident = (Incident){
        .time = time,
        .first_time = fmin(member_figure(root, "first_time"), time),
        .count = member_figure(root, "count"),
        .head = TAKE_POINTER(head.data),
        .kind = (IncidentKind)incident_kind_from_name(member_or_empty(root, "kind")),
        .pid = pid <= INT32_MAX ? (pid_t)pid : 0,
        .owner = owner >= 0 && owner < UID_UNKNOWN ? (uid_t)owner : 0,
        .comm = strdup(member_or_empty(root, "comm")),
        .place = strdup(pod[0] ? pod : member_or_empty(root, "cgroup")),
        .age_seconds = time - member_figure(process, "start_time_seconds"),
        .evidence_time = time,
        .names_pending = cJSON_IsTrue(member(incident_heap_view(root, VIEW_LIVE), "symbols_pending")),
        .file_bytes = length,
        .stored = true,
    };
    snprintf(incident->id, sizeof incident->id, "%s", id);
    if (!incident->comm || !incident->place)
        return error_set(error, -ENOMEM, "out of memory");
    if (ret)
        *ret = TAKE_POINTER(incident);
    return 0;
}

/* In a string the quotes would be escaped, so only the member itself can match. */
void incident_end_naming(Buffer *body)
{
    static const char pending[] = "\"symbols_pending\":true";
    const char *rest = buffer_text(body);
    Buffer ended = { .failed = body->failed };

    for (const char *match; (match = strstr(rest, pending)); rest = match + strlen(pending)) {
        buffer_append(&ended, rest, (size_t)(match - rest));
        buffer_append_text(&ended, "\"symbols_pending\":false");
    }
    buffer_append_text(&ended, rest);
    buffer_done(body);
    *body = ended;
}

const cJSON *incident_heap_view(const cJSON *incident, HeapView view)
{
    const cJSON *others = member(incident, "heap_views");
    const cJSON *heap = view == VIEW_LIVE ? member(incident, "heap") : member(others, heap_view_names[view]);

    return cJSON_IsObject(heap) ? heap : NULL;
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
    int node = 0;

    /* From the outermost: the list's first member points back to its last. */
    for (const cJSON *frame = cJSON_IsArray(frames) && frames->child ? frames->child->prev : NULL;
         frame && node >= 0; frame = frame == frames->child ? NULL : frame->prev)
        node = add_frame(profile, node, frame);
    if (node >= 0 && type.function[0]) {
        int module = profile_module(profile, &(Module){ .named = true, .path = "java" });

        node = module < 0 ? module
                          : profile_named_node(profile, (uint32_t)node, (uint32_t)module,
                                               source_line_address(source_line_hash(&type), &type, true),
                                               &type, true);
    }

    Stack *stack = node < 0 ? NULL : profile_stack(profile, (uint32_t)node);
    if (!stack)
        return -ENOMEM;
    stack->born.bytes += fmax(member_figure(item, "bytes"), 0);
    stack->born.objects += fmax(member_figure(item, "objects"), 0);
    return 0;
}

Profile *incident_heap_profile(const cJSON *heap)
{
    CLEANUP(profile_freep) Profile *profile = profile_new();
    const cJSON *stack;

    if (!profile)
        return NULL;
    profile->unix_time = fmin(fmax(member_figure(heap, "time"), 0), UINT32_MAX);
    profile->sample_bytes =
        fmin(fmax(member_figure(heap, "sample_bytes"), 0), (double)TABLE_MAX_SAMPLE_BYTES);
    cJSON_ArrayForEach (stack, member(heap, "stacks"))
        if (add_stack(profile, stack) < 0)
            return NULL;
    profile_select(profile, VIEW_ALL, SIZE_MAX);
    return TAKE_POINTER(profile);
}
