/* An incident's file, on through the API's replies and what memmon prints of them. */

#include "base/cjson.h"
#include "cli/commands/incident-report.h"
#include "cli/heap/formats.h"
#include "fuzz.h"
#include "incident/json.h"
#include "render/pprof.h"

#define ID "20261225-173804-1"

static void write_heap(const Incident *incident, HeapView view)
{
    static HeapFormat *const formats[] = { heap_write_table, heap_write_json, heap_write_csv,
                                           heap_write_folded, heap_write_svg };
    CLEANUP(buffer_done) Buffer output = { 0 };

    if (incident_render_heap(incident, view, &output) == -ENODATA)
        return;
    CLEANUP(cJSON_Deletep) cJSON *heap = cJSON_Parse(output.data);
    buffer_clear(&output);
    require(heap && incident_render_pprof(incident, view, &output) == 0);
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        buffer_clear(&output);
        formats[i](&output, &(HeapReport){ heap, "title", view == VIEW_GROWTH, false });
        if (formats[i] == heap_write_json)
            require(is_json(&output));
        else if (formats[i] == heap_write_csv)
            require(is_utf8(buffer_text(&output)));
        else
            require(is_printable(buffer_text(&output), "\n"));
    }
}

static void print(const Buffer *reply)
{
    CLEANUP(cJSON_Deletep) cJSON *root = cJSON_Parse(reply->data);
    CLEANUP(buffer_done) Buffer report = { 0 };

    incident_write_report(&report, root, 80);
    incident_write_agent_advice(&report, root);
    require(is_printable(buffer_text(&report), "\n"));
}

void fuzz_one(char *data, size_t size)
{
    CLEANUP(incident_freep) Incident *incident = NULL;
    CLEANUP(incident_freep) Incident *again = NULL;
    CLEANUP(buffer_done) Buffer reply = { 0 };
    Error error = { "" };
    int r = incident_parse(ID, data, size, true, &incident, &error);

    require(r == 0 || ((r == -EBADMSG || r == -EPROTONOSUPPORT) && error.message[0]));
    if (r < 0)
        return;
    require(incident->first_time <= incident->time && incident->count >= 1 && incident->summary->pid >= 0);

    /* The reply is also what is saved when the incident recurs. */
    incident_render(&(Json){ .output = &reply }, incident, PARTS_ALL, NULL);
    require(is_json(&reply));
    require(incident_parse(ID, reply.data, reply.length, false, &again, &error) == 0);
    require(again->summary->kind == incident->summary->kind);
    print(&reply);
    for (HeapView view = 0; view < VIEW_COUNT; view++)
        write_heap(incident, view);
}
