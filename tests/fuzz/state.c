/* The state file, on through the polls and the next save. The checksum is always made right. */

#include "store/state.h"

#include <libdeflate.h>

#include "fuzz.h"
#include "scene.h"

enum {
    HEADER_BYTES = 64
};

static void append_number(Buffer *file, uint32_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        buffer_append(file, &(uint8_t){ (uint8_t)(value >> 8 * i) }, 1);
}

static void ignore_record(UNUSED const StateHeader *header, UNUSED StateRecord *record, UNUSED void *context)
{
}

static void restore(Buffer *file)
{
    CLEANUP(scene_done) Scene scene = scene_new(NULL, 3605);
    CLEANUP(state_done) State state = { .boot_id = "11111111-2222-3333-4444-555555555555" };
    CLEANUP(buffer_done) Buffer saved = { 0 };
    Error error = { "" };

    append_number(file, libdeflate_crc32(0, file->data, file->length), 4);
    int r = state_restore(&state, scene.model, file->data, file->length, &error);
    require(r == 0 || ((r == -EBADMSG || r == -EPROTONOSUPPORT) && error.message[0]));
    if (r < 0)
        return;

    for (int seconds = 1; seconds < 10000; seconds *= 20) {
        scene_poll(&scene, seconds);
        state_restore_late(&state, scene.model);
    }
    scene_render(&scene);

    /* Or else one bad record would cost every subject its past at the next start. */
    require(state_encode(&state, scene.model, &saved) == 0);
    require(state_parse(saved.data, saved.length, ignore_record, NULL, &error) == 0);
}

static void fuzz_whole(char *data, size_t size)
{
    CLEANUP(buffer_done) Buffer file = { 0 };

    buffer_append(&file, data, size);
    restore(&file);
}

/* The header and then bare records, which go into one DEFLATE block of the stored kind. */
static void fuzz_records(char *data, size_t size)
{
    CLEANUP(buffer_done) Buffer file = { 0 };

    if (size < HEADER_BYTES)
        return;
    uint32_t length = (uint32_t)MIN(size - HEADER_BYTES, UINT16_MAX);
    buffer_append(&file, data, HEADER_BYTES);
    append_number(&file, length, 4);
    append_number(&file, length + 5, 4);
    append_number(&file, 1, 1);
    append_number(&file, length | ~length << 16, 4);
    buffer_append(&file, data + HEADER_BYTES, length);
    restore(&file);
}

void fuzz_one(char *data, size_t size)
{
    static FuzzPart *const parts[] = { fuzz_whole, fuzz_records };

    fuzz_choose(parts, ARRAY_SIZE(parts), data, size);
}
