#include "cli/output/plot.h"

#include <math.h>
#include <sys/ioctl.h>

#include "base/units.h"

#define FIRST_BUCKET_SECONDS 1e-6

/* A limit this many times the peak would flatten the series, and is left off the scale. */
#define MAX_LIMIT_TO_PEAK 4

/* Between samples this many mean intervals apart, the plot shows a gap. */
#define GAP_INTERVALS 3

enum {
    DEFAULT_HEIGHT = 12,
    MIN_WIDTH = 60,
    DEFAULT_WIDTH = 80,
    MAX_WIDTH = 160,
    LABEL_WIDTH = sizeof "1023.9 MiB" - 1,
    MARGIN = LABEL_WIDTH + 2,
};

typedef struct Canvas {
    PlotBucket columns[MAX_WIDTH];
    int count;
    int height;
    double top_bytes;
    int limit_row; /* rows count from 1 at the bottom; 0 is none */
} Canvas;

static PlotBucket merged(PlotBucket a, PlotBucket b)
{
    a.mark = b.mark = MAX(a.mark, b.mark);
    if (!a.used || !b.used)
        return a.used ? a : b;
    return (PlotBucket){ true, a.mark, MIN(a.low_bytes, b.low_bytes), MAX(a.high_bytes, b.high_bytes) };
}

void plot_add(Plot *plot, double seconds, double bytes, PlotMark mark)
{
    PlotBucket *buckets = plot->buckets;

    if (plot->samples++ == 0) {
        plot->first_seconds = seconds;
        plot->bucket_seconds = FIRST_BUCKET_SECONDS;
    }
    plot->span_seconds = MAX(plot->span_seconds, seconds - plot->first_seconds);
    while (plot->span_seconds / plot->bucket_seconds >= PLOT_BUCKETS) {
        for (size_t i = 0; i < PLOT_BUCKETS; i++)
            buckets[i] =
                i < PLOT_BUCKETS / 2 ? merged(buckets[2 * i], buckets[2 * i + 1]) : (PlotBucket){ 0 };
        plot->bucket_seconds *= 2;
    }

    PlotBucket *bucket = &buckets[(size_t)(plot->span_seconds / plot->bucket_seconds)];
    *bucket = merged(*bucket, (PlotBucket){ true, mark, bytes, bytes });
}

void plot_begin(Plot *plot, double first_seconds, double last_seconds)
{
    plot->samples = UINT64_MAX;
    plot->first_seconds = first_seconds;
    plot->span_seconds = last_seconds - first_seconds;
    plot->bucket_seconds = plot->span_seconds / (PLOT_BUCKETS - 0.5);
}

static size_t bucket_at(const Plot *plot, double seconds)
{
    return (size_t)fmin(fmax((seconds - plot->first_seconds) / plot->bucket_seconds, 0), PLOT_BUCKETS - 1);
}

void plot_add_span(Plot *plot, double from_seconds, double to_seconds, double low_bytes, double high_bytes)
{
    for (size_t i = bucket_at(plot, from_seconds); i <= bucket_at(plot, to_seconds); i++)
        plot->buckets[i] = merged(plot->buckets[i], (PlotBucket){ true, PLOT_PLAIN, low_bytes, high_bytes });
}

void plot_mark(Plot *plot, double seconds, PlotMark mark)
{
    PlotBucket *bucket = &plot->buckets[bucket_at(plot, seconds)];

    bucket->mark = MAX(bucket->mark, mark);
}

/* Where samples are fewer than columns, each holds until the next. */
static void fill_columns(Canvas *canvas, const Plot *plot)
{
    int last_bucket = (int)(plot->span_seconds / plot->bucket_seconds), previous = 0;
    double max_hold = GAP_INTERVALS * (double)canvas->count / (double)(plot->samples - 1);

    for (int i = 0; i <= last_bucket; i++) {
        if (!plot->buckets[i].used && plot->buckets[i].mark == PLOT_PLAIN)
            continue;
        int column = i == last_bucket ? canvas->count - 1 : i * canvas->count / last_bucket;
        if (column - previous <= max_hold)
            for (int between = previous + 1; between < column; between++)
                canvas->columns[between] = canvas->columns[previous];
        canvas->columns[column] = merged(canvas->columns[column], plot->buckets[i]);
        canvas->top_bytes = MAX(canvas->top_bytes, plot->buckets[i].high_bytes);
        previous = column;
    }
}

/* Anything above nothing shows in the lowest row. */
static int row_of(const Canvas *canvas, double bytes)
{
    return bytes > 0 ? (int)fmax(1, round(bytes / canvas->top_bytes * canvas->height)) : 0;
}

static char cell_at(const Canvas *canvas, int row, int column)
{
    const PlotBucket *bucket = &canvas->columns[column];

    if (row <= row_of(canvas, bucket->low_bytes))
        return row == canvas->limit_row ? '=' : '#';
    if (row <= row_of(canvas, bucket->high_bytes))
        return row == canvas->limit_row ? '=' : ':';
    return row == canvas->limit_row ? '-' : ' ';
}

static void draw_row(const Canvas *canvas, int row, double limit_bytes, Buffer *output)
{
    bool limit = row == canvas->limit_row;
    ShortText label = format_size(limit ? limit_bytes : canvas->top_bytes * row / canvas->height);
    char cells[MAX_WIDTH];
    int length = 0;

    for (int column = 0; column < canvas->count; column++)
        if ((cells[column] = cell_at(canvas, row, column)) != ' ')
            length = column + 1;
    buffer_printf(output, "%*s |%.*s\n", LABEL_WIDTH, limit || row % 3 == 0 ? label.text : "", length, cells);
}

static void draw_axis(const Canvas *canvas, const PlotFrame *frame, Buffer *output)
{
    static const char marks[] = {
        [PLOT_PLAIN] = '-', [PLOT_GROWING] = 'g', [PLOT_WARNING] = 'W', [PLOT_CRITICAL] = 'C',
        [PLOT_EXIT] = 'x',  [PLOT_START] = 's',   [PLOT_INCIDENT] = '!'
    };
    int room = canvas->count - (int)strlen(frame->start) - 1;

    buffer_printf(output, "%*s +", LABEL_WIDTH, format_size(0).text);
    for (int column = 0; column < canvas->count; column++)
        buffer_append(output, &marks[canvas->columns[column].mark], 1);
    buffer_printf(output, "\n%*s%s %*s\n", MARGIN, "", frame->start, MAX(room, 0), frame->end);
    buffer_printf(output, "# lowest  : highest%s%s\n", canvas->limit_row > 0 ? "  - limit" : "", frame->key);
}

void plot_draw(const Plot *plot, const PlotFrame *frame, Buffer *output)
{
    Canvas canvas = { .count = MIN(MAX(frame->width, MIN_WIDTH), MAX_WIDTH) - MARGIN,
                      .height = frame->height ?: DEFAULT_HEIGHT };

    if (plot->span_seconds == 0)
        return;
    fill_columns(&canvas, plot);
    if (frame->limit_bytes <= MAX_LIMIT_TO_PEAK * canvas.top_bytes) {
        canvas.top_bytes = MAX(canvas.top_bytes, frame->limit_bytes);
        canvas.limit_row = row_of(&canvas, frame->limit_bytes);
    }
    for (int row = canvas.height; row > 0; row--)
        draw_row(&canvas, row, frame->limit_bytes, output);
    draw_axis(&canvas, frame, output);
}

int plot_width_for(int fd)
{
    struct winsize size;

    return ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : DEFAULT_WIDTH;
}
