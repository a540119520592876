#pragma once

/* From /proc/vmstat. NAN if the kernel does not count them. */
double vmstat_read_oom_kills(int vmstat_fd);
