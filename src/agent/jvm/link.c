#include "agent/jvm/link.h"

#include <pthread.h>
#include <sys/resource.h>

#include "agent/common/attributes.h"
#include "agent/common/footprint.h"
#include "agent/common/kernel.h"
#include "agent/jvm/clock.h"
#include "agent/jvm/symbols.h"

enum {
    LOOK_MILLISECONDS = 400,

    /* A socket that systemd holds stays the same when the daemon is stopped and started. */
    REPEAT_MILLISECONDS = 60000,
};

static const TableControl default_control = { .sample_bytes = TABLE_DEFAULT_SAMPLE_BYTES,
                                              .garbage = TABLE_DEFAULT_GARBAGE,
                                              .enabled = true };

static Table *table;
static int table_fd;
static struct stat table_status;
static bool came_late, is_detached;
static uint64_t greeted_daemon, next_look, next_repeat;

static pthread_mutex_t addresses_lock = PTHREAD_MUTEX_INITIALIZER;
static DaemonAddresses addresses;

int link_open(JvmTable **ret_table)
{
    if (!table) {
        unsigned halvings = footprint_halvings(RLIMIT_AS);
        TableCapacity capacity = footprint_capacity(halvings);
        uint32_t name_bytes = TABLE_MAX_NAME_BYTES >> halvings;

        table_fd = handover_create_table(sizeof(JvmTable), &capacity, handover_must_reserve(), &table);
        if (table_fd < 0)
            return table_fd;
        kernel_fstatat(table_fd, "", &table_status, AT_EMPTY_PATH);
        symbols_limit_names(name_bytes);
        footprint_trim(table, sizeof(JvmTable), offsetof(JvmTable, named.names) + name_bytes);
        recorder_init(table, &capacity, &default_control);
        table->header.agent = AGENT_JVM;
        ((JvmTable *)table)->header.name_bytes = JVM_FIRST_NAME;
    }
    *ret_table = (JvmTable *)table;
    return 0;
}

void link_get_options(const char *folder, AgentOptions *ret_options)
{
    if (table) {
        *ret_options = (AgentOptions){ .control = recorder_get_control(table), .daemon = addresses };
    } else {
        ret_options->control = default_control;
        handover_find_daemon(folder, &ret_options->daemon);
    }
}

void link_set_options(const AgentOptions *options)
{
    recorder_set_control(table, &options->control);
    handover_note_sockets(&options->daemon, table);
    pthread_mutex_lock(&addresses_lock);
    addresses = options->daemon;
    pthread_mutex_unlock(&addresses_lock);
}

void link_note_attached(void)
{
    came_late = true;
    STORE(table_annex(table)->attach_unix_seconds, (uint64_t)time(NULL));
    STORE(table_annex(table)->flags, 0);
    STORE(is_detached, false);
}

int link_detach(void)
{
    if (!came_late)
        return table ? JVM_CAME_AT_START : JVM_WAS_DETACHED;
    STORE(table->header.control.enabled, false);
    STORE(table_annex(table)->flags, ANNEX_DETACHED);
    return EXCHANGE(is_detached, true) ? JVM_WAS_DETACHED : 0;
}

bool link_is_detached(void)
{
    return LOAD(is_detached);
}

/* Native code may have closed the descriptor, and another file may have its number. */
static bool has_descriptor(void)
{
    struct stat status;

    return kernel_fstatat(table_fd, "", &status, AT_EMPTY_PATH) == 0 &&
           status.st_dev == table_status.st_dev && status.st_ino == table_status.st_ino;
}

void link_reconnect_if_due(void)
{
    uint64_t now = clock_milliseconds();

    if (now < next_look)
        return;
    next_look = now + LOOK_MILLISECONDS;

    pthread_mutex_lock(&addresses_lock);
    DaemonAddresses present = addresses;
    pthread_mutex_unlock(&addresses_lock);

    uint64_t daemon = handover_identify_daemon(&present);
    if (daemon == 0 || (daemon == greeted_daemon && now < next_repeat))
        return;
    if (has_descriptor() && handover_send(&present, table_fd, JVM_GREETING) == 0) {
        greeted_daemon = daemon;
        next_repeat = now + REPEAT_MILLISECONDS;
    }
}
