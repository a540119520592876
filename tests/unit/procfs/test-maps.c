#include "harness.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/sysmacros.h>

#include "procfs/maps.h"

static bool parse(const char *text, MapsLine *ret)
{
    static char copy[256];

    snprintf(copy, sizeof copy, "%s", text);
    return maps_line_parse(copy, ret);
}

/* A letter for each line: heap, stack, other, shared, read-only or reserved. */
static const char *classify(const char *const *lines)
{
    static char letters[16];
    Mapping items[ARRAY_SIZE(letters) - 1];
    Mappings mappings = { .items = items };

    for (MapsLine line; *lines; lines++) {
        ck_assert(parse(*lines, &line));
        items[mappings.count++] = mapping_from_line(&line);
    }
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
        MapsLine mapping;

        random_text(name, sizeof name, NULL);
        int length = snprintf(line, sizeof line, "%" PRIx64 "-%" PRIx64 " rw-p 0 fe:01 %" PRIu64 " ", start,
                              end, inode);
        memcpy(line + length, name, sizeof name);
        assert_that(parse(line, &mapping) && mapping.start == start && mapping.end == end &&
                        mapping.inode == inode,
                    "%s", line);
        line[random_range(0, length - 1)] = '\0';
        assert_that(!parse(line, &mapping), "%s", line);
    }
}

TEST(a_mapping_of_a_memfd_gives_its_range_and_file)
{
    MapsLine line;

    ck_assert(
        parse("00400000-7f1c2aba3000 rw-s 00000000 00:1a 2051          /memfd:memmon (deleted)\n", &line));
    ck_assert(maps_line_is_memfd(&line, "memmon"));
    ck_assert_uint_eq(line.start, 0x400000);
    ck_assert_uint_eq(line.end, 0x7f1c2aba3000);
    ck_assert_uint_eq(line.device, makedev(0, 0x1a));
    ck_assert_uint_eq(line.inode, 2051);
}

TEST(other_mappings_are_not_taken_for_that_memfd)
{
    static const char *const texts[] = {
        "1000-2000 r--s 00000000 00:01 7 /memfd:memmon (deleted)\n",
        "1000-2000 rw-p 00000000 00:01 7 /memfd:memmon (deleted)\n",
        "1000-2000 rw-s 00001000 00:01 7 /memfd:memmon (deleted)\n",
        "1000-2000 rw-s 00000000 00:01 7 /memfd:memmon2 (deleted)\n",
        "1000-2000 rw-s 00000000 00:01 7 /memfd:memmon (deleted) (deleted)\n",
        "1000-2000 rw-s 00000000 00:01 7 /memfd:memmon\n",
        "1000-2000 rw-s 00000000 00:01 7 /tmp/memfd:memmon (deleted)\n",
        "1000-2000 rw-s 00000000 00:00 0 \n",
    };
    MapsLine line;

    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        ck_assert_msg(parse(texts[i], &line) && !maps_line_is_memfd(&line, "memmon"), "%s", texts[i]);
}
