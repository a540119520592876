#include "cli/run/report.h"

#include <math.h>
#include <stdio.h>
#include <sys/wait.h>

#include "base/units.h"
#include "cli/client/client.h"
#include "cli/heap/formats.h"

#define MIN_REMAINDER_BYTES (16 * MIB)

static const Columns columns = {
    .items = {
        { "exit_status", "exit status", COLUMN_NUMBER },
        { "signal", "signal", COLUMN_NUMBER },
        { "seconds", "time", COLUMN_DURATION },
        { "peak_resident_bytes", "peak resident", COLUMN_BYTES },
        { "max_peak_bytes", "budget", COLUMN_BYTES },
        { "peak_bytes", "peak consumption", COLUMN_BYTES },
        { "final_bytes", "final consumption", COLUMN_BYTES },
        { "max_leak_bytes", "budget for leaks", COLUMN_BYTES },
        { "leak_bytes", "not freed at exit", COLUMN_BYTES },
    },
    .count = 9,
};

static double leak_bytes(const RunResult *result)
{
    return result->leak_problem.message[0] ? NAN : member_number(result->heaps.at_exit.heap, "live_bytes");
}

static const char *find_leak_problem(const RunResult *result)
{
    const cJSON *heap = result->heaps.at_exit.heap;

    if (result->leak_problem.message[0] || result->no_stacks)
        return result->leak_problem.message[0] ? result->leak_problem.message : result->no_stacks;
    if (!heap)
        return "no process with an agent has ended";
    if (member_or_zero(heap, "uncounted_samples") > 0)
        return "an agent had no room for so many samples; raise --max-leak or --sample-bytes";
    return member_text(heap, "problem")
               ?: result->meter.problem.message[0] ? result->meter.problem.message
                                                   : NULL;
}

static void append_sentence_end(Buffer *output, const char *cause)
{
    append_printable(output, cause);
    buffer_append_text(output, cause[strlen(cause) - 1] == '.' ? "" : ".");
}

/* A line for each budget that has failed. */
static void write_failures(const RunResult *result, Buffer *output)
{
    const RunOptions *options = &result->options;

    if (result->meter.peak_bytes > options->max_peak_bytes) {
        buffer_printf(output, "memmon: the peak of %s is over the budget of %s\n",
                      format_size(result->meter.peak_bytes).text, format_size(options->max_peak_bytes).text);
    } else if (!isnan(options->max_peak_bytes) && result->meter.problem.message[0]) {
        buffer_printf(output, "memmon: the peak could not be checked, because %s\n",
                      result->meter.problem.message);
    }

    if (leak_bytes(result) > options->max_leak_bytes) {
        buffer_printf(output, "memmon: %s was not freed at exit, which is over the budget of %s\n",
                      format_size(leak_bytes(result)).text, format_size(options->max_leak_bytes).text);
    } else if (!isnan(options->max_leak_bytes) && find_leak_problem(result)) {
        buffer_append_text(output, "memmon: leaks could not be checked: ");
        append_sentence_end(output, find_leak_problem(result));
        buffer_append_text(output, "\n");
    }
}

bool run_has_failed(const RunResult *result)
{
    CLEANUP(buffer_done) Buffer failures = { 0 };

    write_failures(result, &failures);
    return failures.length > 0 || failures.failed;
}

static void write_data(const RunResult *result, const Writer *writer, Buffer *output)
{
    CLEANUP(cJSON_Deletep) cJSON *row = cJSON_CreateObject();
    int status = result->end.status;
    const double values[] = { WIFEXITED(status) ? (double)WEXITSTATUS(status) : NAN,
                              WIFSIGNALED(status) ? (double)WTERMSIG(status) : NAN,
                              round(result->seconds * 1000) / 1000,
                              result->meter.peak_resident_bytes,
                              result->options.max_peak_bytes,
                              round(result->meter.peak_bytes),
                              round(result->meter.final_bytes),
                              result->options.max_leak_bytes,
                              leak_bytes(result) };
    const cJSON *heaps[] = { result->heaps.at_peak.heap, result->heaps.at_exit.heap };

    for (size_t i = 0; i < ARRAY_SIZE(values); i++)
        output->failed |= !cJSON_AddNumberToObject(row, columns.items[i].key, values[i]);
    for (size_t i = 0; i < ARRAY_SIZE(heaps); i++)
        cJSON_AddItemToObject(row, i == 0 ? "heap_at_peak" : "heap_at_exit",
                              heaps[i] ? cJSON_Duplicate(heaps[i], true) : cJSON_CreateNull());
    const char *problem = result->no_stacks ?: member_text(heaps[0], "problem") ?: member_text(heaps[1], "problem");
    if (!isnan(result->options.max_leak_bytes))
        problem = find_leak_problem(result) ?: problem;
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
    buffer_printf(output, "peak consumption   %10s  of all its processes, with shared pages once\n",
                  format_size(result->meter.peak_bytes).text);
    if (!isnan(result->meter.final_bytes))
        buffer_printf(output, "final consumption  %10s  at the last sample\n",
                      format_size(result->meter.final_bytes).text);
}

static void write_heap(const cJSON *heap, const char *title, Buffer *output)
{
    if (!heap)
        return;
    buffer_append_text(output, "\n");
    heap_write_table(output, &(HeapReport){ heap, .title = title });
}

/* Or else a reader would take the stacks for the whole story. */
static void write_remainder(const RunResult *result, Buffer *output)
{
    double heap_bytes = member_number(result->heaps.at_peak.heap, "live_bytes");
    double rest_bytes = result->meter.peak_bytes - heap_bytes;

    if (rest_bytes > heap_bytes && rest_bytes > MIN_REMAINDER_BYTES)
        buffer_printf(
            output,
            "\nThe other %s of the peak have no stacks. They may be garbage, the runtime's own memory, or "
            "held too briefly to be listed.\n",
            format_size(rest_bytes).text);
}

void run_report(const RunResult *result, const Writer *writer, Buffer *output)
{
    const Plot *plot = &result->meter.plot;

    if (!writer->abridged) {
        write_data(result, writer, output);
        return;
    }
    write_figures(result, output);
    if (plot->samples > 2) {
        ShortText end = format_duration(plot->first_seconds + plot->span_seconds);

        buffer_append_text(output, "\n");
        plot_draw(plot, &(PlotFrame){ plot_width_for(STDERR_FILENO), NAN, "0s", end.text, .key = "" },
                  output);
    }
    write_heap(result->heaps.at_peak.heap, "At the heap's peak", output);
    write_remainder(result, output);
    write_heap(result->heaps.at_exit.heap, "Not freed at exit", output);
    if (result->leak_problem.message[0] && isnan(result->options.max_leak_bytes) &&
        result->heaps.at_exit.heap) {
        buffer_append_text(output, "\nThis may not be what was held at exit: ");
        append_sentence_end(output, result->leak_problem.message);
        buffer_append_text(output, "\n");
    }
    if (result->no_stacks) {
        buffer_append_text(output, "\nThere are no stacks, because ");
        append_sentence_end(output, result->no_stacks);
        buffer_append_text(output, "\n");
    }
    if (run_has_failed(result))
        buffer_append_text(output, "\n");
    write_failures(result, output);
}
