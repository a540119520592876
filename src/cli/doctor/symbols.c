/* The doctor's check for frames without names, by module. */

#include <errno.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/doctor/doctor.h"
#include "cli/heap/formats.h"

#define ASKING_SECONDS 10

enum {
    MAX_PROFILES = 20,
    MAX_MODULES = 10,
    MAX_STACKS = 200,
};

typedef struct UnnamedModule {
    char module[NAME_MAX + 1];
    char build_id[129];
    ProcessNames users;
    const cJSON *latest_user;
    char cause[512]; /* the daemon's sentence */
    bool needs_debug_file;
} UnnamedModule;

typedef struct Search {
    UnnamedModule modules[MAX_MODULES];
    int module_count;
    bool more_modules;
    int with_stacks;
    ProcessNames unchecked;
    ProcessNames refused;
} Search;

static void note_cause(UnnamedModule *entry, const cJSON *heap)
{
    const cJSON *missing;

    cJSON_ArrayForEach (missing, member(heap, "missing_names")) {
        const char *reason = member_or_empty(missing, "reason");

        if (!streq(member_or_empty(missing, "module"), entry->module))
            continue;
        text_make_printable(entry->cause, sizeof entry->cause, member_or_empty(missing, "message"));
        entry->needs_debug_file = !streq(reason, "not-allowed") && !streq(reason, "no-answer") &&
                                  !streq(reason, "too-large") && !streq(reason, "failed");
    }
}

static void note_frame(Search *search, const cJSON *process, const cJSON *heap, const cJSON *frame)
{
    const char *module = member_or_empty(frame, "module"), *build_id = member_or_empty(frame, "build_id");
    UnnamedModule key = { .needs_debug_file = true }, *entry = search->modules,
                  *end = entry + search->module_count;

    /* Code that a JIT made has no module, and no file that could name it. */
    if (*member_or_empty(frame, "function") || !*module || heap_module_is_runtime(module))
        return;
    snprintf(key.module, sizeof key.module, "%s", module);
    if (strlen(build_id) > 2 && !build_id[strspn(build_id, "0123456789abcdef")])
        snprintf(key.build_id, sizeof key.build_id, "%s", build_id);

    while (entry < end && !(streq(entry->module, key.module) && streq(entry->build_id, key.build_id)))
        entry++;
    if (entry == search->modules + MAX_MODULES) {
        search->more_modules = true;
        return;
    }
    if (entry == end) {
        search->modules[search->module_count++] = key;
        note_cause(entry, heap);
    }
    if (entry->latest_user != process)
        process_names_add(&entry->users, process);
    entry->latest_user = process;
}

static void search_profile(Doctor *doctor, Search *search, const cJSON *process)
{
    CLEANUP(cJSON_Deletep) cJSON *heap = NULL;
    const cJSON *stack, *frame;
    char route[96];
    Error error;

    snprintf(route, sizeof route, "/api/v1/processes/%d/heap?agent=native&limit=%d", listed_pid(process),
             MAX_STACKS);
    int r = client_get(doctor->client, route, &heap, &error);
    if (r == -ENOENT)
        return;
    if (r < 0 || cJSON_IsTrue(member(heap, "symbols_pending"))) {
        process_names_add(r == -EPERM ? &search->refused : &search->unchecked, process);
        return;
    }
    const cJSON *stacks = member(heap, "stacks");
    search->with_stacks += cJSON_GetArraySize(stacks) > 0;
    cJSON_ArrayForEach (stack, stacks) {
        const cJSON *frames = member(stack, "frames");
        cJSON_ArrayForEach (frame, frames)
            note_frame(search, process, heap, frame);
    }
}

static void report_module(Doctor *doctor, const UnnamedModule *entry)
{
    Report *report = &doctor->report;

    report_add(report, VERDICT_PROBLEM, "%s has frames without names, in %s", entry->module,
               process_names_text(&entry->users).text);
    if (!entry->needs_debug_file) {
        report_remedy(report, "%s", entry->cause);
        return;
    }
    if (!entry->build_id[0]) {
        report_remedy(report, "It has no build ID, so no debug file can be matched to it. Rebuild it:");
        report_command(report, "make CFLAGS=-g LDFLAGS=-Wl,--build-id");
        return;
    }
    report_remedy(
        report,
        "%s%sThis installs an unstripped copy of the same build; the daemon looks again within 15 minutes:",
        entry->cause, entry->cause[0] ? " " : "");
    report_command(report, "sudo install -D -m 644 UNSTRIPPED /usr/lib/debug/.build-id/%.2s/%s.debug",
                   entry->build_id, entry->build_id + 2);
}

void doctor_check_symbols(Doctor *doctor)
{
    double deadline = clock_since_boot() + ASKING_SECONDS;
    Report *report = &doctor->report;
    Search search = { 0 };
    const cJSON *process;
    int profiles = 0;

    cJSON_ArrayForEach (process, doctor->processes) {
        if (!strstr(member_or_empty(process, "agent"), "native"))
            continue;
        if (profiles++ < MAX_PROFILES && clock_since_boot() < deadline)
            search_profile(doctor, &search, process);
        else
            process_names_add(&search.unchecked, process);
    }
    for (int i = 0; i < search.module_count; i++)
        report_module(doctor, &search.modules[i]);
    if (search.more_modules)
        report_add(report, VERDICT_PROBLEM, "more modules than these %d lack names", MAX_MODULES);

    if (profiles == 0)
        report_add(report, VERDICT_OK, "no process has the native agent, so none are needed");
    else if (search.module_count == 0 && search.with_stacks > 0)
        report_add(report, VERDICT_OK, "the frames of %d %s have names", search.with_stacks,
                   plural(search.with_stacks, "profile", "profiles"));
    else if (search.with_stacks == 0 && search.unchecked.count + search.refused.count == 0)
        report_add(report, VERDICT_UNKNOWN, "no profile has a stack yet");
    if (search.refused.count > 0) {
        report_add(report, VERDICT_UNKNOWN, "this user may not see the stacks of %s",
                   process_names_text(&search.refused).text);
        report_remedy(report, "Ask as root, or as a member of the group memmond:");
        report_command(report, "sudo memmon doctor");
    }
    if (search.unchecked.count > 0)
        report_add(report, VERDICT_UNKNOWN, "did not get to the names in %s",
                   process_names_text(&search.unchecked).text);
}
