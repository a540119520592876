#include "agent/python/shutdown.h"

#include <dlfcn.h>

#include "agent/native/ending.h"
#include "agent/python/interpreter.h"

/* All of these are in CPython's stable ABI. */
static struct {
    int (*add_pending_call)(int (*call)(void *), void *argument);
    int (*at_exit)(void (*call)(void));
    void *(*import)(const char *name);
    void *(*get_attribute)(void *object, const char *name);
    void *(*call)(void *function, ...);
    void (*release)(void *object);
    void (*clear_error)(void);
} python;

static bool is_prepared, is_watching, has_shut_down;

void python_shutdown_prepare(void)
{
    is_prepared = (python.add_pending_call = dlsym(RTLD_DEFAULT, "Py_AddPendingCall")) &&
                  (python.at_exit = dlsym(RTLD_DEFAULT, "Py_AtExit")) &&
                  (python.import = dlsym(RTLD_DEFAULT, "PyImport_ImportModule")) &&
                  (python.get_attribute = dlsym(RTLD_DEFAULT, "PyObject_GetAttrString")) &&
                  (python.call = dlsym(RTLD_DEFAULT, "PyObject_CallFunctionObjArgs")) &&
                  (python.release = dlsym(RTLD_DEFAULT, "Py_DecRef")) &&
                  (python.clear_error = dlsym(RTLD_DEFAULT, "PyErr_Clear"));
}

/* Py_FinalizeEx() clears this flag after the program's exit functions, and before it frees anything. */
static bool is_shutting_down(void)
{
    return !LOAD(has_shut_down) && !interpreter.is_initialized();
}

/* A program that embeds Python goes on. */
static void note_end(void)
{
    STORE(has_shut_down, true);
}

static void *find_function(const char *module_name, const char *name)
{
    void *module = python.import(module_name), *function = module ? python.get_attribute(module, name) : NULL;

    python.release(module);
    return function;
}

/* atexit.register(gc.collect), so that cycles which nothing refers to are not taken for a leak. The first to
 * be registered runs last. */
static int register_collection(void *argument)
{
    void *add = find_function("atexit", "register"), *collect = add ? find_function("gc", "collect") : NULL;

    (void)argument;
    python.release(collect ? python.call(add, collect, NULL) : NULL);
    python.release(add);
    python.release(collect);
    python.clear_error();
    python.at_exit(note_end);
    return 0;
}

void python_shutdown_watch(void)
{
    if (LOAD(is_watching) || EXCHANGE(is_watching, true))
        return;
    ending_follow_runtime(is_shutting_down);
    if (is_prepared)
        python.add_pending_call(register_collection, NULL);
}
