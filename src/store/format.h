/* The state file's layout, with no I/O. Users keep these files across upgrades: to change the layout, or that
 * of anything that it transfers, raise the version and go on reading the old ones. tests/unit/store holds a
 * sample of each.
 *
 *     "memmond\n"  u32 version  boot ID (36 bytes)  f64 time since boot  f64 Unix time of the boot
 *     blocks:      u32 size  u32 packed size  DEFLATE data, which holds whole records
 *     u32 CRC-32 of all the above
 *
 *     record:      u8 kind (h, c, g, p, o)  u32 length, and the key  u64 start ticks  estimator  history
 *
 * Blocks keep the memory needed small, and idle processes pack to a tenth. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "model/placement.h"
#include "model/subject.h"

enum {
    STATE_VERSION = 1,
    BOOT_ID_LENGTH = 36,
};

typedef struct StateHeader {
    char boot_id[BOOT_ID_LENGTH + 1]; /* empty if unknown */
    double time;
    double boot_unix_time;
} StateHeader;

/* It owns nothing. */
typedef struct StateRecord {
    SubjectKind kind;
    const char *key; /* see subject_key() */
    uint64_t start_ticks;
    Estimator *estimator;
    History *history;
} StateRecord;

typedef struct StateWriter {
    Buffer *output; /* its `failed` tells of any failure */
    Codec block;
    struct libdeflate_compressor *compressor;
} StateWriter;

void state_writer_begin(StateWriter *writer, const StateHeader *header, Buffer *output);
void state_writer_add(StateWriter *writer, const StateRecord *record);
void state_writer_end(StateWriter *writer);

/* The record lasts for the call. Returns 0, -ENOMEM, -EBADMSG for a damaged file, or -EPROTONOSUPPORT for one
 * from a later release. Nothing is visited unless the checksum is right. */
typedef void StateVisitor(const StateHeader *header, StateRecord *record, void *context);
int state_parse(const void *data, size_t length, StateVisitor *visit, void *context, Error *error);
