#include "model/missing-names.h"

const char *const missing_names_words[MISSING_COUNT] = {
    [MISSING_NOTHING] = "",
    [MISSING_STRIPPED] = "stripped",
    [MISSING_DEBUG_INFO] = "no-debug-info",
    [MISSING_DWO] = "no-dwo",
    [MISSING_TOO_LARGE] = "too-large",
    [MISSING_FAILED] = "failed",
    [MISSING_GONE] = "gone",
    [MISSING_REPLACED] = "replaced",
    [MISSING_NOT_ALLOWED] = "not-allowed",
    [MISSING_CLOSED_TO_USER] = "closed-to-user",
    [MISSING_NO_ANSWER] = "no-answer",
};

const char *const missing_names_sentences[MISSING_COUNT] = {
    [MISSING_NOTHING] = "",
    [MISSING_STRIPPED] = "is stripped. Install its debug package, or give memmond DEBUGINFOD_URLS.",
    [MISSING_DEBUG_INFO] =
        "has no line numbers for this code. Build it with -g, or install its debug package.",
    [MISSING_DWO] =
        "lacks a .dwo file, so inlined calls show under their caller's name. Put its .dwp beside it.",
    [MISSING_TOO_LARGE] = "has debug information that is too large, too slow or too damaged to read. "
                          "Give memmond more memory, or build it with -g1.",
    [MISSING_FAILED] = "could not be read, because memmond-symbolize failed or is not installed.",
    [MISSING_GONE] = "has gone, or went with its process. Put a copy under /usr/lib/debug/.build-id.",
    [MISSING_REPLACED] = "is no longer the build that the process loaded. "
                         "Put a copy of that under /usr/lib/debug/.build-id.",
    [MISSING_NOT_ALLOWED] = "is closed to memmond, whose helper did not open it. "
                            "See that memmond-helper.socket is running, or start memmond as root.",
    [MISSING_CLOSED_TO_USER] = "may not be read by the process's user. "
                               "Allow that, or put its debug file under /usr/lib/debug/.build-id.",
    [MISSING_NO_ANSWER] = "was not handed over in time by memmond's helper. Ask again.",
};
