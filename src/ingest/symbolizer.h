/* Looks up addresses in one module. It asks the helper for the module's files, and runs memmond-symbolize,
 * which parses other people's ELF files so that the daemon never has to.
 *
 *     memmond-symbolize ROOT PATH BUILD-ID UID [FILES [DOWNLOAD]]
 *     input:   one hexadecimal address a line
 *     output:  ADDRESS <tab> FUNCTION <tab> FILE <tab> LINE, a line for each inlined frame, innermost first;
 *              before those, "!" and a word of model/missing-names.c if something is missing
 *
 * ROOT is /proc/PID/root, and BUILD-ID may be empty. FILES counts the descriptors that it gets, from 3 on.
 * Input and output are memfds, so nothing waits on a pipe.
 *
 * If there is no debug information and DEBUGINFOD_URLS is set, memmond-debuginfod is run, and then the
 * symbolizer again. The former exits with 0 if it has the file, 1 if no server has, and 2 if none answers.
 *
 * Start from `{ 0 }`. */
#pragma once

#include <systemd/sd-event.h>

#include "base/buffer.h"
#include "ingest/holders.h"

/* `output` is what it wrote, which may be little or nothing if it failed. */
typedef void SymbolizerDone(Buffer *output, void *context);

typedef struct Symbolizer {
    SymbolizerDone *done;
    void *context;
    Holders *holders;
    char *download_folder; /* NULL for no downloads */
    Binary *held;          /* set before a start, and borrowed: for when the process has gone */

    /* For `done`. */
    MissingNames missing;
    int error; /* if it could not be run */

    sd_event *event;
    const char *procfs_path;
    const Module *module;
    const Buffer *input;
    uint64_t fetch_tag;
    int fetch_status;
    Binary *fetched;
    bool has_downloaded;
    double download_pause_end;
    sd_event_source *child;
    sd_event_source *deadline;
    int output_fd;
    Buffer output;
} Symbolizer;

/* SIGCHLD must be blocked, and the arguments must last until `done`. Returns 0 or a negative errno. */
int symbolizer_start(Symbolizer *symbolizer, sd_event *event, const char *procfs_path, const Module *module,
                     const Buffer *input);
void symbolizer_stop(Symbolizer *symbolizer);
