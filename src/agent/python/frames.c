#include "agent/python/frames.h"

#include <string.h>

#include "agent/python/interpreter.h"

enum {
    OBJECT_TYPE = 8,
    STRING_LENGTH = 16,
    STRING_STATE = 32,
    STRING_IS_COMPACT = 0x20,
    STRING_IS_ASCII = 0x40,

    /* Only in 3.11. */
    C_FRAME_CURRENT = 8,
    FRAME_IS_ENTRY = 68,

    OWNED_BY_GENERATOR = 1,
    OWNED_BY_C = 3, /* or more: it is no function's, and marks where the evaluator was called */

    MAX_NAME_BYTES = 255,
    MAX_FRAMES = 4 * TABLE_MAX_DEPTH,
    /* About a tenth of a second. */
    PATIENCE_TURNS = 1 << 27,
};

typedef struct Walk {
    const PythonLayout *layout;
    const char *frame;
    unsigned steps;
} Walk;

typedef struct Mixer {
    Table *table;
    Walk walk;
    MixedStack *stack;
} Mixer;

static unsigned readers;

static const char *pointer_at(const char *base, size_t offset)
{
    const char *pointer;

    memcpy(&pointer, base + offset, sizeof pointer);
    return pointer;
}

static int int_at(const char *base, size_t offset)
{
    int number;

    memcpy(&number, base + offset, sizeof number);
    return number;
}

static Walk begin_walk(void)
{
    const PythonLayout *layout = interpreter.layout;
    const char *thread = interpreter.this_thread();
    const char *frame = thread ? pointer_at(thread, layout->thread_frame) : NULL;

    if (frame && (layout->minor == 11 || layout->minor == 12))
        frame = pointer_at(frame, layout->minor == 11 ? C_FRAME_CURRENT : 0);
    return (Walk){ layout, frame, 0 };
}

static bool is_mark(const Walk *walk)
{
    return walk->layout->minor >= 12 && walk->frame[walk->layout->frame_owner] >= OWNED_BY_C;
}

static void skip_marks(Walk *walk)
{
    while (walk->frame && is_mark(walk) && walk->steps++ < MAX_FRAMES)
        walk->frame = pointer_at(walk->frame, walk->layout->frame_previous);
}

/* Goes on to the caller. Returns whether that runs in another call of the evaluator: since 3.11, one call
 * runs all the Python functions that call each other directly. */
static bool step(Walk *walk)
{
    unsigned minor = walk->layout->minor;
    bool is_entry = minor <= 10 || (minor == 11 && walk->frame[FRAME_IS_ENTRY]);

    walk->steps++;
    walk->frame = pointer_at(walk->frame, walk->layout->frame_previous);
    is_entry |= !walk->frame || is_mark(walk);
    skip_marks(walk);
    return is_entry;
}

static bool has_more(const Walk *walk)
{
    return walk->frame && walk->steps < MAX_FRAMES;
}

static size_t count_evaluations(Walk walk)
{
    size_t count = 0;

    while (has_more(&walk))
        count += step(&walk);
    return count;
}

static size_t encode(uint32_t code, char bytes[static 4])
{
    size_t length = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;

    for (size_t i = length - 1; i > 0; i--, code >>= 6)
        bytes[i] = (char)(0x80 | (code & 0x3f));
    bytes[0] = (char)(length == 1 ? code : 0xf00U >> length | code);
    return length;
}

/* As UTF-8, terminated. Returns the end of what it has written. */
static char *copy_string(char *output, size_t room, const char *string)
{
    const char *end = output + room - 1;
    unsigned state = (unsigned char)string[STRING_STATE], width = state >> 2 & 7;
    size_t length = state & STRING_IS_COMPACT && width <= 4 ? (size_t)pointer_at(string, STRING_LENGTH) : 0;

    if (state & STRING_IS_ASCII) {
        const char *text = string + interpreter.layout->ascii_bytes;

        output = mempcpy(output, text, strnlen(text, length < room ? length : room - 1));
        length = 0;
    }
    for (size_t i = 0; i < length && end - output >= 4; i++) {
        const void *text = string + interpreter.layout->string_bytes;
        uint32_t code = width == 1   ? ((const uint8_t *)text)[i]
                        : width == 2 ? ((const uint16_t *)text)[i]
                                     : ((const uint32_t *)text)[i];

        output += encode(code, output);
    }
    *output = '\0';
    return output + 1;
}

