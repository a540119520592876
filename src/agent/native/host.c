#include "agent/native/host.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/common/tuning.h"
#include "agent/native/sanitizer.h"

static bool names_agent(const char *list)
{
    return strstr(list, "libmemmon.so") || strstr(list, "libmemmon-malloc.so") ||
           strstr(list, "libmemmon-musl.so");
}

static bool is_preloaded(void)
{
    const char *list = getenv("LD_PRELOAD");
    if (list && names_agent(list))
        return true;

    int fd = syscall(SYS_openat, AT_FDCWD, "/etc/ld.so.preload", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;

    char text[1024] = "";
    ssize_t length = syscall(SYS_read, fd, text, sizeof(text) - 1);
    handover_close(fd);
    return length > 0 && names_agent(text);
}

/* The C library's getcwd() may allocate. */
static void find_folder(char folder[static PATH_MAX])
{
    if (syscall(SYS_getcwd, folder, PATH_MAX - 1) <= 0 || folder[0] != '/')
        folder[0] = '\0';
    else if (folder[1] != '\0')
        stpcpy(strchr(folder, '\0'), "/");
}

static void find_program(char program[static PATH_MAX])
{
    /* With no interpreter, the loader itself was run, and is what the link names. */
    ssize_t length = getauxval(AT_BASE) != 0 ? readlink("/proc/self/exe", program, PATH_MAX - 1) : -1;
    const char *name = (const char *)getauxval(AT_EXECFN); /* NOLINT(performance-no-int-to-ptr) */
    char *deleted;

    if (length > 0)
        program[length] = '\0';
    if (length > 0 && (deleted = strstr(program, " (deleted)")))
        *deleted = '\0';
    if (length <= 0)
        stpcpy(program, name && name[0] != '\0' && strlen(name) < PATH_MAX ? name : "?");
}

void host_inspect_running(Host *ret_host)
{
    ret_host->control = (TableControl){ .sample_bytes = TABLE_DEFAULT_SAMPLE_BYTES,
                                        .garbage = TABLE_DEFAULT_GARBAGE,
                                        .enabled = true };
    ret_host->follow_forks = true;
    ret_host->reconnect = false;
    ret_host->reserve_table = handover_must_reserve();
    find_folder(ret_host->folder);
    find_program(ret_host->program);
}

bool host_inspect(Host *ret_host)
{
    /* In a setuid program the environment, and so the socket, is chosen by someone with less privilege. */
    if (getauxval(AT_SECURE))
        return false;

    /* A sample could hide a leak from a sanitizer. A program that links the agent keeps its pools. */
    bool preloaded = is_preloaded();
    if (preloaded && sanitizer_is_present())
        return false;

    host_inspect_running(ret_host);
    ret_host->control.enabled = preloaded;
    tuning_read_sample_bytes(getenv("MEMMON_SAMPLE_BYTES"), &ret_host->control);
    tuning_read_garbage(getenv("MEMMON_GARBAGE"), &ret_host->control);
    tuning_read_switch(getenv("MEMMON_FORK"), &ret_host->follow_forks);
    tuning_read_switch(getenv("MEMMON_RECONNECT"), &ret_host->reconnect);
    tuning_read_switch(getenv(RUN_VARIABLE), &ret_host->is_under_run);
    handover_find_daemon(ret_host->folder, &ret_host->daemon);
    return true;
}
