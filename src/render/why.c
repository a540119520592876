#include "render/why.h"

#include "why/why.h"

/* The largest first. */
static void render_parts(Json *json, const Finding *finding)
{
    Parts left = finding->bytes;

    json_open_array(json, "parts");
    for (PartKind kind; (kind = parts_largest(&left)) != KIND_NONE;) {
        json_open_object(json, NULL);
        json_string(json, "kind", finding_part_name(finding, kind));
        json_number(json, "bytes", left.of[kind], 0);
        json_number(json, fields[FIELD_GROWTH].name, finding->has_growth ? finding->growth.of[kind] : NAN, 0);
        json_close_object(json);
        left.of[kind] = 0;
    }
    json_close_array(json);
}

void render_why(Json *json, const Model *model, const Subject *subject, const Question *question)
{
    CLEANUP(why_done) Why why = { .cause = NULL };
    Parts *bytes = &why.finding.bytes;

    why_explain(model, subject, question, &why);
    for (PartKind kind = 0; kind < KIND_COUNT; kind++)
        bytes->of[kind] = round(bytes->of[kind]);
    json_string(json, "cause", why.cause);
    json_string(json, "summary", buffer_text(&why.summary));
    json_string(json, "next", buffer_text(&why.next));
    json_number(json, "bytes", parts_sum(bytes), 0);
    render_parts(json, &why.finding);
    json->output->failed |= why.summary.failed || why.next.failed;
}
