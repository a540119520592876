#include "store/format.h"

#include <errno.h>
#include <libdeflate.h>
#include <math.h>

#define MAGIC "memmond\n"

enum {
    MAGIC_LENGTH = sizeof MAGIC - 1,
    BLOCK_BYTES = 64 << 10,
    RECORD_MAX_BYTES = 8 << 10,
    CHECKSUM_BYTES = 4,
};

typedef struct libdeflate_decompressor Decompressor;
DEFINE_CLEANUP(Decompressor *, libdeflate_free_decompressor)

static void transfer_header(Codec *codec, StateHeader *header)
{
    codec_bytes(codec, header->boot_id, BOOT_ID_LENGTH);
    codec_double(codec, &header->time);
    codec_double(codec, &header->boot_unix_time);
    codec_require(codec, isfinite(header->time + header->boot_unix_time));
}

/* `key` holds the key, in both directions. */
static void transfer_record(Codec *codec, StateRecord *record, char key[static CGROUP_PATH_MAX])
{
    uint8_t code = (uint8_t)subject_kind_letters[record->kind];
    uint32_t length = (uint32_t)strlen(key);

    codec_u8(codec, &code);
    codec_u32(codec, &length);
    const char *kind = memchr(subject_kind_letters, code, sizeof subject_kind_letters);
    codec_require(codec, kind && length < CGROUP_PATH_MAX);
    if (codec->failed)
        return;
    record->kind = (SubjectKind)(kind - subject_kind_letters);
    codec_bytes(codec, key, length);
    key[length] = '\0';
    codec_u64(codec, &record->start_ticks);
    estimator_transfer(codec, record->estimator);
    history_transfer(codec, record->history);
}

static void append_u32(Buffer *output, uint32_t value)
{
    unsigned char bytes[sizeof value];

    codec_u32(&(Codec){ .data = bytes, .size = sizeof bytes }, &value);
    buffer_append(output, bytes, sizeof bytes);
}

void state_writer_begin(StateWriter *writer, const StateHeader *header, Buffer *output)
{
    StateHeader copy = *header;

    *writer = (StateWriter){ output,
                             { .data = malloc(BLOCK_BYTES), .size = BLOCK_BYTES },
                             libdeflate_alloc_compressor(1) };
    output->failed |= !writer->block.data || !writer->compressor;
    if (output->failed)
        return;
    buffer_append_text(output, MAGIC);
    append_u32(output, STATE_VERSION);
    transfer_header(&writer->block, &copy);
    buffer_append(output, writer->block.data, writer->block.position);
    writer->block.position = 0;
}

static void flush_block(StateWriter *writer)
{
    Codec *block = &writer->block;

    if (writer->output->failed || block->position == 0)
        return;
    size_t room = libdeflate_deflate_compress_bound(writer->compressor, block->position);
    CLEANUP(freep) void *packed = malloc(room);
    size_t length =
        packed ? libdeflate_deflate_compress(writer->compressor, block->data, block->position, packed, room)
               : 0;

    writer->output->failed |= length == 0 || block->failed;
    append_u32(writer->output, (uint32_t)block->position);
    append_u32(writer->output, (uint32_t)length);
    buffer_append(writer->output, packed, length);
    block->position = 0;
}

void state_writer_add(StateWriter *writer, const StateRecord *record)
{
    StateRecord copy = *record;
    char key[CGROUP_PATH_MAX];

    if (writer->block.position > BLOCK_BYTES - RECORD_MAX_BYTES)
        flush_block(writer);
    if (writer->output->failed)
        return;
    *(char *)mempcpy(key, record->key, strnlen(record->key, sizeof key - 1)) = '\0';

    /* One that the reader would refuse is left out, or the whole file would be set aside. */
    Codec block = writer->block;
    transfer_record(&block, &copy, key);
    if (!block.failed)
        writer->block = block;
}

void state_writer_end(StateWriter *writer)
{
    flush_block(writer);
    append_u32(writer->output, libdeflate_crc32(0, writer->output->data, writer->output->length));
    free(writer->block.data);
    libdeflate_free_compressor(writer->compressor);
}

static int parse_blocks(Codec *file, const StateHeader *header, StateVisitor *visit, void *context)
{
    CLEANUP(libdeflate_free_decompressorp) Decompressor *decompressor = libdeflate_alloc_decompressor();
    CLEANUP(freep) History *history = history_new(HISTORY_LONG);
    CLEANUP(freep) unsigned char *bytes = malloc(BLOCK_BYTES);

    if (!decompressor || !history || !bytes)
        return -ENOMEM;
    while (!file->failed && file->position < file->size) {
        uint32_t size = 0, packed_size = 0;

        codec_u32(file, &size);
        codec_u32(file, &packed_size);
        if (file->failed || size > BLOCK_BYTES || packed_size > file->size - file->position ||
            libdeflate_deflate_decompress(decompressor, file->data + file->position, packed_size, bytes, size,
                                          NULL) != LIBDEFLATE_SUCCESS)
            return -EBADMSG;
        file->position += packed_size;

        for (Codec block = { .data = bytes, .size = size, .reading = true }; block.position < block.size;) {
            char key[CGROUP_PATH_MAX];
            StateRecord record = { .key = key, .estimator = &(Estimator){ 0 }, .history = history };

            key[0] = '\0';
            transfer_record(&block, &record, key);
            if (block.failed)
                return -EBADMSG;
            visit(header, &record, context);
        }
    }
    return file->failed ? -EBADMSG : 0;
}

int state_parse(const void *data, size_t length, StateVisitor *visit, void *context, Error *error)
{
    Codec file = { .data = (unsigned char *)data, .size = length, .reading = true };
    char magic[MAGIC_LENGTH] = "";
    uint32_t version = 0, checksum = 0;
    StateHeader header = { 0 };

    codec_bytes(&file, magic, sizeof magic);
    codec_u32(&file, &version);
    if (file.failed || memcmp(magic, MAGIC, sizeof magic) != 0)
        return error_set(error, -EBADMSG, "it is not a state file");
    if (version > STATE_VERSION)
        return error_set(error, -EPROTONOSUPPORT, "it has version %u, and this release reads up to %d",
                         version, STATE_VERSION);

    file.size -= CHECKSUM_BYTES;
    codec_u32(&(Codec){ .data = file.data + file.size, .size = CHECKSUM_BYTES, .reading = true }, &checksum);
    if (file.size < file.position || checksum != libdeflate_crc32(0, data, file.size))
        return error_set(error, -EBADMSG, "its checksum is wrong");

    transfer_header(&file, &header);
    int r = parse_blocks(&file, &header, visit, context);
    return r < 0 ? error_set(error, r, r == -ENOMEM ? "out of memory" : "a record is malformed") : 0;
}
