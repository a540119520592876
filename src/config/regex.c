#include "config/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <errno.h>
#include <pcre2.h>

#include "base/buffer.h"
#include "config/pattern.h"

/* Go's expressions take linear time and these do not, while anyone can choose a command line. */
enum {
    MATCH_LIMIT = 1000000, /* about 20 ms */
    HEAP_LIMIT_KIB = 8192,
};

/* What brings PCRE2 closest to Go. */
#define COMPILE_OPTIONS (PCRE2_UTF | PCRE2_DOLLAR_ENDONLY | PCRE2_DUPNAMES | PCRE2_NEVER_BACKSLASH_C)

DEFINE_CLEANUP(pcre2_match_data *, pcre2_match_data_free)
DEFINE_CLEANUP(pcre2_match_context *, pcre2_match_context_free)

void regex_list_done(RegexList *list)
{
    for (size_t i = 0; i < list->count; i++)
        pcre2_code_free(list->items[i]);
    free(list->items);
}

void key_begin_regexes(void *list)
{
    ((RegexList *)list)->given = true;
}

int key_parse_regex(const Key *key, const char *text, void *target, Error *error)
{
    RegexList *list = target;
    PCRE2_UCHAR cause[128];
    PCRE2_SIZE offset;
    int code;

    if (strlen(text) > MAX_PATTERN_BYTES)
        return error_set(error, -E2BIG, "an expression is longer than %d bytes", MAX_PATTERN_BYTES);
    /* In double quotes YAML turns "\b" into a backspace, which would then never match. */
    if (strchr(text, '\b'))
        return error_set(error, -EINVAL,
                         "\"%.80s\" holds a backspace; put a regular expression in single quotes", text);
    warn_of_slips(key, text, "\n");
    if (array_reserve(&list->items, &list->capacity, list->count + 1, sizeof(void *)) < 0)
        return error_set(error, -ENOMEM, "out of memory");

    /* The callouts count the work; see count_step(). */
    list->items[list->count] = pcre2_compile((PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED,
                                             COMPILE_OPTIONS | PCRE2_AUTO_CALLOUT, &code, &offset, NULL);
    if (!list->items[list->count]) {
        pcre2_get_error_message(code, cause, sizeof cause);
        return error_set(error, -EINVAL, "bad regular expression \"%.80s\": %s, at offset %zu", text, cause,
                         offset);
    }
    list->count++;
    return 0;
}

static uint32_t pattern_number(const pcre2_code *regex, uint32_t what)
{
    uint32_t value = 0;

    pcre2_pattern_info(regex, what, &value);
    return value;
}

/* An entry of the name table is a 16-bit group number, high byte first, and then the name. */
static const char *name_of_group(const pcre2_code *regex, uint32_t group)
{
    PCRE2_SPTR entry = NULL;

    pcre2_pattern_info(regex, PCRE2_INFO_NAMETABLE, &entry);
    for (uint32_t left = pattern_number(regex, PCRE2_INFO_NAMECOUNT); left > 0; left--) {
        if ((uint32_t)(entry[0] << 8 | entry[1]) == group)
            return (const char *)entry + 2;
        entry += pattern_number(regex, PCRE2_INFO_NAMEENTRYSIZE);
    }
    return "";
}

static int captures_set(Captures *captures, Capture capture)
{
    size_t i = 0;

    while (i < captures->count && strcmp(captures->items[i].name, capture.name) < 0)
        i++;
    if (i == captures->count || !streq(captures->items[i].name, capture.name)) {
        if (captures->count == ARRAY_SIZE(captures->items))
            return -E2BIG;
        memmove(&captures->items[i + 1], &captures->items[i], (captures->count++ - i) * sizeof(Capture));
    }
    captures->items[i] = capture;
    return 0;
}

const Capture *captures_find(const Captures *captures, const char *name)
{
    for (size_t i = 0; i < captures->count; i++)
        if (streq(captures->items[i].name, name))
            return &captures->items[i];
    return NULL;
}

static int add_groups(const pcre2_code *regex, const char *text, const PCRE2_SIZE *offsets,
                      Captures *captures)
{
    for (size_t group = 0; group <= pattern_number(regex, PCRE2_INFO_CAPTURECOUNT); group++) {
        Capture capture = { name_of_group(regex, (uint32_t)group), "", 0 };

        if (offsets && offsets[2 * group] < offsets[2 * group + 1]) {
            capture.text = text + offsets[2 * group];
            capture.length = offsets[2 * group + 1] - offsets[2 * group];
        }
        if (captures_set(captures, capture) < 0)
            return -E2BIG;
    }
    return 0;
}

int regex_list_names(const RegexList *list, Captures *captures)
{
    for (size_t i = 0; i < list->count; i++)
        if (add_groups(list->items[i], NULL, NULL, captures) < 0)
            return -E2BIG;
    return 0;
}

typedef struct Work {
    size_t steps;
    size_t position;
} Work;

/* PCRE2's own limit starts afresh at each position in the text, and does not count a scan such as ".*", so a
 * long command line could still take minutes. */
static int count_step(pcre2_callout_block *block, void *context)
{
    Work *work = context;
    size_t position = block->current_position;

    work->steps += 1 + (position > work->position ? position - work->position : 0) / 16;
    work->position = position;
    return work->steps > MATCH_LIMIT ? PCRE2_ERROR_MATCHLIMIT : 0;
}

int regex_list_match(const RegexList *list, const char *text, Captures *captures)
{
    CLEANUP(pcre2_match_context_freep) pcre2_match_context *limits = pcre2_match_context_create(NULL);

    if (!limits)
        return -ENOMEM;
    pcre2_set_heap_limit(limits, HEAP_LIMIT_KIB);

    for (size_t i = 0; i < list->count; i++) {
        CLEANUP(pcre2_match_data_freep)
        pcre2_match_data *match = pcre2_match_data_create_from_pattern(list->items[i], NULL);
        Work work = { 0 };

        if (!match)
            return -ENOMEM;
        pcre2_set_callout(limits, count_step, &work);
        int r = pcre2_match(list->items[i], (PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, 0, 0, match, limits);
        if (r < 0)
            return r == PCRE2_ERROR_NOMATCH ? 0 : r == PCRE2_ERROR_NOMEMORY ? -ENOMEM : -ETIME;
        add_groups(list->items[i], text, pcre2_get_ovector_pointer(match), captures);
    }
    return 1;
}
