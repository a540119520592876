#include "unwind-rule.h"

/* DWARF's numbers for the registers. */
enum {
    REGISTER_RBP = 6,
    REGISTER_RSP = 7,
    REGISTER_RIP = 16,
};

enum {
    CFA_NOP = 0x00,
    CFA_ADVANCE_LOC1 = 0x02,
    CFA_ADVANCE_LOC2 = 0x03,
    CFA_ADVANCE_LOC4 = 0x04,
    CFA_OFFSET_EXTENDED = 0x05,
    CFA_RESTORE_EXTENDED = 0x06,
    CFA_UNDEFINED = 0x07,
    CFA_SAME_VALUE = 0x08,
    CFA_REGISTER = 0x09,
    CFA_REMEMBER_STATE = 0x0a,
    CFA_RESTORE_STATE = 0x0b,
    CFA_DEF_CFA = 0x0c,
    CFA_DEF_CFA_REGISTER = 0x0d,
    CFA_DEF_CFA_OFFSET = 0x0e,
    CFA_DEF_CFA_EXPRESSION = 0x0f,
    CFA_EXPRESSION = 0x10,
    CFA_OFFSET_EXTENDED_SF = 0x11,
    CFA_DEF_CFA_SF = 0x12,
    CFA_DEF_CFA_OFFSET_SF = 0x13,
    CFA_VAL_OFFSET = 0x14,
    CFA_VAL_OFFSET_SF = 0x15,
    CFA_VAL_EXPRESSION = 0x16,
    CFA_GNU_ARGS_SIZE = 0x2e,

    /* These three hold an operand in their low bits. */
    CFA_ADVANCE_LOC = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
    CFA_OPERAND_MASK = 0x3f,
};

enum {
    OP_DEREF = 0x06,
    OP_AND = 0x1a,
    OP_PLUS = 0x22,
    OP_PLUS_UCONST = 0x23,
    OP_SHL = 0x24,
    OP_GE = 0x2a,
    OP_LIT0 = 0x30,
    OP_BREG0 = 0x70,
};

/* Compilers remember one state at a time. */
enum {
    MAX_REMEMBERED = 4
};

typedef enum Place {
    PLACE_UNCHANGED,
    PLACE_AT_CFA,
    PLACE_AT_RBP,
    PLACE_UNKNOWN,
    PLACE_UNDEFINED,
} Place;

typedef struct Saved {
    Place place;
    int32_t offset;
} Saved;

typedef struct Row {
    Saved rbp;
    Saved rip;
    int32_t cfa_offset;
    uint8_t cfa_register; /* any but rsp and rbp ends the walk */
    uint8_t cfa_addend;
    bool cfa_indirect;
} Row;

typedef struct Machine {
    const FrameProgram *program;
    uintptr_t address;
    uint64_t distance; /* from the present row's first instruction to `address` */
    bool arrived;
    unsigned depth;
    Row row;
    Row initial;
    Row remembered[MAX_REMEMBERED];
} Machine;

static int32_t read_offset(Reader *reader, bool is_signed, uint64_t factor)
{
    int64_t offset = (int64_t)(reader_leb128(reader, is_signed) * factor);

    if (offset != (int32_t)offset)
        reader_fail(reader);
    return (int32_t)offset;
}

static uint8_t read_register(Reader *reader)
{
    uint64_t number = reader_uleb(reader);

    return number < UINT8_MAX ? (uint8_t)number : UINT8_MAX;
}

static Reader read_block(Reader *reader)
{
    uint64_t size = reader_uleb(reader);

    return reader_take(reader, size);
}

static void advance(Machine *machine, uint64_t steps)
{
    uint64_t bytes = steps * machine->program->code_factor;

    if (bytes > machine->distance)
        machine->arrived = true;
    else
        machine->distance -= bytes;
}

static void save(Row *row, uint8_t number, Saved saved)
{
    if (number == REGISTER_RBP)
        row->rbp = saved;
    else if (number == REGISTER_RIP)
        row->rip = saved;
}

static void restore(Machine *machine, uint8_t number)
{
    save(&machine->row, number, number == REGISTER_RBP ? machine->initial.rbp : machine->initial.rip);
}

