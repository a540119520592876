/* Things that happen, and who hears of them. An event points to nothing in the model, so a subscriber may
 * keep a copy. Subscribers are called at once and in order, while the subject is still there to be found by
 * its serial. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "fields/limit.h"
#include "stats/forecast.h"

enum {
    MAX_SUBSCRIBERS = 8,
    MAX_GROWERS = 5,
    EVENT_COMM_SIZE = 128,
    EVENT_PATH_SIZE = 1024,
};

typedef enum EventKind {
    EVENT_ALERT_CHANGED,  /* of any subject */
    EVENT_LIMIT_CRITICAL, /* of the limit's owner: once, however many subjects share it */
    EVENT_LIMIT_STALLED,  /* likewise, when a stall under it has lasted */
    EVENT_PROCESS_EXITED,
    EVENT_SUBJECT_GONE,    /* of any that the history follows */
    EVENT_TABLE_RELEASED,  /* of a process that may live on, as after exec */
    EVENT_KILL,            /* in or under a cgroup, or anywhere if the serial is 0 */
    EVENT_RUNTIME_OOM,     /* of a process whose runtime has run into a limit of its own */
    EVENT_DEATH,           /* for lack of memory, once that is on record; it has no serial */
    EVENT_INCIDENT,        /* has been stored, or has been repeated `count` times; likewise */
    EVENT_ALERT_EXPLAINED, /* of a subject that may be gone: how its alert ended */
} EventKind;

typedef struct EventProcess {
    pid_t pid;
    char comm[EVENT_COMM_SIZE];
} EventProcess;

/* Of a subject whose alert ends. */
typedef enum SubjectState {
    STATE_PRESENT,
    STATE_THROTTLED, /* at memory.high */
    STATE_SILENCED,
    STATE_EXITED,
    STATE_GONE,
} SubjectState;

typedef struct Death {
    EventProcess process; /* PID 0 if unknown */
    const char *killer;   /* a constant; NULL if it exited at its own limit */
    bool is_sure;
    char cgroup[EVENT_PATH_SIZE];
} Death;

typedef struct AlertChange {
    Alert alert;
    char name[EVENT_PATH_SIZE + 16]; /* "process java (PID 12)" */
    SubjectState state;              /* for ALERT_NONE, as is the next */
    pid_t pid;                       /* of the process or the pool, else 0 */
    double consumption_bytes;
    double headroom_bytes;
    double stall_share; /* NAN if the reason is growth */
    double growth_bytes_per_second;
    double time_to_limit_seconds;
    /* At a start, that of the limit if it is another cgroup's. At an end, its own, and "/" for the host. */
    char cgroup[EVENT_PATH_SIZE];
    EventProcess growers[MAX_GROWERS];
    size_t grower_count;
} AlertChange;

typedef struct Event {
    EventKind kind;
    uint64_t serial; /* of the subject */
    unsigned count;  /* of kills or errors */
    LimitKind limit_kind;
    double limit_bytes;
    union {
        AlertChange change;
        Death death;
        char text[EVENT_PATH_SIZE]; /* an incident's ID, or the sentence that explains */
        struct {
            uint64_t worst_serial; /* of the subject whose alert it is */
            double stall_share;
        } limit;
        struct {
            bool exact;            /* the victims were charged to this very cgroup */
            EventProcess stranger; /* dying there, and too young for any poll to have seen it; or PID 0 */
        } kill;
        struct {
            const char *error;    /* a constant such as "heap" */
            uint64_t pool_serial; /* of the pool that is full, or 0 */
        } oom;
    };
} Event;

typedef void Subscriber(const Event *event, void *context);

/* Start from `{ 0 }`, and go back to that to end all subscriptions. */
typedef struct Events {
    struct {
        Subscriber *call;
        void *context;
    } subscribers[MAX_SUBSCRIBERS];
    size_t count;
} Events;

void events_subscribe(Events *events, Subscriber *call, void *context);
void events_publish(const Events *events, const Event *event);
