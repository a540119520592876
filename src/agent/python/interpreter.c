#include "agent/python/interpreter.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "agent/common/loaded.h"
#include "agent/native/unwind.h"

enum {
    /* In a PyTypeObject. */
    TYPE_NAME = 24,
    TYPE_BASIC_SIZE = 32,
};

/* From each version's headers. They stay the same from its first release candidate to its last patch. */
static const PythonLayout layouts[] = {
    { 9, 24, 24, 32, 104, 0, 112, 104, 0, 176, 48, 72 },
    { 10, 24, 24, 32, 96, 0, 112, 104, 0, 176, 48, 72 },
    { 11, 56, 48, 32, 56, 69, 128, 112, 168, 184, 48, 72 },
    { 12, 56, 8, 0, 56, 70, 128, 112, 176, 192, 40, 56 },
    { 13, 72, 8, 0, 56, 70, 128, 112, 184, 200, 40, 56 },
    { 14, 72, 8, 0, 56, 74, 128, 112, 192, 208, 40, 56 },
    { 15, 72, 8, 0, 56, 74, 128, 112, 192, 208, 40, 56 },
};

Interpreter interpreter;

/* This also keeps a library that has the symbol from being unloaded. */
static void *find(const char *symbol)
{
    return dlsym(RTLD_DEFAULT, symbol);
}

/* "3.12.4 (main, ...", or "3.15.0a2 (main, ..." for a preview. */
static const PythonLayout *find_layout(const char *version)
{
    const char *rest = version + 2;
    unsigned long minor = 0;

    if (sizeof(void *) != 8 || strncmp(version, "3.", 2) != 0)
        return NULL;

    /* Not strtoul(), for which glibc 2.38's headers substitute a function that earlier ones lack. */
    for (; *rest >= '0' && *rest <= '9'; rest++)
        minor = minor * 10 + (unsigned)(*rest - '0');
    rest += strspn(rest, ".0123456789");
    for (size_t i = 0; i < sizeof layouts / sizeof *layouts && *rest != 'a' && *rest != 'b'; i++)
        if (layouts[i].minor == minor)
            return &layouts[i];
    return NULL;
}

/* A build with other options, or a fork of CPython, has other offsets under the same version. */
static bool code_type_fits(const char *type, const PythonLayout *layout)
{
    size_t size;
    const char *name;

    memcpy(&size, type + TYPE_BASIC_SIZE, sizeof size);
    memcpy(&name, type + TYPE_NAME, sizeof name);
    return size == layout->code_bytes && strcmp(name, "code") == 0;
}

static bool find_code(Interpreter *found)
{
    UnwindObject object;

    if (!unwind_find_object((uintptr_t)found->find_line, &object))
        return false;

    Loaded loaded = loaded_open(object.bias, object.headers, object.header_count);
    const ElfW(Sym) *evaluator = loaded_find_symbol(&loaded, "_PyEval_EvalFrameDefault");
    if (!evaluator)
        return false;
    found->module = (CodeRange){ object.start, object.end - object.start };
    found->evaluator = (CodeRange){ object.bias + evaluator->st_value, evaluator->st_size };
    return true;
}

static AnnexPython inspect(Interpreter *found)
{
    const char *(*get_version)(void) = find("Py_GetVersion");

    if (find("_Py_DecRefShared"))
        return PYTHON_FREE_THREADED;
    found->name_allocator = find("_PyMem_GetCurrentAllocatorName");
    return get_version && (found->layout = find_layout(get_version())) &&
                   (found->code_type = find("PyCode_Type")) &&
                   code_type_fits(found->code_type, found->layout) &&
                   (found->this_thread = find("PyGILState_GetThisThreadState")) &&
                   (found->find_line = find("PyCode_Addr2Line")) &&
                   (found->get_allocator = find("PyMem_GetAllocator")) &&
                   (found->set_allocator = find("PyMem_SetAllocator")) &&
                   (found->get_arenas = find("PyObject_GetArenaAllocator")) &&
                   (found->set_arenas = find("PyObject_SetArenaAllocator")) && find_code(found)
               ? PYTHON_FOLLOWED
               : PYTHON_UNKNOWN_VERSION;
}

bool interpreter_find(void)
{
    static bool is_claimed;

    if (EXCHANGE(is_claimed, true))
        return false;

    bool is_there = (interpreter.is_initialized = find("Py_IsInitialized"));
    if (is_there)
        STORE(interpreter.verdict, inspect(&interpreter));
    /* A look-up that succeeds clears what the failed ones left for the host's dlerror(). */
    (void)find("malloc");
    STORE(is_claimed, is_there);
    return is_there;
}
