#include "fuzz.h"

#include <cJSON.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/random.h>

#include "base/log.h"
#include "base/text.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* So that hash tables are laid out alike in every run. */
ssize_t getrandom(void *buffer, size_t length, UNUSED unsigned flags)
{
    memset(buffer, 1, length);
    return (ssize_t)length;
}

/* libFuzzer counts only wall time, but ends in good order on SIGUSR1. */
static void on_cpu_limit(UNUSED int number)
{
    raise(SIGUSR1);
}

int LLVMFuzzerInitialize(UNUSED int *argc, UNUSED char ***argv)
{
    signal(SIGXCPU, on_cpu_limit);
    return log_set_level("error");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(freep) char *copy = malloc(size + 1);

    require(copy);
    *(char *)mempcpy(copy, data, size) = '\0';
    fuzz_one(copy, size);
    return 0;
}

void fuzz_choose(FuzzPart *const *parts, size_t count, char *data, size_t size)
{
    if (size > 0)
        parts[(uint8_t)data[0] % count](data + 1, size - 1);
}

int fuzz_file(const void *data, size_t size)
{
    int fd = memfd_create("fuzz", MFD_ALLOW_SEALING);

    require(fd >= 0 && pwrite(fd, data, size, 0) == (ssize_t)size);
    return fd;
}

void fuzz_fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
    abort();
}

/* Tracing these loops would take most of the time of a target with much output. */
#define UNTRACED __attribute__((no_sanitize("coverage")))

UNTRACED static bool has_only(const char *text, const char *controls)
{
    while (*text) {
        uint32_t code_point = (uint8_t)*text;
        size_t length = code_point < 0x80 ? 1 : utf8_decode(text, &code_point);
        bool control = code_point < 0x20 || (code_point >= 0x7f && code_point < 0xa0);

        if (length == 0 || (control && controls && !strchr(controls, *text)))
            return false;
        text += length;
    }
    return true;
}

bool is_utf8(const char *text)
{
    return has_only(text, NULL);
}

bool is_printable(const char *text, const char *allowed)
{
    return has_only(text, allowed);
}

/* cJSON alone lets any byte pass in a string. */
bool is_json(const Buffer *buffer)
{
    const char *text = buffer_text(buffer);
    cJSON *root = cJSON_ParseWithOpts(text, NULL, true);
    bool parsed = root;

    cJSON_Delete(root);
    return parsed && strlen(text) == buffer->length && is_utf8(text);
}

bool is_figure(double value)
{
    return !(value < 0) && !isinf(value);
}
