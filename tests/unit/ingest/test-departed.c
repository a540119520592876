#include "harness.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include "ingest/departed.h"

enum {
    RANGES_NODE = 5000,
    MAPPED_BYTES = 16 << 20,
    RESIDENT_BYTES = 8 << 20,
};

/* Of a program that has ended with one mapping, which the daemon has never weighed. */
static int make_ended_table(void)
{
    int fd = memfd_create("table", MFD_ALLOW_SEALING);

    ck_assert_int_eq(ftruncate(fd, sizeof(Table)), 0);
    Table *table = mmap(NULL, sizeof(Table), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    ck_assert_ptr_ne(table, MAP_FAILED);

    TableRange range = { range_extent(MAPPED_BYTES, 2 * (uint64_t)MAPPED_BYTES, 0), 1, TABLE_OBJECT_SCALE,
                         .notes = RESIDENT_BYTES >> RANGE_UNIT_BITS };
    table->header = (TableHeader){ TABLE_MAGIC, TABLE_VERSION, .sites = 2 };
    table->sites[1].notes = TABLE_MARK_MAPPED;
    memcpy(&table->nodes[RANGES_NODE], &range, sizeof range);
    *table_annex(table) = (TableAnnex){ ANNEX_MAGIC, ANNEX_VERSION, ANNEX_HAS_ENDED, .ranges = 1,
                                        .range_blocks = { RANGES_NODE } };
    munmap(table, sizeof(Table));
    return fd;
}

TEST(a_mapping_counts_as_at_exit_whether_or_not_the_table_was_found_abandoned)
{
    CLEANUP(departed_done) Departed departed = { 0 };
    struct stat status;

    for (int was_probed = 0; was_probed <= 1; was_probed++) {
        int fd = make_ended_table();

        ck_assert(!was_probed || table_is_abandoned(fd));
        departed_keep(&departed, (TableFile){ fd, AGENT_NATIVE, .pid = 1 + was_probed });
        ck_assert_double_eq(departed.tables[was_probed].live_bytes, RESIDENT_BYTES);
        ck_assert_int_eq(fstat(departed.tables[was_probed].file.fd, &status), 0);
        ck_assert_int_eq(status.st_size, sizeof(Table));
        ck_assert_int_lt(status.st_blocks * 512, sizeof(Table));
    }
}
