#include "cli/diff/protobuf.h"

enum {
    WIRE_VARINT = 0,
    WIRE_64_BITS = 1,
    WIRE_BYTES = 2,
    WIRE_32_BITS = 5,
};

static bool fail(const ProtoBytes *bytes, ProtoFault fault)
{
    *bytes->fault = *bytes->fault ?: fault;
    return false;
}

static bool skip(ProtoBytes *bytes, uint64_t length)
{
    if (length > bytes->length)
        return fail(bytes, PROTO_CUT);
    bytes->next += length;
    bytes->length -= length;
    return true;
}

static bool read_varint(ProtoBytes *bytes, uint64_t *ret)
{
    uint64_t value = 0;

    for (unsigned shift = 0; shift < 64; shift += 7) {
        if (!skip(bytes, 1))
            return false;
        value |= (uint64_t)(bytes->next[-1] & 0x7f) << shift;
        if (bytes->next[-1] < 0x80) {
            *ret = value;
            return true;
        }
    }
    return fail(bytes, PROTO_MALFORMED);
}

bool proto_next_varint(ProtoBytes *bytes, uint64_t *ret)
{
    return bytes->length > 0 && !*bytes->fault && read_varint(bytes, ret);
}

bool proto_next_field(ProtoBytes *message, ProtoField *ret)
{
    uint64_t tag, length = 0, value = 0;

    if (!proto_next_varint(message, &tag))
        return false;

    uint64_t wire = tag & 7, number = tag >> 3;
    if (number == 0)
        return fail(message, PROTO_MALFORMED);
    if (wire == WIRE_64_BITS || wire == WIRE_32_BITS)
        length = wire == WIRE_64_BITS ? 8 : 4;
    else if (wire != WIRE_VARINT && (wire != WIRE_BYTES || !read_varint(message, &length)))
        return fail(message, PROTO_MALFORMED);

    const uint8_t *start = message->next;
    if (!(wire == WIRE_VARINT ? read_varint(message, &value) : skip(message, length)))
        return false;
    *ret = (ProtoField){ number, value, { start, (size_t)(message->next - start), message->fault } };
    return true;
}

uint64_t proto_value(ProtoBytes message, uint64_t number)
{
    uint64_t value = 0;

    for (ProtoField field; proto_next_field(&message, &field);)
        value = field.number == number ? field.value : value;
    return value;
}
