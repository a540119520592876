/* The findings of memmon doctor, and how they are printed. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "cli/output/writer.h"

typedef enum Verdict {
    VERDICT_OK,
    VERDICT_PROBLEM,
    VERDICT_UNKNOWN, /* the check could not be made, or only in part */
    VERDICT_COUNT,
} Verdict;

/* Start from `{ 0 }`. Like a Buffer, it remembers that memory ran out. */
typedef struct Report {
    const char *check; /* that later findings belong to */
    cJSON *findings;
    cJSON *latest;
    int counts[VERDICT_COUNT];
    bool failed;
} Report;

void report_done(Report *report);
void report_add(Report *report, Verdict verdict, const char *format, ...) PRINTF_LIKE(3, 4);

/* These add to the latest finding. A command is for pasting, so nothing that a process chose goes in it. */
void report_remedy(Report *report, const char *format, ...) PRINTF_LIKE(2, 3);
void report_command(Report *report, const char *format, ...) PRINTF_LIKE(2, 3);

void report_write(const Report *report, const Writer *writer, Buffer *output);

/* Processes that have something in common: how many, and the names of the first few. */
typedef struct ProcessNames {
    int count;
    pid_t first;
    char names[256];
} ProcessNames;

void process_names_add(ProcessNames *names, const cJSON *process);

/* "java (12), java (15), idea (20) and 4 more" */
typedef struct ProcessNamesText {
    char text[sizeof(ProcessNames) + 32];
} ProcessNamesText;
ProcessNamesText process_names_text(const ProcessNames *names);

/* 0 unless it has a plausible one. */
pid_t listed_pid(const cJSON *process);

/* In quotes if a shell needs them. */
typedef struct ShellWord {
    char text[PATH_MAX];
} ShellWord;
ShellWord shell_word(const char *text);
