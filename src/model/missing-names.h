/* Why a module's frames lack their names or lines. */
#pragma once

typedef enum MissingNames {
    MISSING_NOTHING,
    MISSING_STRIPPED,
    MISSING_DEBUG_INFO,
    MISSING_DWO,
    MISSING_TOO_LARGE,
    MISSING_FAILED,

    /* The file itself was not to be had. */
    MISSING_GONE,
    MISSING_REPLACED,
    MISSING_NOT_ALLOWED,
    MISSING_CLOSED_TO_USER,
    MISSING_NO_ANSWER,
    MISSING_COUNT,
} MissingNames;

/* For the API, and the words that memmond-symbolize writes. */
extern const char *const missing_names_words[MISSING_COUNT];

/* Each follows the file's path, and says what would help. */
extern const char *const missing_names_sentences[MISSING_COUNT];
