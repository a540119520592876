#include <fcntl.h>

#include "harness.h"
#include "incident/ledger.h"

#define BOOT "0b5c1a52-7d0e-4c0f-9d55-3f6f3b1e2a77"

static int load(const char *text, Ledger *ledger)
{
    CLEANUP(closep) int fd = open(test_directory(), O_RDONLY | O_CLOEXEC);

    test_write_file("kills", text);
    return ledger_load(ledger, fd);
}

TEST(version_1_is_read_only_in_its_own_boot)
{
    Ledger ledger = { .boot_id = BOOT };

    ck_assert_int_eq(load("1 ffffffff-7d0e-4c0f-9d55-3f6f3b1e2a77 7 8 9\n", &ledger), -ENOENT);
    ck_assert_int_eq(load("1 " BOOT " 7\n", &ledger), -EBADMSG);
    ck_assert_int_eq(load("2 " BOOT " 7 8 9\n", &ledger), -EBADMSG);
    ck_assert(ledger.positions[LOG_OF_KERNEL] == 0);
    ck_assert_int_eq(load("1 " BOOT " 7 8 9\n", &ledger), 0);
    ck_assert(ledger.positions[LOG_OF_KERNEL] == 7 && ledger.positions[LOG_OF_JOURNAL] == 8 &&
              ledger.guessed_until_ms == 9);
}
