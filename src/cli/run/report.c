#include "cli/run/report.h"

#include <math.h>
#include <stdio.h>
#include <sys/wait.h>

#include "base/units.h"
#include "cli/client/client.h"
#include "cli/heap/formats.h"

static const Columns columns = {
    .items = {
        { "exit_status", "exit status", COLUMN_NUMBER },
        { "signal", "signal", COLUMN_NUMBER },
        { "seconds", "time", COLUMN_DURATION },
        { "peak_resident_bytes", "peak resident", COLUMN_BYTES },
        { "max_peak_bytes", "budget", COLUMN_BYTES },
        { "peak_bytes", "peak consumption", COLUMN_BYTES },
        { "final_bytes", "final consumption", COLUMN_BYTES },
    },
    .count = 7,
};

static void write_data(const RunResult *result, const Writer *writer, Buffer *output)
{
    CLEANUP(cJSON_Deletep) cJSON *row = cJSON_CreateObject();
    int status = result->end.status;
    const double values[] = { WIFEXITED(status) ? (double)WEXITSTATUS(status) : NAN,
                              WIFSIGNALED(status) ? (double)WTERMSIG(status) : NAN,
                              round(result->seconds * 1000) / 1000,
                              result->end.peak_resident_bytes,
                              result->budget_bytes,
                              result->peak_bytes,
                              result->final_bytes };
    const cJSON *heaps[] = { result->at_peak.heap, result->at_exit.heap };

    for (size_t i = 0; i < ARRAY_SIZE(values); i++)
        output->failed |= !cJSON_AddNumberToObject(row, columns.items[i].key, values[i]);
    for (size_t i = 0; i < ARRAY_SIZE(heaps); i++)
        cJSON_AddItemToObject(row, i == 0 ? "heap_at_peak" : "heap_at_exit",
                              heaps[i] ? cJSON_Duplicate(heaps[i], true) : cJSON_CreateNull());
    const char *problem = result->no_stacks ?: member_text(result->at_peak.heap, "problem")
                                            ?: member_text(result->at_exit.heap, "problem");
    cJSON_AddItemToObject(row, "problem", problem ? cJSON_CreateString(problem) : cJSON_CreateNull());
    if (row)
        writer->write_one(output, &columns, row);
}

static void write_figures(const RunResult *result, Buffer *output)
{
    int status = result->end.status;

    buffer_append_text(output, "\nmemmon: ");
    append_printable(output, result->name);
    if (WIFSIGNALED(status))
        buffer_printf(output, " was killed by signal %d (%s)", WTERMSIG(status), strsignal(WTERMSIG(status)));
    else
        buffer_printf(output, " exited with status %d", WEXITSTATUS(status));
    buffer_printf(output, " after %s\n\n", format_duration(result->seconds).text);
    buffer_printf(output, "peak resident      %10s  the kernel's figure, for the largest process\n",
                  format_size(result->end.peak_resident_bytes).text);
    if (isnan(result->peak_bytes))
        return;
    buffer_printf(output, "peak consumption   %10s  sampled, over all processes\n",
                  format_size(result->peak_bytes).text);
    buffer_printf(output, "final consumption  %10s  at the last sample\n",
                  format_size(result->final_bytes).text);
}

static void write_heap(const cJSON *heap, const char *title, Buffer *output)
{
    if (!heap)
        return;
    buffer_append_text(output, "\n");
    heap_write_table(output, &(HeapReport){ heap, .title = title });
}

void run_report(const RunResult *result, const Writer *writer, Buffer *output)
{
    char title[128];

    if (!writer->abridged) {
        write_data(result, writer, output);
        return;
    }
    write_figures(result, output);
    if (result->plot.samples > 2) {
        ShortText end = format_duration(result->plot.first_seconds + result->plot.span_seconds);

        buffer_append_text(output, "\n");
        plot_draw(&result->plot,
                  &(PlotFrame){ plot_width_for(STDERR_FILENO), NAN, "0s", end.text, .key = "" }, output);
    }
    snprintf(title, sizeof title, "At the highest sampled point, %s after %s",
             format_size(result->snapshot_bytes).text, format_duration(result->snapshot_seconds).text);
    write_heap(result->at_peak.heap, title, output);
    write_heap(result->at_exit.heap, "Not freed at exit", output);
    if (result->no_stacks)
        buffer_printf(output, "\nThere are no stacks, because %s%s\n", result->no_stacks,
                      result->no_stacks[strlen(result->no_stacks) - 1] == '.' ? "" : ".");
    if (run_is_over_budget(result))
        buffer_printf(output, "\nmemmon: the peak of %s is over the budget of %s\n",
                      format_size(result->end.peak_resident_bytes).text,
                      format_size(result->budget_bytes).text);
}
