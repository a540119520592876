#include <sys/sysmacros.h>

#include "harness.h"
#include "procfs/memfd.h"

#define LINE "00400000-7f1c2aba3000 rw-s 00000000 00:1a 2051          /memfd:memmon (deleted)\n"

TEST(a_mapping_of_a_memfd_gives_its_range_and_file)
{
    MemfdMapping mapping;

    ck_assert(memfd_mapping_parse(LINE, "memmon", &mapping));
    ck_assert_uint_eq(mapping.start, 0x400000);
    ck_assert_uint_eq(mapping.end, 0x7f1c2aba3000);
    ck_assert_uint_eq(mapping.device, makedev(0, 0x1a));
    ck_assert_uint_eq(mapping.inode, 2051);
}

TEST(other_mappings_and_cut_lines_are_passed_over)
{
    static const char *const lines[] = {
        "1000-2000 r--s 00000000 00:01 7 /memfd:memmon (deleted)\n",
        "1000-2000 rw-p 00000000 00:01 7 /memfd:memmon (deleted)\n",
        "1000-2000 rw-s 00001000 00:01 7 /memfd:memmon (deleted)\n",
        "1000-2000 rw-s 00000000 00:01 7 /memfd:memmon2 (deleted)\n",
        "1000-2000 rw-s 00000000 00:01 7 /memfd:memmon (deleted) (deleted)\n",
        "1000-2000 rw-s 00000000 00:01 7 /tmp/memfd:memmon (deleted)\n",
        "1000-2000 rw-s 00000000 00:00 0 \n",
    };
    char cut[] = LINE;
    MemfdMapping mapping;

    for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
        ck_assert_msg(!memfd_mapping_parse(lines[i], "memmon", &mapping), "%s", lines[i]);
    for (size_t length = strlen(cut); length-- > 0;) {
        cut[length] = '\0';
        ck_assert_msg(!memfd_mapping_parse(cut, "memmon", &mapping), "%s", cut);
    }
}
