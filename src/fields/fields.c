#include "fields/fields.h"

#include <string.h>

#include "stats/forecast.h"

enum {
    HOST = 1 << SUBJECT_HOST,
    CGROUP = 1 << SUBJECT_CGROUP,
    GROUP = 1 << SUBJECT_GROUP,
    PROCESS = 1 << SUBJECT_PROCESS,
    POOL = 1 << SUBJECT_POOL,
    ALL = (1 << SUBJECT_KIND_COUNT) - 1,
    LIMITED = ALL & ~GROUP, /* a group's members may be under different limits */
};

const SubjectNames subject_names[SUBJECT_KIND_COUNT] = {
    [SUBJECT_HOST] = { "host", NULL, NULL },          [SUBJECT_CGROUP] = { "cgroup", "cgroups", "cgroup" },
    [SUBJECT_GROUP] = { "group", "groups", "group" }, [SUBJECT_PROCESS] = { "process", "processes", "pid" },
    [SUBJECT_POOL] = { "pool", "pools", "pool" },
};

const char subject_kind_letters[SUBJECT_KIND_COUNT] = {
    [SUBJECT_HOST] = 'h',    [SUBJECT_CGROUP] = 'c', [SUBJECT_GROUP] = 'g',
    [SUBJECT_PROCESS] = 'p', [SUBJECT_POOL] = 'o',
};

