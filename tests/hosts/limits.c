/* A scenario about limits on memory. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "host.h"

enum {
    HELD_BYTES = 20 << 20
};

/* The argument is empty, or has the form "setrlimit:RESOURCE:BYTES". */
static void lower_limit(void)
{
    char *rest = strchr(scenario_argument, ':');
    if (!rest)
        return;

    int resource = (int)strtol(rest + 1, &rest, 10);
    rlim_t bytes = strtoull(rest + 1, NULL, 10);
    const struct rlimit limit = { bytes, bytes };

    if (strstr(scenario_argument, "setrlimit"))
        EXPECT(setrlimit(resource, &limit) == 0);
    else if (strstr(scenario_argument, "prlimit"))
        EXPECT(prlimit(0, resource, &limit, NULL) == 0);
    else
        EXPECT(syscall(SYS_prlimit64, 0, resource, &limit, NULL) == 0);
}

NAMED static void hold_much(void)
{
    EXPECT(used(malloc(HELD_BYTES)) != NULL);
}

void fill_limit(void)
{
    keep_block();
    lower_limit();
    in_child(hold_much);
    hold_much();
    pause_at("full");
    fill_stack_table();
}
