#include "cli/replay/tools.h"

#include <fnmatch.h>

#include "base/macros.h"
#include "base/units.h"
#include "cli/replay/heading.h"

static const Tool tools[] = {
    { "memmon", "*,consumption_bytes*", .column = "consumption_bytes" },
    { "Grafana", "Series,Time,Value", .si = true },
    { "InfluxDB", "*,table,*_value*", .column = "_value" },
    { "netdata", "time,free,used,cached,buffers", .column = "used", MIB },
    { "dstat", "*,used,*buff,cach*", .column = "used", .date_order = DAY_FIRST },
    { "psrecord", "elapsed_time,nproc,cpu,mem_real,*", .column = "mem_real", MIB },
    { "psrecord", "Elapsed time,CPU (%),Real (MB),*", .column = "Real (MB)", MIB },
    { "mprof", "CMDLINE*", .column = "MEM", MIB, .is_report = true, .prefix = "MEM" },
    { "sar", "*,kbmemfree,*kbmemused,%memused*", .column = "kbmemused", KIB, .is_report = true },
    { "pidstat", "*,VSZ,RSS,%MEM,*", .column = "RSS", KIB, .is_report = true },
    { "ps", "*,%MEM,VSZ,RSS,TTY,*", .column = "RSS", KIB, .is_report = true },
    { "ps -o", "PID,?(*,)RSS?(,*)", .column = "RSS", UNIT_UNKNOWN, .is_report = true },
    { "top", "*,VIRT,RES,*%MEM*", .column = "RES", KIB, .is_report = true },
    { "atop", "*PID,*,VSIZE,RSIZE,*", .column = "RSIZE", .has_title = true, .is_report = true },
    { "docker stats", "*MEM USAGE / LIMIT*", .column = "MEM USAGE / LIMIT", .si = true, .is_report = true },
    { "kubectl top", "*,CPU(cores),*MEMORY(bytes)*", .column = "MEMORY(bytes)", .is_report = true },
    { "free", "total,used,free,shared,*", .column = "used", UNIT_UNKNOWN, .is_report = true,
      .prefix = "Mem:" },
    { "vmstat", "r,b,swpd,free,*", .column = "", UNIT_UNKNOWN, .is_report = true },
    { "atopsar", "*,memtotal,memfree,*,_mem_", .column = "", .has_title = true, .is_report = true },
    { "atop -P", "RESET", .advice = "give the output of atop -m, or of atopsar -m" },
    { "sadf -p", "*,-,kbmemfree,*", .advice = "give the output of sadf -d" },
};

const char *tool_find_start(const char *text)
{
    const char *banner_end = strstr(text, " CPU)\n");

    if (!skip_prefix(text, "# hostname;") &&
        !(skip_prefix(text, "Linux ") && banner_end && banner_end < strchr(text, '\n')))
        return text;
    return strstr(text, "kbmemfree") ?: strstr(text, "%MEM");
}

const Tool *tool_find(const char *header)
{
    for (size_t i = 0; i < ARRAY_SIZE(tools); i++)
        if (fnmatch(tools[i].header, header, FNM_EXTMATCH) == 0)
            return &tools[i];
    return NULL;
}
