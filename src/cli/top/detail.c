#include "cli/top/detail.h"

#include <math.h>
#include <stdio.h>

#include "base/text.h"
#include "cli/heap/formats.h"
#include "cli/output/plot.h"
#include "cli/output/writer.h"
#include "cli/top/figures.h"

enum {
    PLOT_STEPS = 480, /* several for each column of the widest plot */
    TALL_SCREEN = 36,
    SHORT_PLOT = 6,
    MIN_PLOT_WIDTH = 60,
};

static void write_figures(Buffer *text, const cJSON *row)
{
    static const FieldId shown[] = {
        FIELD_CONSUMPTION, FIELD_PEAK,   FIELD_PROCESSES,     FIELD_HEADROOM, FIELD_LIMIT,
        FIELD_TREND,       FIELD_GROWTH, FIELD_TIME_TO_LIMIT, FIELD_ALERT,
    };
    int used = 0;

    for (size_t i = 0; i < ARRAY_SIZE(shown); i++) {
        ShortText value = top_figure(row, shown[i]);
        char item[sizeof value.text];

        if (streq(value.text, "-") || streq(value.text, "0 B/s"))
            continue;
        text_make_printable(item, sizeof item, value.text);
        int length = (int)(strlen(fields[shown[i]].title) + 1 + strlen(item));
        bool wraps = used > 0 && used + 3 + length > COLS;
        buffer_printf(text, "%s%s %s", wraps ? "\n" : used > 0 ? "   " : "", fields[shown[i]].title, item);
        used = (wraps || used == 0 ? 0 : used + 3) + length;
    }
    buffer_append_text(text, "\n\n");
}

static void write_plot(Buffer *text, const cJSON *row, int height)
{
    const cJSON *limit = member(row, fields[FIELD_LIMIT].name);
    double values[PLOT_STEPS], span = top_resample(row, INFINITY, values, PLOT_STEPS);
    Plot plot = { 0 };
    char start[48];

    if (span <= 0 || !isfinite(span)) {
        buffer_append_text(text, "There is no history yet.\n");
        return;
    }
    if (COLS < MIN_PLOT_WIDTH) {
        top_append_sparkline(text, row, COLS);
        buffer_append_text(text, "\n");
        return;
    }
    for (int i = 0; i < PLOT_STEPS; i++)
        plot_add(&plot, i, values[i], PLOT_PLAIN);
    snprintf(start, sizeof start, "%s ago", format_duration(span).text);
    plot_draw(&plot,
              &(PlotFrame){ .width = COLS,
                            .height = height < TALL_SCREEN ? SHORT_PLOT : 0,
                            .limit_bytes = value_is_number(limit) ? limit->valuedouble : NAN,
                            .start = start,
                            .end = "now",
                            .key = "" },
              text);
}

static void write_growers(Buffer *text, const cJSON *cgroup)
{
    const cJSON *growers = member(cgroup, "growers"), *grower;

    buffer_append_text(text, cJSON_GetArraySize(growers) > 0 ? "Growing in it:\n"
                                                             : "None of its processes is growing.\n");
    cJSON_ArrayForEach (grower, growers) {
        buffer_printf(text, "%10.0f  ", member_or_zero(grower, "pid"));
        append_printable(text, member_text(grower, "program") ?: "-");
        buffer_append_text(text, ", by ");
        append_printable(text, top_figure(grower, FIELD_GROWTH).text);
        buffer_append_text(text, "\n");
    }
    buffer_append_text(text, "For stacks, open one of its processes or groups.\n");
}

/* Breaks the lines from `start` on at spaces, but for the indented ones, which are frames. */
static void wrap(Buffer *text, size_t start)
{
    for (char *line = text->data + start; !text->failed && *line;) {
        char *end = strchrnul(line, '\n');
        char *space = end - line > COLS && line[0] != ' ' ? memrchr(line, ' ', (size_t)COLS + 1) : NULL;

        if (space)
            *(end = space) = '\n';
        line = end + (*end != '\0');
    }
}

static void write_stacks(Buffer *text, const TopSnapshot *snapshot)
{
    size_t start = text->length;

    if (snapshot->heap) {
        heap_write_table(text, &(HeapReport){ .heap = snapshot->heap, .title = "Live heap" });
    } else {
        buffer_append_text(text, "There are no stacks. ");
        append_printable(text, snapshot->heap_error.message);
        buffer_append_text(text, "\n");
    }
    wrap(text, start);
}

/* A frame ends in its file and line, which matter more than the start of the path or the end of the name. */
static void draw_line(int y, char *line)
{
    char *gap = skip_prefix(line, "    ") ? strstr(line + strspn(line, " "), "  ") : NULL;

    if (!gap || (int)strlen(line) <= COLS) {
        terminal_write(y, 0, STYLE_PLAIN, line);
        return;
    }
    const char *place = gap + strspn(gap, " ");
    int width = MIN((int)strlen(place), MAX(COLS - (int)(place - line), COLS / 3));

    *gap = '\0';
    terminal_put(y, 0, COLS - width - 1, FIT_LEFT, STYLE_PLAIN, line);
    terminal_put(y, COLS - width, width, FIT_TAIL, STYLE_PLAIN, place);
}

bool top_draw_detail(int y, int height, SubjectKind kind, const TopSnapshot *snapshot, int *skipped)
{
    const cJSON *row = cJSON_GetArrayItem(snapshot->rows, 0);
    CLEANUP(buffer_done) Buffer text = { 0 };
    int count = 0;

    if (!row)
        return false;
    write_figures(&text, row);
    write_plot(&text, row, height);
    buffer_append_text(&text, "\n");
    if (kind == SUBJECT_CGROUP)
        write_growers(&text, row);
    else
        write_stacks(&text, snapshot);

    for (size_t i = 0; i < text.length; i++)
        count += text.data[i] == '\n';
    *skipped = MAX(0, MIN(*skipped, count - height));
    char *rest = text.data;
    for (int i = -*skipped; rest && i < height; i++) {
        char *line = strsep(&rest, "\n");
        if (i >= 0)
            draw_line(y + i, line);
    }
    return *skipped + height < count;
}
