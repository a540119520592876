/* Runs memmond-symbolize, which parses other people's ELF files so that the daemon never has to.
 *
 *     memmond-symbolize ROOT PATH BUILD-ID UID  ROOT is /proc/PID/root; BUILD-ID may be empty
 *     input:   one hexadecimal address a line
 *     output:  ADDRESS <tab> FUNCTION <tab> FILE <tab> LINE, a line for each inlined frame, innermost first
 *
 * Both are memfds, so nothing waits on a pipe. Start from `{ 0 }`. */
#pragma once

#include <systemd/sd-event.h>

#include "base/buffer.h"
#include "model/profile.h"

/* `output` is what it wrote, which may be little or nothing if it failed. */
typedef void SymbolizerDone(Buffer *output, void *context);

typedef struct Symbolizer {
    sd_event_source *child; /* NULL unless it is running */
    sd_event_source *deadline;
    int output_fd;
    SymbolizerDone *done;
    void *context;
} Symbolizer;

/* SIGCHLD must be blocked. Returns 0 or a negative errno. */
int symbolizer_start(Symbolizer *symbolizer, sd_event *event, const char *procfs_path, const Module *module,
                     const Buffer *input);
void symbolizer_stop(Symbolizer *symbolizer);
