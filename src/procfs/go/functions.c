#include "procfs/go/functions.h"

enum {
    /* Offsets in a runtime._func. */
    FUNCTION_NAME = 4,
    FUNCTION_ARGUMENT_BYTES = 8,
    FUNCTION_FRAME_BYTES = 16,
    FUNCTION_FILES = 20,
    FUNCTION_LINES = 24,
    FUNCTION_TABLE_COUNT = 28,
    FUNCTION_UNIT = 32,
    FUNCTION_BYTES = 44, /* and in the last of them, how many pieces of data it has */
    OLD_FUNCTION_BYTES = 40,

    /* Among the tables and the data that follow it. */
    TABLE_OF_INLINING = 2,
    DATA_OF_INLINING = 3,

    /* The runtime comes first in a program, and has about 2,000. */
    MAX_RUNTIME_FUNCTIONS = 8192,
    MAX_TABLE_STEPS = 1 << 15,
};

typedef struct Function {
    GoSpan code;
    uint64_t record;
} Function;

/* The index has one entry more than there are functions, for the end of the last. */
static uint64_t count_functions(const GoImage *image)
{
    return MIN(MAX(image->module.function_index.length, 1), UINT32_MAX) - 1;
}

static Function function_at(GoImage *image, uint64_t index)
{
    const GoModule *module = &image->module;
    uint32_t entry[3];

    go_file_read(image, module->function_index.address + 8 * index, entry, sizeof entry);
    return (Function){ { module->code.start + entry[0], module->code.start + entry[2] },
                       module->functions.address + entry[1] };
}

static bool find_function(GoImage *image, uint64_t address, Function *ret)
{
    for (uint64_t low = 0, high = count_functions(image); low < high;) {
        uint64_t middle = low + (high - low) / 2;

        *ret = function_at(image, middle);
        if (go_span_has(ret->code, address))
            return true;
        if (address < ret->code.start)
            high = middle;
        else
            low = middle + 1;
    }
    return false;
}

static uint32_t read_varint(GoImage *image, uint64_t *address)
{
    uint32_t number = 0;
    uint8_t byte = 0x80;

    for (unsigned shift = 0; byte & 0x80 && shift < 32; shift += 7) {
        go_file_read(image, (*address)++, &byte, 1);
        number |= (uint32_t)(byte & 0x7f) << shift;
    }
    return number;
}

/* A table is pairs of a change in the value, and for how many instructions that holds. Returns UINT32_MAX if
 * it has none for the address. */
static uint32_t look_up(GoImage *image, const Function *function, uint64_t member, uint64_t address)
{
    uint32_t table = go_file_number(image, function->record + member), value = UINT32_MAX;
    uint64_t cursor = image->module.value_tables.address + table, reached = function->code.start;

    for (unsigned step = 0; table != 0 && step < MAX_TABLE_STEPS; step++) {
        uint32_t change = read_varint(image, &cursor);

        if (change == 0 && step > 0)
            break;
        value += change & 1 ? ~(change >> 1) : change >> 1;
        reached += (uint64_t)read_varint(image, &cursor) * (image->machine == EM_AARCH64 ? 4 : 1);
        if (address < reached)
            return value;
    }
    return UINT32_MAX;
}

static bool is_name(GoImage *image, uint32_t offset)
{
    const GoModule *module = &image->module;

    return offset > 0 && offset < module->function_names.length &&
           (go_file_number(image, module->function_names.address + offset - 1) & 0xff) == 0;
}

/* Returns an offset among the names. */
static uint32_t find_innermost_name(GoImage *image, const Function *function, uint64_t address)
{
    uint64_t size = image->is_old ? OLD_FUNCTION_BYTES : FUNCTION_BYTES;
    uint64_t tables = go_file_number(image, function->record + FUNCTION_TABLE_COUNT);
    uint32_t pieces = go_file_number(image, function->record + size - 4) >> 24;
    uint32_t own = go_file_number(image, function->record + FUNCTION_NAME);

    if (tables <= TABLE_OF_INLINING || pieces <= DATA_OF_INLINING)
        return own;

    uint64_t index = look_up(image, function, size + TABLE_OF_INLINING * sizeof(uint32_t), address);
    uint32_t tree = go_file_number(image, function->record + size + 4 * (tables + DATA_OF_INLINING));
    if (index == UINT32_MAX || tree == UINT32_MAX)
        return own;

    /* moduledata.gofunc, and the name in a runtime.inlinedCall */
    uint64_t calls = image->module.later[image->is_old ? 6 : 8] + tree;
    uint32_t name = go_file_number(image, calls + (image->is_old ? 20 * index + 12 : 16 * index + 4));
    return is_name(image, name) ? name : own;
}

void go_find_line(GoImage *image, uint64_t address, GoLine *ret)
{
    const GoModule *module = &image->module;
    Function function;

    ret->function[0] = ret->file[0] = '\0';
    ret->line = 0;
    if (!find_function(image, address, &function))
        return;
    go_file_text(image, module->function_names.address + find_innermost_name(image, &function, address),
                 ret->function, sizeof ret->function);

    uint64_t file = look_up(image, &function, FUNCTION_FILES, address);
    uint64_t unit = go_file_number(image, function.record + FUNCTION_UNIT);
    uint32_t name = go_file_number(image, module->unit_files.address + 4 * (unit + file));
    uint32_t line = look_up(image, &function, FUNCTION_LINES, address);
    if (file == UINT32_MAX || name >= module->file_names.length)
        return;
    go_file_text(image, module->file_names.address + name, ret->file, sizeof ret->file);
    ret->line = line <= INT32_MAX ? line : 0;
}

bool go_is_frameless(GoImage *image, uint64_t address)
{
    Function function;

    return find_function(image, address, &function) &&
           go_file_number(image, function.record + FUNCTION_ARGUMENT_BYTES) == 0 &&
           look_up(image, &function, FUNCTION_FRAME_BYTES, address) == 0;
}

static void read_name(GoImage *image, const Function *function, char *ret, size_t size)
{
    go_file_text(
        image, image->module.function_names.address + go_file_number(image, function->record + FUNCTION_NAME),
        ret, size);
}

void go_find_runtime_functions(GoImage *image, const char *const *names, size_t count, GoSpan *ret)
{
    char name[40] = "";

    memset(ret, 0, count * sizeof *ret);

    /* The runtime's assembly comes after its Go. */
    for (uint64_t i = 0;
         i < MIN(count_functions(image), MAX_RUNTIME_FUNCTIONS) && !streq(name, "runtime.goexit"); i++) {
        Function function = function_at(image, i);

        read_name(image, &function, name, sizeof name);
        for (size_t j = 0; j < count; j++)
            if (ret[j].start == 0 && streq(name, names[j]))
                ret[j] = function.code;
    }
}

uint64_t go_find_runtime_code(GoImage *image, const char *wanted, const uint8_t *code, size_t size)
{
    uint8_t found[GO_MAX_MATCHED_BYTES];
    char name[40];

    for (uint64_t i = 0; i < MIN(count_functions(image), MAX_RUNTIME_FUNCTIONS) && size <= sizeof found;
         i++) {
        Function function = function_at(image, i);

        read_name(image, &function, name, sizeof name);
        if (streq(name, wanted) && go_memory_read(image, function.code.start, found, size) &&
            memcmp(found, code, size) == 0)
            return function.code.start;
    }
    return 0;
}
