#include "cli/heap/options.h"

#include <errno.h>

#include "base/log.h"
#include "runtime/info.h"

const View heap_views[] = {
    { "live", "Live heap" },
    { "growth", "Heap growth" },
    { "recent-garbage", "Recent garbage" },
    { "frequent-garbage", "Frequent garbage" },
};

const Format heap_formats[] = {
    { "table", heap_write_table },   { "json", heap_write_json }, { "csv", heap_write_csv },
    { "folded", heap_write_folded }, { "svg", heap_write_svg },   { "pprof", NULL },
};

int heap_parse_view(const char *name, const View **ret, Error *error)
{
    for (*ret = heap_views; *ret < heap_views + ARRAY_SIZE(heap_views); (*ret)++)
        if (!name || streq((*ret)->name, name))
            return 0;
    return error_set(error, -EINVAL,
                     "--view takes live, growth, recent-garbage or frequent-garbage, not \"%.80s\"", name);
}

int heap_parse_format(const char *name, const Format **ret, Error *error)
{
    for (*ret = heap_formats; *ret < heap_formats + ARRAY_SIZE(heap_formats); (*ret)++)
        if (!name || streq((*ret)->name, name))
            return 0;
    return error_set(error, -EINVAL, "--output takes table, json, csv, pprof, folded or svg, not \"%.80s\"",
                     name);
}

int heap_check_pprof_output(Error *error)
{
    if (isatty(STDOUT_FILENO))
        return error_set(error, -EINVAL, "pprof is a binary format; send it to a file, as with >heap.pb.gz");
    return 0;
}

/* On standard error, since most formats have no place for them. */
static void warn_of_gaps(const HeapReport *report, const Format *format)
{
    const cJSON *heap = report->heap;
    const char *remark =
        format->write == heap_write_json ? member_text(heap, "problem") : heap_remark(report);

    if (remark && format->write != heap_write_table)
        log_warning("%s", remark);
    if (cJSON_IsTrue(member(heap, "symbols_pending")))
        log_warning("some names are still being looked up; ask again in a moment");
    if (cJSON_IsTrue(member(heap, "truncated")))
        log_warning("the profile is too large, so part of it is left out");
}

int heap_write(Buffer *output, const cJSON *heap, const char *title, const View *view, const Format *format,
               bool all_frames, Error *error)
{
    if (!cJSON_IsArray(member(heap, "stacks")))
        return error_set(error, -EBADMSG, "the reply has no list of stacks; is that memmond?");

    HeapReport report = { heap, title, streq(view->name, "growth"), all_frames };
    warn_of_gaps(&report, format);
    format->write(output, &report);
    return 0;
}

int heap_check_agent(const char *name, Error *error)
{
    if (name && agent_kind_from_name(name) < 0)
        return error_set(error, -EINVAL, "--agent takes one of %s, not \"%.80s\"", agent_kind_choices(),
                         name);
    return 0;
}
