#include "cli/doctor/report.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/cjson.h"
#include "base/text.h"

enum {
    NAMES_SHOWN = 3,
    LINE_WIDTH = 79,
    VERDICT_WIDTH = 9,
    CHECK_WIDTH = 11,
    INDENT = VERDICT_WIDTH + CHECK_WIDTH,
};

static const char *const verdict_names[VERDICT_COUNT] = { "ok", "problem", "unknown" };

static const Columns columns = {
    .items = {
        { "check", "check", COLUMN_TEXT },
        { "status", "status", COLUMN_TEXT },
        { "finding", "finding", COLUMN_TEXT },
        { "remedy", "remedy", COLUMN_TEXT },
        { "command", "command", COLUMN_TEXT },
    },
    .count = 5,
};

void report_done(Report *report)
{
    cJSON_Delete(report->findings);
}

PRINTF_LIKE(3, 0) static void set_text(Report *report, const char *key, const char *format, va_list arguments)
{
    char text[CELL_SIZE];

    vsnprintf(text, sizeof text, format, arguments);
    cJSON *value = report->failed ? NULL : cJSON_CreateString(text);
    if (!value || !cJSON_ReplaceItemInObjectCaseSensitive(report->latest, key, value)) {
        cJSON_Delete(value);
        report->failed = true;
    }
}

void report_add(Report *report, Verdict verdict, const char *format, ...)
{
    cJSON *finding = cJSON_CreateObject();
    va_list arguments;

    if (!report->findings)
        report->findings = cJSON_CreateArray();
    if (!cJSON_AddStringToObject(finding, "check", report->check) ||
        !cJSON_AddStringToObject(finding, "status", verdict_names[verdict]) ||
        !cJSON_AddNullToObject(finding, "finding") || !cJSON_AddNullToObject(finding, "remedy") ||
        !cJSON_AddNullToObject(finding, "command") || !cJSON_AddItemToArray(report->findings, finding)) {
        cJSON_Delete(finding);
        report->failed = true;
        return;
    }
    report->latest = finding;
    report->counts[verdict]++;
    va_start(arguments, format);
    set_text(report, "finding", format, arguments);
    va_end(arguments);
}

void report_remedy(Report *report, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    set_text(report, "remedy", format, arguments);
    va_end(arguments);
}

void report_command(Report *report, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    set_text(report, "command", format, arguments);
    va_end(arguments);
}

/* Starts at the indent. Widths are in bytes, which at worst makes a line short. */
static void write_wrapped(Buffer *output, const char *raw)
{
    char text[CELL_SIZE], *rest = text;
    size_t column = INDENT;

    text_make_printable(text, sizeof text, raw);
    for (const char *word; (word = strsep(&rest, " ")); column += strlen(word)) {
        if (column > INDENT && column + 1 + strlen(word) > LINE_WIDTH) {
            buffer_printf(output, "\n%*s", INDENT, "");
            column = INDENT;
        } else if (column > INDENT) {
            buffer_append_text(output, " ");
            column++;
        }
        buffer_append_text(output, word);
    }
    buffer_append_text(output, "\n");
}

/* It is broken only where a shell reads on, so that the lines can be pasted together. */
static void write_command(Buffer *output, const char *raw)
{
    char text[CELL_SIZE];
    const char *rest = text;

    text_make_printable(text, sizeof text, raw);
    for (const char *end; (end = strstr(rest, " && ")); rest = end + strlen(" && "))
        buffer_printf(output, "%*s%.*s &&\n", INDENT + 2, "", (int)(end - rest), rest);
    buffer_printf(output, "%*s%s\n", INDENT + 2, "", rest);
}

static void write_table(const Report *report, Buffer *output)
{
    int problems = report->counts[VERDICT_PROBLEM], unknown = report->counts[VERDICT_UNKNOWN];
    const cJSON *row;

    cJSON_ArrayForEach (row, report->findings) {
        const char *status = member_or_empty(row, "status");

        buffer_printf(output, "%-*s%-*s", VERDICT_WIDTH, streq(status, "problem") ? "PROBLEM" : status,
                      CHECK_WIDTH, member_or_empty(row, "check"));
        write_wrapped(output, member_or_empty(row, "finding"));
        if (*member_or_empty(row, "remedy")) {
            buffer_printf(output, "%*s", INDENT, "");
            write_wrapped(output, member_or_empty(row, "remedy"));
        }
        if (*member_or_empty(row, "command"))
            write_command(output, member_or_empty(row, "command"));
    }
    if (problems > 0)
        buffer_printf(output, "\n%d %s", problems, plural(problems, "problem", "problems"));
    else
        buffer_append_text(output, "\nNo problem found");
    if (unknown > 0)
        buffer_printf(output, "; %d %s not be checked", unknown,
                      plural(unknown, "thing could", "things could"));
    buffer_append_text(output, ".\n");
}

void report_write(const Report *report, const Writer *writer, Buffer *output)
{
    CLEANUP(cJSON_Deletep) cJSON *document = cJSON_CreateObject();

    if (report->failed || !cJSON_AddNumberToObject(document, "problems", report->counts[VERDICT_PROBLEM]) ||
        !cJSON_AddNumberToObject(document, "unknown", report->counts[VERDICT_UNKNOWN]) ||
        !cJSON_AddItemReferenceToObject(document, "findings", report->findings))
        output->failed = true;
    else if (writer == &table_writer)
        write_table(report, output);
    else
        writer->write_list(output, &columns, document, report->findings);
}

pid_t listed_pid(const cJSON *process)
{
    double pid = member_number(process, "pid");

    return pid >= 1 && pid <= INT_MAX ? (pid_t)pid : 0;
}

void process_names_add(ProcessNames *names, const cJSON *process)
{
    size_t length = strlen(names->names);

    if (names->count == 0)
        names->first = listed_pid(process);
    if (names->count++ < NAMES_SHOWN)
        snprintf(names->names + length, sizeof names->names - length, "%s%.48s (%d)", length ? ", " : "",
                 member_or_empty(process, "comm"), listed_pid(process));
}

ProcessNamesText process_names_text(const ProcessNames *names)
{
    ProcessNamesText result;

    if (names->count > NAMES_SHOWN)
        snprintf(result.text, sizeof result.text, "%s and %d more", names->names, names->count - NAMES_SHOWN);
    else
        snprintf(result.text, sizeof result.text, "%s", names->names);
    return result;
}

ShellWord shell_word(const char *text)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-+:@,";
    const char *quote = text[strspn(text, plain)] ? "'" : "";
    ShellWord word;
    char *end = stpcpy(word.text, quote);

    for (; *text && end < word.text + sizeof word.text - sizeof "'\\'''"; text++)
        end = stpcpy(end, *text == '\'' ? "'\\''" : (char[]){ *text, '\0' });
    stpcpy(end, quote);
    return word;
}