/* In bytes from the first instruction. Returns false for a frame that is still being set up. */
static bool find_offset(const Walk *walk, const char *code, int *ret)
{
    const PythonLayout *layout = walk->layout;

    if (layout->minor <= 10) {
        *ret = int_at(walk->frame, layout->frame_instruction) * (layout->minor == 10 ? 2 : 1);
        return true;
    }
    *ret = (int)(pointer_at(walk->frame, layout->frame_instruction) - (code + layout->code_bytes));
    return walk->frame[layout->frame_owner] == OWNED_BY_GENERATOR ||
           *ret >= 2 * int_at(code, layout->code_first_traceable);
}

static void push(MixedStack *stack, uint64_t frame)
{
    if (stack->depth < TABLE_MAX_DEPTH)
        stack->frames[stack->depth++] = frame;
    else
        stack->is_cut = true;
}

static void push_function(Mixer *mixer)
{
    const PythonLayout *layout = mixer->walk.layout;
    const char *code = pointer_at(mixer->walk.frame, layout->frame_code);
    char text[ANNEX_FUNCTION_BYTES];
    int offset;

    code -= (uintptr_t)code % 4; /* since 3.14 it has a tag */
    if (!code || pointer_at(code, OBJECT_TYPE) != interpreter.code_type ||
        !find_offset(&mixer->walk, code, &offset))
        return;

    char *end = copy_string(text, MAX_NAME_BYTES + 1, pointer_at(code, layout->code_name));
    end = copy_string(end, (size_t)(text + sizeof text - end), pointer_at(code, layout->code_file));

    uint32_t function = recorder_function(mixer->table, text, (size_t)(end - text));
    int line = interpreter.find_line(code, offset);
    mixer->stack->lacks_room |= function == RECORDER_FULL;
    push(mixer->stack,
         table_named_frame(TABLE_MODULE_FUNCTION, function, line > 0 && line <= UINT16_MAX ? line : 0));
}

static void push_evaluation(Mixer *mixer)
{
    for (bool is_last = false; !is_last && has_more(&mixer->walk) && !mixer->stack->is_cut;) {
        push_function(mixer);
        is_last = step(&mixer->walk);
    }
}

static size_t count_within(const NativeStack *native, CodeRange range)
{
    size_t count = 0;

    for (size_t i = 0; i < native->depth; i++)
        count += code_range_has(range, native->addresses[i] - 1);
    return count;
}

/* A compiler may move the evaluator's rare paths out of its range. Then the two stacks cannot be paired, and
 * only the native frames that are surely innermost are kept. */
static void mix(Mixer *mixer, const NativeStack *native)
{
    size_t seen = count_within(native, interpreter.evaluator), wanted = count_evaluations(mixer->walk);
    bool is_paired = native->is_whole ? seen == wanted : seen > 0 && seen <= wanted;
    bool keeps_interpreter = !native->is_of_object;

    for (size_t i = 0; i < native->depth && has_more(&mixer->walk); i++) {
        uintptr_t address = native->addresses[i] - 1;
        bool is_interpreter = code_range_has(interpreter.module, address);

        if (is_interpreter && !is_paired)
            break;
        if (code_range_has(interpreter.evaluator, address)) {
            push_evaluation(mixer);
            keeps_interpreter = false;
        } else if (!is_interpreter || keeps_interpreter) {
            push(mixer->stack, native->addresses[i]);
        }
    }
    while (has_more(&mixer->walk) && !mixer->stack->is_cut)
        push_evaluation(mixer);
    mixer->stack->is_cut |= mixer->walk.frame != NULL;
}

/* A thread that has left Python by pthread_exit() still points to frames that are gone. */
bool python_mix_stack(Table *table, const NativeStack *native, MixedStack *ret)
{
    Mixer mixer = { table, .stack = ret };

    ret->depth = 0;
    ret->is_cut = ret->lacks_room = false;
    if (native->is_whole && count_within(native, interpreter.module) == 0)
        return false;

    FETCH_ADD(readers, 1);
    if (interpreter.is_initialized()) {
        mixer.walk = begin_walk();
        skip_marks(&mixer.walk);
        if (mixer.walk.frame)
            mix(&mixer, native);
    }
    FETCH_SUB(readers, 1);
    return ret->depth > 0;
}

/* At its end, the interpreter frees the frames of daemon threads, which may be running without the GIL. */
void python_await_readers(void)
{
    static bool has_waited_in_vain; /* as after a fork */

    for (int turns = 0; !has_waited_in_vain && LOAD(readers) > 0 && !interpreter.is_initialized(); turns++)
        has_waited_in_vain = turns == PATIENCE_TURNS;
}
