/* Reads the fields of a protocol buffer in place. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum ProtoFault {
    PROTO_SOUND,
    PROTO_CUT,
    PROTO_MALFORMED,
} ProtoFault;

/* What is left of a message. Those inside it share its fault, so a reader checks once, at the end. */
typedef struct ProtoBytes {
    const uint8_t *next;
    size_t length;
    ProtoFault *fault;
} ProtoBytes;

typedef struct ProtoField {
    uint64_t number;
    uint64_t value;      /* of a varint, or else 0 */
    ProtoBytes contents; /* a varint's are its own bytes, so a list reads the same packed or not */
} ProtoField;

/* Both return false at the end, and after a fault. */
bool proto_next_varint(ProtoBytes *bytes, uint64_t *ret);
bool proto_next_field(ProtoBytes *message, ProtoField *ret);

/* The value of the last varint with this field number, or else 0. */
uint64_t proto_value(ProtoBytes message, uint64_t number);
