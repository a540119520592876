#include "harness.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/common/footprint.h"
#include "agent/common/handover.h"
#include "base/paths.h"
#include "ingest/addressee.h"
#include "runtime/table.h"

static DaemonAddresses find_in(const char *directory)
{
    DaemonAddresses addresses;

    setenv("MEMMON_RUNTIME_DIR", directory, true);
    handover_find_daemon("/start/", &addresses);
    return addresses;
}

static int listen_at(const DaemonAddresses *addresses)
{
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);

    ck_assert_int_eq(chdir(test_directory()), 0);
    ck_assert_int_eq(mkdir(AGENT_SOCKET_FOLDER, 0700), 0);
    ck_assert_int_eq(bind(fd, (const void *)&addresses->sockets[0], sizeof(addresses->sockets[0])), 0);
    ck_assert_int_eq(listen(fd, 1), 0);
    return fd;
}

static int create(bool reserve, Table **ret_table)
{
    TableCapacity capacity = footprint_capacity(0);

    return handover_create_table(sizeof(Table), &capacity, reserve, ret_table);
}

static void assert_default_is_the_daemons(void)
{
    DaemonAddresses addresses = find_in("");
    char directory[PATH_MAX];

    runtime_directory_default(directory);
    ck_assert_mem_eq(addresses.sockets[0].sun_path, directory, strlen(directory));
    ck_assert_str_eq(addresses.sockets[0].sun_path + strlen(directory), "/" AGENT_SOCKET_NAME);
    ck_assert_str_eq(addresses.sockets[addresses.count - 1].sun_path,
                     SYSTEM_RUNTIME_DIRECTORY "/" AGENT_SOCKET_NAME);
}

TEST(the_agent_looks_where_the_daemon_listens_by_default)
{
    assert_default_is_the_daemons();

    bool was_root = geteuid() == 0 && seteuid(1203) == 0;
    setenv("XDG_RUNTIME_DIR", "/run/user/1203", true);
    assert_default_is_the_daemons();
    unsetenv("XDG_RUNTIME_DIR");
    assert_default_is_the_daemons();
    ck_assert(!was_root || seteuid(0) == 0);
}

TEST(a_chosen_directory_is_the_only_one_even_if_it_is_too_long)
{
    char too_long[200] = "";

    memset(too_long, '/', sizeof(too_long) - 1);
    ck_assert_uint_eq(find_in(too_long).count, 0);

    DaemonAddresses relative = find_in("run");
    ck_assert_uint_eq(relative.count, 1);
    ck_assert_str_eq(relative.sockets[0].sun_path, "/start/run/" AGENT_SOCKET_NAME);
}

TEST(the_daemon_accepts_a_new_table)
{
    Table *table;
    Error error;
    int fd = create(false, &table);

    table->header.magic = TABLE_MAGIC;
    table->header.version = TABLE_VERSION;
    ck_assert_int_eq(table_check(fd, &(TableFile){ 0 }, &error), 0);
    ck_assert_int_eq(fcntl(fd, F_GET_SEALS) & (F_SEAL_SEAL | F_SEAL_GROW), F_SEAL_GROW);
}

TEST(a_small_limit_on_files_is_an_error_and_no_signal)
{
    Table *table;

    ck_assert_int_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 1 << 20, 1 << 20 }), 0);
    ck_assert_int_eq(create(false, &table), -EFBIG);
}

TEST(a_missing_or_stuck_daemon_does_not_hold_up_the_host)
{
    DaemonAddresses addresses = find_in(test_directory());
    Table *table;
    int fd = create(false, &table), result = 0;

    ck_assert_int_eq(handover_send(&addresses, fd, TABLE_GREETING), -ENOENT);
    ck_assert_uint_eq(handover_identify_daemon(&addresses), 0);

    int listener = listen_at(&addresses);
    ck_assert_uint_ne(handover_identify_daemon(&addresses), 0);
    for (int i = 0; i < 10 && result == 0; i++)
        result = handover_send(&addresses, fd, TABLE_GREETING);
    ck_assert_int_eq(result, -EAGAIN);

    char line[64] = "";
    ck_assert_int_gt(read(accept(listener, NULL, NULL), line, sizeof(line) - 1), 0);
    ck_assert_str_eq(line, TABLE_GREETING);
}

TEST(only_a_reserved_table_has_no_holes)
{
    for (int reserve = 0; reserve <= 1; reserve++) {
        Table *mapped;
        struct stat status;

        ck_assert_int_eq(fstat(create(reserve, &mapped), &status), 0);
        ck_assert_int_eq(status.st_size, sizeof(Table));
        ck_assert_int_eq(status.st_blocks * 512 >= status.st_size, reserve);
    }
}

TEST(a_table_that_names_no_daemon_is_for_any_that_agents_may_have_known)
{
    const Addressee known = { .stamp = 1, .takes_unnamed = true }, new = { .stamp = 3 };
    Table *table;
    int fd = create(false, &table);

    strcpy(table->paths, "/bin/program");
    ck_assert_int_eq(addressee_owns_table(&known, fd, -1, NULL), 1);
    ck_assert_int_eq(addressee_owns_table(&new, fd, -1, NULL), 0);
}
