/* A series of any length as a chart in ASCII, in constant memory. Start from `{ 0 }`.
 *
 *     256.0 MiB |----------------------=
 *               |             ::########
 *     128.0 MiB |#######################
 *           0 B +-----------ggggWWWWCCCC
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

/* What the axis shows under a sample. Where samples share a column, the later of these wins. */
typedef enum PlotMark {
    PLOT_PLAIN,
    PLOT_GROWING,
    PLOT_WARNING,
    PLOT_CRITICAL,
    PLOT_EXIT,
    PLOT_START,
    PLOT_INCIDENT,
} PlotMark;

#define PLOT_FORECAST_KEY "  g growing  W warning  C critical"

typedef struct PlotBucket {
    bool used;
    PlotMark mark;
    double low_bytes;
    double high_bytes;
} PlotBucket;

/* At least half are in use, which is several for each column of the widest plot. */
enum {
    PLOT_BUCKETS = 1024
};

typedef struct Plot {
    uint64_t samples;
    double first_seconds;
    double span_seconds;
    double bucket_seconds; /* doubles whenever the series outgrows the buckets */
    PlotBucket buckets[PLOT_BUCKETS];
} Plot;

typedef struct PlotFrame {
    int width;          /* of the lines; kept within 60 to 160 */
    double limit_bytes; /* NAN for none */
    const char *start;  /* the labels of the time axis */
    const char *end;
    const char *key; /* what the marks mean; may be empty */
    int height;      /* in rows above the axis; 0 for the usual */
} PlotFrame;

/* Times are finite and do not go back. */
void plot_add(Plot *plot, double seconds, double bytes, PlotMark mark);

/* In place of plot_add(), for a series whose times are known: where no span reaches, there is a gap. */
void plot_begin(Plot *plot, double first_seconds, double last_seconds);
void plot_add_span(Plot *plot, double from_seconds, double to_seconds, double low_bytes, double high_bytes);
void plot_mark(Plot *plot, double seconds, PlotMark mark);

/* Appends nothing if the samples span no time. */
void plot_draw(const Plot *plot, const PlotFrame *frame, Buffer *output);

/* The width of the terminal at `fd`, or 80 if it is not one. */
int plot_width_for(int fd);
