#include "render/listing.h"

#include <math.h>
#include <strings.h>

#include "base/text.h"
#include "model/kinds.h"
#include "model/pool.h"
#include "render/subject.h"

enum {
    MAX_SUBJECT_BYTES = 32 << 10
};

typedef struct Entry {
    union {
        double key;
        const char *text; /* valid only while sorting */
    };
    uint64_t serial;
} Entry;

typedef struct Listing {
    Stream stream;
    const Model *model;
    Viewer viewer;
    size_t sparkline;
    size_t next;
    size_t count;
    Entry entries[];
} Listing;

/* People know a container by the start of its ID. */
static bool label_matches(const Label *label, const char *wanted)
{
    return streq(label->value, wanted) ||
           (wanted[0] && streq(label->name, "container_id") && skip_prefix(label->value, wanted));
}

/* A name stands in for an ID. A pod's may have "NAMESPACE/" before it. */
static bool name_matches(const Label *label, const PodNames *names, const char *wanted)
{
    if (streq(label->name, "container_id"))
        return names->container_name && streq(names->container_name, wanted);
    if (!streq(label->name, "pod_uid") || !names->pod_name)
        return false;

    const char *rest = skip_prefix(wanted, names->pod_namespace);
    return streq(names->pod_name, rest && *rest == '/' ? rest + 1 : wanted);
}

static bool some_name_holds(const PodNames *names, const char *text)
{
    return names->pod_name && (text_holds(names->pod_namespace, text) || text_holds(names->pod_name, text) ||
                               text_holds(names->container_name ?: "", text));
}

/* An ID would hold most short texts by chance, so there only the start counts. */
static bool some_label_holds(const Labels *labels, const char *text)
{
    for (size_t i = 0; i < labels->count; i++) {
        const Label *label = &labels->items[i];
        bool is_id = streq(label->name, "container_id") || streq(label->name, "pod_uid");

        if ((is_id ? text_begins_with : text_holds)(label->value, text))
            return true;
    }
    return false;
}

static bool is_in_cgroup(const Process *process, const char *path)
{
    return streq(path, "/") || path_below(process_cgroup_path(process), path);
}

static bool process_holds(const Model *model, const Process *process, const char *text)
{
    return process && (text_holds(process_program(process), text) ||
                       text_holds(model_user_name(model, process->status.uid) ?: "", text));
}

static bool matches(const Model *model, const Subject *subject, const ListingQuery *query)
{
    PodNames names = subject_pod_names(subject);
    Labels labels;

    if (query->cgroup && !is_in_cgroup((const Process *)subject, query->cgroup))
        return false;
    subject_labels(subject, &labels);
    for (size_t i = 0; i < labels.count; i++)
        if (query->labels[i] && !label_matches(&labels.items[i], query->labels[i]) &&
            !name_matches(&labels.items[i], &names, query->labels[i]))
            return false;
    return !query->search || some_label_holds(&labels, query->search) ||
           some_name_holds(&names, query->search) ||
           process_holds(model, subject_process(subject), query->search);
}

static int compare_entries(const void *left, const void *right)
{
    const Entry *a = left, *b = right;

    if (a->key != b->key)
        return a->key > b->key ? -1 : 1;
    return a->serial < b->serial ? -1 : 1;
}

static int compare_texts(const void *left, const void *right, void *ascending)
{
    const Entry *a = left, *b = right;
    int order = strcasecmp(a->text, b->text);

    if (order == 0)
        return a->serial < b->serial ? -1 : 1;
    if (!a->text[0] || !b->text[0])
        return a->text[0] ? -1 : 1;
    return *(bool *)ascending ? order : -order;
}

static bool sorts_by_text(const ListingQuery *query)
{
    return query->sort_label >= 0 && query->sort_label != subject_label_index(query->kind, "pid");
}

static Entry entry_of(const Model *model, const Subject *subject, const ListingQuery *query)
{
    Figures figures;
    Labels labels;
    double value;

    if (query->sort_label == SORT_BY_PROGRAM)
        return (Entry){ .text = process_program(subject_process(subject)), subject->serial };
    if (query->sort_label < 0) {
        subject_figures(model, subject, &figures);
        value = figures.values[query->sort];
    } else {
        subject_labels(subject, &labels);
        if (sorts_by_text(query))
            return (Entry){ .text = labels.items[query->sort_label].value, subject->serial };
        value = strtod(labels.number, NULL);
    }
    return (Entry){ .key = isnan(value) ? -INFINITY : query->ascending ? -value : value, subject->serial };
}

static bool write_next(Stream *stream)
{
    Listing *listing = (Listing *)stream;
    Json *json = &stream->json;

    if (listing->next == listing->count) {
        json_close_array(json);
        json_close_object(json);
        buffer_append_text(json->output, "\n");
        return false;
    }
    const Subject *subject =
        hashmap_get(&listing->model->by_serial, listing->entries[listing->next++].serial);
    if (subject && viewer_sees(&listing->viewer, subject)) {
        json_open_object(json, NULL);
        render_subject(json, listing->model, &listing->viewer, subject);
        if (listing->sparkline > 0)
            render_sparkline(json, subject, listing->sparkline);
        json_close_object(json);
    }
    return true;
}

size_t listing_bytes(const Model *model, const ListingQuery *query)
{
    return sizeof(Listing) + model->subjects[query->kind].count * sizeof(Entry) + MAX_SUBJECT_BYTES;
}

Stream *listing_new(const Model *model, const Viewer *viewer, const ListingQuery *query)
{
    Listing *listing =
        stream_new(listing_bytes(model, query) - MAX_SUBJECT_BYTES, write_next, MAX_SUBJECT_BYTES);
    const Subject *subject;
    size_t total = 0;

    if (!listing)
        return NULL;
    SUBJECT_FOREACH (subject, model, query->kind)
        if (!subject->unlisted && viewer_sees(viewer, subject) && matches(model, subject, query))
            listing->entries[total++] = entry_of(model, subject, query);
    if (sorts_by_text(query))
        qsort_r(listing->entries, total, sizeof(Entry), compare_texts, &(bool){ query->ascending });
    else
        qsort(listing->entries, total, sizeof(Entry), compare_entries);
    listing->count = MIN(total, query->limit);
    listing->sparkline = query->sparkline;
    listing->model = model;
    listing->viewer = *viewer;

    Json *json = &listing->stream.json;
    json_open_object(json, NULL);
    render_time(json, model);
    render_withheld(json, viewer);
    json_number(json, "total", (double)total, 0);
    json_open_array(json, subject_names[query->kind].plural);
    return &listing->stream;
}