/* An entry of the PLT pushes a word part of the way through its 16 bytes. The linker writes that as
 * "+ (((rip & 15) >= N) << 3)". Returns N, or -1 for any other expression. */
static int plt_push_position(Reader expression)
{
    static const uint8_t before[] = { OP_BREG0 + REGISTER_RIP, 0, OP_LIT0 + 15, OP_AND };
    static const uint8_t after[] = { OP_GE, OP_LIT0 + 3, OP_SHL, OP_PLUS };

    if (expression.left != sizeof before + 1 + sizeof after ||
        memcmp(expression.next, before, sizeof before) != 0 ||
        memcmp(expression.next + sizeof before + 1, after, sizeof after) != 0)
        return -1;

    int position = expression.next[sizeof before] - OP_LIT0;
    return position >= 0 && position < 16 ? position : -1;
}

/* Knows the shapes that toolchains emit: REGISTER + N, the PLT's, and *(REGISTER + N) [+ M]. */
static void define_cfa_by_expression(Machine *machine, Reader expression)
{
    Row *row = &machine->row;
    uint8_t base = (uint8_t)(reader_byte(&expression) - OP_BREG0);
    int64_t offset = read_offset(&expression, true, 1);
    int push_position = plt_push_position(expression);
    uint64_t addend = 0;

    row->cfa_indirect = false;
    if (push_position >= 0) {
        offset += (int)(machine->address & 15) >= push_position ? 8 : 0;
    } else if (expression.left > 0) {
        row->cfa_indirect = true;
        if (reader_byte(&expression) != OP_DEREF)
            reader_fail(&expression);
        if (expression.left > 0)
            addend = reader_byte(&expression) == OP_PLUS_UCONST ? reader_uleb(&expression) : UINT64_MAX;
        if (expression.left > 0)
            reader_fail(&expression);
    }

    row->cfa_register = expression.failed || addend > UINT8_MAX || offset > INT32_MAX ? UINT8_MAX : base;
    row->cfa_offset = (int32_t)offset;
    row->cfa_addend = (uint8_t)addend;
}

static Saved saved_by_expression(Reader expression)
{
    bool from_rbp = reader_byte(&expression) == OP_BREG0 + REGISTER_RBP;
    int32_t offset = read_offset(&expression, true, 1);

    if (!from_rbp || expression.failed || expression.left > 0)
        return (Saved){ .place = PLACE_UNKNOWN };
    return (Saved){ PLACE_AT_RBP, offset };
}

/* The instructions whose first operand is the register that they describe. */
static void describe_register(Machine *machine, uint8_t opcode, uint8_t number, Reader *reader)
{
    Saved saved = { .place = PLACE_UNKNOWN };

    switch (opcode) {
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_EXTENDED_SF:
        saved.place = PLACE_AT_CFA;
        saved.offset = read_offset(reader, opcode == CFA_OFFSET_EXTENDED_SF, machine->program->data_factor);
        break;
    case CFA_RESTORE_EXTENDED:
        restore(machine, number);
        return;
    case CFA_SAME_VALUE:
        saved.place = PLACE_UNCHANGED;
        break;
    case CFA_EXPRESSION:
        saved = saved_by_expression(read_block(reader));
        break;
    case CFA_VAL_EXPRESSION:
        read_block(reader);
        break;
    case CFA_REGISTER:
    case CFA_VAL_OFFSET:
    case CFA_VAL_OFFSET_SF:
        reader_uleb(reader);
        break;
    case CFA_UNDEFINED:
        saved.place = PLACE_UNDEFINED;
        break;
    default:
        reader_fail(reader);
    }
    save(&machine->row, number, saved);
}

static void define_cfa_register(Row *row, Reader *reader)
{
    row->cfa_register = read_register(reader);
    row->cfa_indirect = false;
    row->cfa_addend = 0;
}

