#include "harness.h"

#include <inttypes.h>
#include <stdio.h>

#include "procfs/maps.h"

/* A letter for each line: heap, stack, other, shared, read-only or reserved. */
static const char *classify(const char *const *lines)
{
    static char letters[16];
    Mapping items[ARRAY_SIZE(letters) - 1];
    Mappings mappings = { .items = items };

    for (; *lines; lines++)
        ck_assert(mapping_parse(*lines, &items[mappings.count++]));
    mappings_classify(&mappings);
    for (size_t i = 0; i < mappings.count; i++)
        letters[i] = "hsoSr-"[items[i].use];
    return letters;
}

TEST(stacks_and_arenas_are_told_by_their_neighbours)
{
    ck_assert_str_eq(classify((const char *[]){
                         "55d0c0a00000-55d0c0a21000 rw-p 00000000 00:00 0                [heap]\n",
                         "7f0000000000-7f0000021000 rw-p 00000000 00:00 0 \n",
                         "7f0000021000-7f0004000000 ---p 00000000 00:00 0 \n",
                         "7f0004001000-7f0004100000 rw-p 00000000 00:00 0 \n",
                         "7f0005000000-7f0005001000 ---p 00000000 00:00 0 \n",
                         "7f0005001000-7f0005801000 rw-p 00000000 00:00 0 \n",
                         "7f0006000000-7f0006001000 rw-s 00000000 00:01 7    /memfd:[heap] (deleted)\n",
                         "7f0006001000-7f0006002000 r-xp 00000000 fe:01 9    /usr/lib/libc.so.6\n",
                         "7f0006002000-7f0006003000 rw-p 00001000 fe:01 9    /usr/lib/libc.so.6\n",
                         "7ffc00000000-7ffc00021000 rw-p 00000000 00:00 0    [stack]\n", NULL }),
                     "hh-o-sSros");
}

TEST(with_another_allocator_anonymous_mappings_are_its_heap)
{
    ck_assert_str_eq(
        classify((const char *[]){
            "7f0004001000-7f0004100000 rw-p 00000000 00:00 0 \n",
            "7f0006001000-7f0006002000 r-xp 00000000 fe:01 9    /usr/lib/libjemalloc.so.2\n", NULL }),
        "hr");
}

TEST(any_line_is_read_back_and_no_part_of_its_numbers_is_taken_for_one)
{
    for (int i = 0; i < 2000; i++) {
        uint64_t start = random_bits() >> 1, end = start + (uint64_t)random_range(1, 1 << 30),
                 inode = random_bits();
        char name[40], line[160];
        Mapping mapping;

        random_text(name, sizeof name, NULL);
        int length = snprintf(line, sizeof line, "%" PRIx64 "-%" PRIx64 " rw-p 0 fe:01 %" PRIu64 " ", start,
                              end, inode);
        memcpy(line + length, name, sizeof name);
        assert_that(mapping_parse(line, &mapping) && mapping.start == start && mapping.end == end &&
                        mapping.inode == inode,
                    "%s", line);
        line[random_range(0, length - 1)] = '\0';
        assert_that(!mapping_parse(line, &mapping), "%s", line);
    }
}