const Field fields[FIELD_COUNT] = {
    [FIELD_CONSUMPTION] = { "consumption_bytes", UNIT_BYTES, ALL, "consumption",
                            "Memory in use that the kernel cannot drop, swap included." },
    [FIELD_AVERAGE] = { "average_bytes", UNIT_BYTES, ALL, "average", "Moving average of consumption." },
    [FIELD_DEVIATION] = { "deviation_bytes", UNIT_BYTES, ALL, "deviation",
                          "Moving average of the distance between consumption and its average." },
    [FIELD_PADDED] = { "padded_bytes", UNIT_BYTES, ALL, "padded",
                       "Average consumption plus a multiple of the deviation." },
    [FIELD_PEAK] = { "peak_bytes", UNIT_BYTES, ALL, "peak", "Largest consumption sampled." },
    [FIELD_RECENT_PEAK] = { "recent_peak_bytes", UNIT_BYTES, ALL, "recent peak",
                            "Largest consumption sampled in the last two minutes." },
    [FIELD_OBSERVED] = { "observed_seconds", UNIT_SECONDS, ALL, "observed",
                         "Time from the first sample to the latest." },
    [FIELD_DEMAND] = { "demand_bytes_per_second", UNIT_BYTES_PER_SECOND, ALL, "demand",
                       "Padded average of the rate at which consumption rises." },
    [FIELD_DESIRED] = { "desired_bytes", UNIT_BYTES, ALL, "desired",
                        "Memory that may be wanted before the next sample." },
    [FIELD_CEILING] = { "ceiling_bytes", UNIT_BYTES, ALL, "ceiling",
                        "Consumption that is unlikely to be exceeded within the forecast horizon." },
    [FIELD_LIMIT] = { "limit_bytes", UNIT_BYTES, LIMITED, "limit",
                      "The limit that leaves the least room; others may share it." },
    [FIELD_HEADROOM] = { "headroom_bytes", UNIT_BYTES, LIMITED, "headroom",
                         "Least room left under any limit that applies." },
    [FIELD_SWAP_HEADROOM] = { "swap_headroom_bytes", UNIT_BYTES, LIMITED, "headroom in swap",
                              "The part of the headroom that is swap." },
    [FIELD_SURPLUS] = { "surplus_bytes", UNIT_BYTES, LIMITED, "surplus",
                        "Headroom less the memory that may be wanted before the next sample." },
    [FIELD_GROWTH] = { "growth_bytes_per_second", UNIT_BYTES_PER_SECOND, LIMITED, "growth",
                       "Rate of sustained growth, or 0 if steady." },
    [FIELD_TIME_TO_LIMIT] = { "time_to_limit_seconds", UNIT_SECONDS, LIMITED, "time to limit",
                              "Time until the headroom is used up, while growing." },
    [FIELD_TREND] = { "trend", UNIT_WORD, LIMITED, "trend", "1 while consumption shows sustained growth." },
    [FIELD_ALERT] = { "alert", UNIT_WORD, LIMITED, "alert",
                      "0 for no alert, 1 for a warning, 2 for critical." },
    [FIELD_RESIDENT] = { "resident_bytes", UNIT_BYTES, PROCESS | GROUP, "resident",
                         "Resident memory: anonymous, file and shared." },
    [FIELD_ANON] = { "anon_bytes", UNIT_BYTES, ALL & ~POOL, "anonymous", "Resident anonymous memory." },
    [FIELD_FILE] = { "file_bytes", UNIT_BYTES, PROCESS | GROUP, "file", "Resident pages of mapped files." },
    [FIELD_SHMEM] = { "shmem_bytes", UNIT_BYTES, ALL & ~POOL, "shared",
                      "Resident shared memory and tmpfs files; for a process, those that it maps." },
    [FIELD_SWAP] = { "swap_bytes", UNIT_BYTES, ALL & ~POOL, "swap", "Swap in use." },
    [FIELD_HUGETLB] = { "hugetlb_bytes", UNIT_BYTES, PROCESS | GROUP, "hugetlb",
                        "Mapped hugetlb pages, which are not counted as resident." },
    [FIELD_VIRTUAL] = { "virtual_bytes", UNIT_BYTES, PROCESS | GROUP, "virtual",
                        "Size of the address space." },
    [FIELD_MINOR_FAULTS] = { "minor_faults_total", UNIT_COUNT, PROCESS | GROUP, "minor faults",
                             "Page faults served from memory." },
    [FIELD_MAJOR_FAULTS] = { "major_faults_total", UNIT_COUNT, PROCESS | GROUP, "major faults",
                             "Page faults that waited for storage." },
    [FIELD_PEAK_RESIDENT] = { "peak_resident_bytes", UNIT_BYTES, PROCESS, "peak resident",
                              "High-water mark of resident memory, as the kernel keeps it." },
    [FIELD_BEYOND_HEAP] = { "beyond_heap_bytes", UNIT_BYTES, PROCESS, "beyond the heap",
                            "Consumption that the heap does not explain." },
    [FIELD_PSS] = { "pss_bytes", UNIT_BYTES, PROCESS | GROUP, "PSS",
                    "Resident memory, with each page divided among those who map it." },
    [FIELD_SWAP_PSS] = { "swap_pss_bytes", UNIT_BYTES, PROCESS | GROUP, "swap PSS",
                         "Swap, with each page divided among those who map it." },
    [FIELD_USS] = { "uss_bytes", UNIT_BYTES, PROCESS | GROUP, "USS",
                    "Resident memory that no other process maps." },
    [FIELD_LAZY_FREE] = { "lazy_free_bytes", UNIT_BYTES, PROCESS | GROUP, "lazily freed",
                          "Memory given up with MADV_FREE that is still resident." },
    [FIELD_PSS_AGE] = { "pss_age_seconds", UNIT_SECONDS, PROCESS | GROUP, "PSS age",
                        "Age of the oldest PSS reading." },
    [FIELD_PROCESSES] = { "processes", UNIT_COUNT, GROUP | HOST, "processes", "Number of processes." },
    [FIELD_GROWING_PROCESSES] = { "growing_processes", UNIT_COUNT, GROUP | HOST, "growing",
                                  "Number of processes that are growing." },
    [FIELD_MAX_PROCESS_CONSUMPTION] = { "max_process_consumption_bytes", UNIT_BYTES, GROUP, "largest process",
                                        "Consumption of the largest member." },
    [FIELD_TOTAL] = { "total_bytes", UNIT_BYTES, HOST, "total", "Usable RAM." },
    [FIELD_AVAILABLE] = { "available_bytes", UNIT_BYTES, HOST, "available",
                          "RAM that can be handed out without swapping." },
    [FIELD_USAGE] = { "usage_bytes", UNIT_BYTES, CGROUP | HOST, "usage",
                      "All memory in use, file cache included." },
    [FIELD_WORKING_SET] = { "working_set_bytes", UNIT_BYTES, CGROUP | HOST, "working set",
                            "Usage less the inactive file cache, as cAdvisor and the kubelet define it." },
    [FIELD_OWN_LIMIT] = { "own_limit_bytes", UNIT_BYTES, CGROUP, "own limit",
                          "The limit set on this very cgroup." },
    [FIELD_HIGH] = { "high_bytes", UNIT_BYTES, CGROUP, "high", "Usage above which the cgroup is throttled." },
    [FIELD_OOM_KILLS] = { "oom_kills_total", UNIT_COUNT, CGROUP | HOST, "OOM kills",
                          "Processes killed for lack of memory." },
    [FIELD_PRESSURE_SOME] = { "pressure_some_seconds_total", UNIT_SECONDS, CGROUP | HOST, "some stalled",
                              "Time in which some task waited for memory." },
    [FIELD_PRESSURE_FULL] = { "pressure_full_seconds_total", UNIT_SECONDS, CGROUP | HOST, "all stalled",
                              "Time in which all runnable tasks waited for memory." },
    [FIELD_USED] = { "used_bytes", UNIT_BYTES, POOL, "used", "In use now, garbage included." },
    [FIELD_COMMITTED] = { "committed_bytes", UNIT_BYTES, POOL, "committed",
                          "Taken from the system for the pool." },
    [FIELD_PROVEN] = { "proven_bytes", UNIT_BYTES, POOL, "proven",
                       "In use after collections of the old generation." },
    [FIELD_COLLECTIONS] = { "collections_total", UNIT_COUNT, POOL, "collections",
                            "Garbage collections of every kind." },
    [FIELD_FULL_COLLECTIONS] = { "full_collections_total", UNIT_COUNT, POOL, "full collections",
                                 "Garbage collections that stopped the program for the whole heap." },
    [FIELD_OOM_ERRORS] = { "oom_errors_total", UNIT_COUNT, POOL, "OOM errors",
                           "OutOfMemoryErrors that the JVM raised." },
    [FIELD_KERNEL] = { "kernel_bytes", UNIT_BYTES, CGROUP | HOST, "kernel",
                       "Memory that the kernel uses for itself and cannot drop." },
    [FIELD_SOCKET] = { "socket_bytes", UNIT_BYTES, CGROUP | HOST, "sockets",
                       "Buffers of TCP and UDP sockets." },
    [FIELD_UNCERTAIN] = { "uncertain_bytes", UNIT_BYTES, GROUP, "uncertain",
                          "The most by which consumption may be too high, since its members may share "
                          "pages." },
};

int field_from_name(const char *name)
{
    for (int id = 0; id < FIELD_COUNT; id++)
        if (strcmp(fields[id].name, name) == 0)
            return id;
    return -1;
}

int subject_kind_from_name(const char *singular)
{
    for (int kind = 0; kind < SUBJECT_KIND_COUNT; kind++)
        if (strcmp(subject_names[kind].singular, singular) == 0)
            return kind;
    return -1;
}

const char *field_word(FieldId id, double value)
{
    if (id == FIELD_TREND)
        return value == TREND_GROWING ? "growing" : value == TREND_STEADY ? "steady" : "learning";
    return value == ALERT_CRITICAL ? "critical" : value == ALERT_WARNING ? "warning" : "none";
}

const char *field_metric_name(FieldId id)
{
    return id == FIELD_TREND ? "growing" : id == FIELD_ALERT ? "alert_level" : fields[id].name;
}

double field_metric_value(FieldId id, double value)
{
    return id == FIELD_TREND ? value == TREND_GROWING : value;
}

unsigned field_decimals(FieldId id)
{
    return fields[id].unit == UNIT_SECONDS || fields[id].unit == UNIT_BYTES_PER_SECOND ? 3 : 0;
}