static void execute_extended(Machine *machine, uint8_t opcode, Reader *reader)
{
    Row *row = &machine->row;

    switch (opcode) {
    case CFA_NOP:
        break;
    case CFA_ADVANCE_LOC1:
    case CFA_ADVANCE_LOC2:
    case CFA_ADVANCE_LOC4:
        advance(machine, reader_unsigned(reader, (size_t)1 << (opcode - CFA_ADVANCE_LOC1)));
        break;
    case CFA_REMEMBER_STATE:
        if (machine->depth == MAX_REMEMBERED)
            reader_fail(reader);
        else
            machine->remembered[machine->depth++] = *row;
        break;
    case CFA_RESTORE_STATE:
        if (machine->depth == 0)
            reader_fail(reader);
        else
            *row = machine->remembered[--machine->depth];
        break;
    case CFA_DEF_CFA:
        define_cfa_register(row, reader);
        row->cfa_offset = read_offset(reader, false, 1);
        break;
    case CFA_DEF_CFA_SF:
        define_cfa_register(row, reader);
        row->cfa_offset = read_offset(reader, true, machine->program->data_factor);
        break;
    case CFA_DEF_CFA_REGISTER:
        define_cfa_register(row, reader);
        break;
    case CFA_DEF_CFA_OFFSET:
        row->cfa_offset = read_offset(reader, false, 1);
        break;
    case CFA_DEF_CFA_OFFSET_SF:
        row->cfa_offset = read_offset(reader, true, machine->program->data_factor);
        break;
    case CFA_DEF_CFA_EXPRESSION:
        define_cfa_by_expression(machine, read_block(reader));
        break;
    case CFA_GNU_ARGS_SIZE:
        reader_uleb(reader);
        break;
    default:
        describe_register(machine, opcode, read_register(reader), reader);
    }
}

static bool run(Machine *machine, Reader reader)
{
    while (reader.left > 0 && !machine->arrived) {
        uint8_t opcode = reader_byte(&reader), operand = opcode & CFA_OPERAND_MASK;

        switch (opcode - operand) {
        case CFA_ADVANCE_LOC:
            advance(machine, operand);
            break;
        case CFA_OFFSET:
            describe_register(machine, CFA_OFFSET_EXTENDED, operand, &reader);
            break;
        case CFA_RESTORE:
            restore(machine, operand);
            break;
        default:
            execute_extended(machine, opcode, &reader);
        }
    }
    return !reader.failed;
}

static uint8_t rbp_flag(Saved rbp)
{
    if (rbp.place == PLACE_UNCHANGED)
        return 0;
    if (rbp.place >= PLACE_UNKNOWN || rbp.offset != (int16_t)rbp.offset)
        return RULE_RBP_LOST;
    return rbp.place == PLACE_AT_CFA ? RULE_RBP_AT_CFA : RULE_RBP_AT_RBP;
}

static UnwindRule rule_of_row(const Row *row)
{
    if (row->rip.place == PLACE_UNDEFINED)
        return (UnwindRule){ .flags = RULE_OUTERMOST };
    if (row->rip.place != PLACE_AT_CFA || row->rip.offset != -8 ||
        (row->cfa_register != REGISTER_RSP && row->cfa_register != REGISTER_RBP))
        return (UnwindRule){ 0 };

    return (UnwindRule){
        .cfa_offset = row->cfa_offset,
        .rbp_offset = (int16_t)row->rbp.offset,
        .cfa_addend = row->cfa_addend,
        .flags = RULE_VALID | rbp_flag(row->rbp) | (row->cfa_indirect ? RULE_CFA_INDIRECT : 0) |
                 (row->cfa_register == REGISTER_RBP ? RULE_CFA_FROM_RBP : 0),
    };
}

UnwindRule unwind_rule_at(const FrameProgram *program, uintptr_t address)
{
    Machine machine = { .program = program, .address = address, .distance = address - program->start };

    if (!run(&machine, program->common_instructions))
        return (UnwindRule){ 0 };
    machine.initial = machine.row;
    if (!run(&machine, program->instructions))
        return (UnwindRule){ 0 };

    /* The rest of a signal frame's instructions only spell out ucontext_t. */
    if (program->is_signal_frame && machine.row.cfa_indirect && machine.row.cfa_register == REGISTER_RSP)
        return (UnwindRule){ .flags = RULE_VALID | RULE_SIGNAL };
    return rule_of_row(&machine.row);
}
