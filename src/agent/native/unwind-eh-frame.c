#include "unwind-eh-frame.h"

/* How a pointer is encoded: a format, and what it is relative to. */
enum {
    POINTER_NATIVE = 0x00,
    POINTER_ULEB = 0x01,
    POINTER_U16 = 0x02,
    POINTER_U32 = 0x03,
    POINTER_U64 = 0x04,
    POINTER_SLEB = 0x09,
    POINTER_S16 = 0x0a,
    POINTER_S32 = 0x0b,
    POINTER_S64 = 0x0c,
    POINTER_FORMAT_MASK = 0x0f,

    POINTER_FROM_ITSELF = 0x10,
    POINTER_FROM_HEADER = 0x30,
};

enum {
    RETURN_ADDRESS_COLUMN = 16
};

/* The part of a common entry (CIE) that tells how to read a function's entry (FDE). */
typedef struct EntryFormat {
    uint8_t pointer_encoding;
    bool has_augmentation;
} EntryFormat;

static uint64_t read_number(Reader *reader, uint8_t encoding)
{
    switch (encoding & POINTER_FORMAT_MASK) {
    case POINTER_NATIVE:
    case POINTER_U64:
    case POINTER_S64:
        return reader_unsigned(reader, 8);
    case POINTER_U32:
        return reader_unsigned(reader, 4);
    case POINTER_S32:
        return (uint64_t)(int32_t)reader_unsigned(reader, 4);
    case POINTER_U16:
        return reader_unsigned(reader, 2);
    case POINTER_S16:
        return (uint64_t)(int16_t)reader_unsigned(reader, 2);
    case POINTER_ULEB:
        return reader_uleb(reader);
    case POINTER_SLEB:
        return reader_sleb(reader);
    default:
        reader_fail(reader);
        return 0;
    }
}

static uintptr_t read_pointer(Reader *reader, uint8_t encoding)
{
    int relative_to = encoding & ~POINTER_FORMAT_MASK;
    uintptr_t base = relative_to == POINTER_FROM_ITSELF ? (uintptr_t)reader->next : 0;

    if (relative_to != 0 && relative_to != POINTER_FROM_ITSELF)
        reader_fail(reader);
    return base + read_number(reader, encoding);
}

/* A row of the header's table: where a function starts, and where its entry is. */
typedef struct IndexRow {
    int32_t function;
    int32_t entry;
} IndexRow;

uintptr_t eh_frame_search(Reader header, uintptr_t address)
{
    uintptr_t base = (uintptr_t)header.next, found = 0;
    uint8_t version = reader_byte(&header);
    uint8_t section_encoding = reader_byte(&header);
    uint8_t count_encoding = reader_byte(&header);
    uint8_t table_encoding = reader_byte(&header);

    read_number(&header, section_encoding);
    uint64_t count = read_number(&header, count_encoding);

    /* Linkers write no other kind of table. */
    if (header.failed || version != 1 || table_encoding != (POINTER_FROM_HEADER | POINTER_S32) ||
        count > header.left / sizeof(IndexRow))
        return 0;

    for (size_t low = 0, high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        IndexRow row;

        memcpy(&row, header.next + middle * sizeof row, sizeof row);
        if (row.function <= (intptr_t)(address - base)) {
            found = base + (uintptr_t)row.entry;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return found;
}

/* The mark of a 64-bit length, which no toolchain writes here, reads as a length that does not fit. */
static Reader read_entry(Reader segment, uintptr_t address)
{
    Reader reader = reader_from(segment, address);
    uint64_t length = reader_unsigned(&reader, 4);

    return reader_take(&reader, length);
}

/* `letters` name the fields of `data`, as in "zPLR" less the z. */
static bool parse_augmentation(Reader letters, Reader data, EntryFormat *format, FrameProgram *program)
{
    for (uint8_t letter; (letter = reader_byte(&letters));) {
        switch (letter) {
        case 'R':
            format->pointer_encoding = reader_byte(&data);
            break;
        case 'P':
            read_number(&data, reader_byte(&data));
            break;
        case 'L':
            reader_byte(&data);
            break;
        case 'S':
            program->is_signal_frame = true;
            break;
        default:
            return false;
        }
    }
    return !data.failed;
}

static bool parse_common_entry(Reader entry, EntryFormat *format, FrameProgram *program)
{
    uint64_t id = reader_unsigned(&entry, 4);
    uint8_t version = reader_byte(&entry);
    Reader letters = entry;

    while (reader_byte(&entry) != 0)
        continue;
    program->code_factor = reader_uleb(&entry);
    program->data_factor = reader_sleb(&entry);
    if (id != 0 || (version != 1 && version != 3) || reader_byte(&entry) != RETURN_ADDRESS_COLUMN)
        return false;

    uint8_t first_letter = reader_byte(&letters);
    if (first_letter != 0) {
        uint64_t size = reader_uleb(&entry);

        format->has_augmentation = true;
        if (first_letter != 'z' || !parse_augmentation(letters, reader_take(&entry, size), format, program))
            return false;
    }
    program->common_instructions = entry;
    return !entry.failed;
}

bool eh_frame_parse(Reader segment, uintptr_t entry, uintptr_t address, FrameProgram *ret_program)
{
    Reader reader = read_entry(segment, entry);
    uintptr_t position = (uintptr_t)reader.next;
    uint64_t distance_to_common = reader_unsigned(&reader, 4);
    EntryFormat format = { .pointer_encoding = POINTER_NATIVE };
    FrameProgram program = { 0 };

    if (distance_to_common == 0 ||
        !parse_common_entry(read_entry(segment, position - distance_to_common), &format, &program))
        return false;

    program.start = read_pointer(&reader, format.pointer_encoding);
    uint64_t length = read_number(&reader, format.pointer_encoding);
    if (format.has_augmentation)
        reader_take(&reader, reader_uleb(&reader));
    if (reader.failed || address - program.start >= length)
        return false;

    program.instructions = reader;
    *ret_program = program;
    return true;
}

uintptr_t eh_frame_scan(Reader segment, uintptr_t address)
{
    /* How the section's first entry goes on after its length: ID 0, version 1, and the usual letters. */
    static const char first[] = "\0\0\0\0\1zR";
    const uint8_t *found = segment.left > 0 ? memmem(segment.next, segment.left, first, sizeof first) : NULL;
    FrameProgram program;

    for (uintptr_t entry = (uintptr_t)found - 4; found;) {
        Reader contents = read_entry(segment, entry);

        if (contents.left == 0)
            break;
        if (eh_frame_parse(segment, entry, address, &program))
            return entry;
        entry = (uintptr_t)contents.next + contents.left;
    }
    return 0;
}
