#include "agent/jvm/exit.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/common/attributes.h"
#include "agent/common/loaded.h"
#include "agent/jvm/flags.h"

enum {
    OOM_STATUS = 3
};

static uint32_t *notes;
static pid_t owner; /* a fork shares the table, or has none */

static void note(uint32_t flag)
{
    if (notes && getpid() == owner)
        __atomic_fetch_or(notes, flag, __ATOMIC_RELEASE);
}

void exit_note_shutdown(void)
{
    note(JVM_NOTE_SHUT_DOWN);
}

static void quick_exit_noted(int status)
{
    if (status == OOM_STATUS)
        note(JVM_NOTE_OOM_EXIT);
    _exit(status);
}

/* As in JDK 11. */
static void exit_noted(int status)
{
    if (status == OOM_STATUS)
        note(JVM_NOTE_OOM_EXIT);
    exit(status); /* NOLINT(concurrency-mt-unsafe) */
}

static bool has_quick_exit;

static uintptr_t redirect(const char *symbol, uintptr_t value, const void *context)
{
    (void)value, (void)context;
    if (strcmp(symbol, "_exit") != 0)
        return strcmp(symbol, "exit") == 0 ? (uintptr_t)exit_noted : 0;
    has_quick_exit = true;
    return (uintptr_t)quick_exit_noted;
}

static bool watch_library(jvmtiEnv *jvmti)
{
    Loaded library;

    return loaded_holding((uintptr_t)(*jvmti)->GetVersionNumber, &library) &&
           loaded_rewrite_slots(&library, redirect, NULL) && has_quick_exit;
}

void exit_watch(jvmtiEnv *jvmti, JvmTable *table)
{
    const bool *exits = flags_find(jvmti, "ExitOnOutOfMemoryError");
    const bool *crashes = flags_find(jvmti, "CrashOnOutOfMemoryError");

    owner = getpid();
    notes = &table->table.sites[0].notes;
    /* Such a crash looks like any other, so the daemon has to go by the heap's last figures. */
    if (exits && crashes && !*crashes && (!*exits || watch_library(jvmti)))
        note(JVM_NOTE_WATCHED);
}
