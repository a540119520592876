#include "cli/run/meter.h"

#include <math.h>

#include "base/clock.h"
#include "base/units.h"

/* Samples grow sparser as the run goes on, and take at most a part of one core. */
#define MIN_REST_SECONDS 0.01
#define MAX_REST_SECONDS 0.1
#define REST_SHARE 0.002
#define CPU_SHARE 0.1

/* The kernel's counts lag by about this much. */
#define SLACK_BYTES MIB

/* Mapped files that grow by more between two samples are being read through. */
#define STREAMING_BYTES (2 * MIB)

void meter_begin(Meter *meter)
{
    if (meter->series)
        fputs("seconds,consumption_bytes\n", meter->series);
    if (access("/proc/thread-self/children", R_OK) < 0)
        error_set(&meter->problem, 0, "/proc does not list the children of a process here");
}

static void record(Meter *meter, double seconds, double bytes)
{
    meter->peak_bytes = fmax(meter->peak_bytes, bytes);
    plot_add(&meter->plot, seconds, bytes, PLOT_PLAIN);
    if (meter->series) {
        fprintf(meter->series, "%.3f,%.0f\n", seconds, bytes);
        (void)fflush(meter->series); /* so that it outlasts a job that is killed for its memory */
    }
}

/* The least that the tree held when this member set a new mark since the sample before, or 0. The mark
 * includes mapped files, so it says nothing if some have been unmapped. */
static double find_spike(const Meter *meter, const Member *member)
{
    const Member *before = members_find(&meter->earlier, member->pid);
    const ProcStatus *status = &member->status;
    double released = status->peak_resident_bytes - status->resident_bytes;

    if (released < SLACK_BYTES ||
        (before && (status->peak_resident_bytes <= before->status.peak_resident_bytes ||
                    status->file_bytes < before->status.file_bytes - SLACK_BYTES)))
        return 0;

    double others =
        fmin(meter->members.bytes - member->bytes, meter->earlier.bytes - (before ? before->bytes : 0));
    return fmax(others + member->bytes + released,
                status->peak_resident_bytes - member_uncounted_bytes(member));
}

static void note_largest(Meter *meter)
{
    const Members *members = &meter->members;
    const Member *largest = members->items;

    for (const Member *member = members->items; member < members->items + members->count; member++)
        if (member->status.resident_bytes > largest->status.resident_bytes)
            largest = member;

    const Member *before = members_find(&meter->earlier, largest->pid);
    double rise = before ? largest->status.file_bytes - before->status.file_bytes : 0;
    meter->uncounted_bytes = member_uncounted_bytes(largest) + (rise > STREAMING_BYTES ? 2 * rise : 0);
}

/* Returns false if nothing is running. */
static bool look(Meter *meter, double seconds)
{
    Members spare = meter->earlier;
    double spike = 0;

    meter->earlier = meter->members;
    meter->members = spare;

    int r = members_read(&meter->members, meter->stranger);
    if (r < 0)
        error_set(&meter->problem, 0, "the processes could not be read: %s", strerror(-r));
    for (size_t i = 0; i < meter->members.count; i++) {
        const Member *member = &meter->members.items[i];

        spike = fmax(spike, find_spike(meter, member));
        meter->peak_resident_bytes = fmax(meter->peak_resident_bytes, member->status.peak_resident_bytes);
    }
    if (spike > fmax(meter->members.bytes, meter->earlier.bytes) + SLACK_BYTES)
        record(meter, (meter->seconds + seconds) / 2, spike);
    return meter->members.count > 0;
}

double meter_sample(Meter *meter, double seconds)
{
    double began = clock_seconds(CLOCK_THREAD_CPUTIME_ID);

    if (look(meter, seconds)) {
        note_largest(meter);
        record(meter, seconds, meter->final_bytes = meter->members.bytes);
        meter->seconds = seconds;
    }
    return fmax(fmin(fmax(REST_SHARE * seconds, MIN_REST_SECONDS), MAX_REST_SECONDS),
                (clock_seconds(CLOCK_THREAD_CPUTIME_ID) - began) / CPU_SHARE);
}

/* Children may outlive the program, and a process may have come and gone between two samples. */
void meter_end(Meter *meter, double seconds, double resident_bytes)
{
    seconds = fmax(seconds, meter->seconds + MIN_REST_SECONDS / 2);

    double bytes = look(meter, seconds) ? meter->members.bytes : 0;
    if (resident_bytes > meter->peak_resident_bytes)
        bytes = fmax(bytes, resident_bytes - meter->uncounted_bytes);
    if (!(bytes <= meter->peak_bytes))
        record(meter, seconds, bytes);
    meter->peak_resident_bytes = fmax(meter->peak_resident_bytes, resident_bytes);
}

void meter_done(Meter *meter)
{
    free(meter->members.items);
    free(meter->earlier.items);
}
