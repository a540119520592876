/* notify: who is told of alerts and incidents. A URL is a secret, so no message here or elsewhere shows one.
 */
#pragma once

#include <stdint.h>

#include "base/units.h"
#include "config/pattern.h"
#include "stats/forecast.h"

enum {
    MAX_RECEIVERS = 8,
    MAX_URL_BYTES = 4096,
};

typedef enum ReceiverFormat {
    FORMAT_JSON,
    FORMAT_SLACK,
    FORMAT_ALERTMANAGER,
} ReceiverFormat;

typedef struct Receiver {
    char *url; /* NULL for a command, and for a file until that is read */
    char *url_file;
    StringList command; /* its items end with NULL */
    ReceiverFormat format;
    Alert level; /* the least that it is told of */
} Receiver;

typedef struct Receivers {
    Receiver items[MAX_RECEIVERS];
    size_t count;
} Receivers;

/* For the schema. */
extern const Key receiver_keys[];
void *receivers_add(void *target);
int receiver_check(void *target, Error *error);

int receivers_read_files(Receivers *receivers, Error *error);
bool receivers_name_file(const Receivers *receivers, const char *path);
void receivers_done(Receivers *receivers);

/* The same after a reload or a restart, also if its file has another URL by then. */
uint64_t receiver_identity(const Receiver *receiver);

/* "receiver 2 (slack)" */
ShortText receiver_name(const Receivers *receivers, size_t index);
