#include <stdio.h>

#include "base/address.h"
#include "harness.h"
#include "http/hosts.h"

TEST(nothing_around_a_foreign_name_gets_it_through)
{
    for (int round = 0; round < 20000; round++) {
        char before[12], after[8], header[64], name[HOST_NAME_SIZE];

        random_text(before, sizeof before, "localhost.127:[]@ ");
        random_text(after, sizeof after, ".:0189]");
        snprintf(header, sizeof header, "%selsewhere.example%s", before, after);
        assert_that(!host_is_allowed(header, &(StringList){ 0 }), "%s", header);
        assert_that(!host_name_parse(header, name) || name[0], "%s", header);
    }
}

TEST(a_hosts_name_loses_its_case_port_brackets_and_final_dot)
{
    static const char *const pairs[][2] = { { "Web1.Example.:80", "web1.example" },
                                            { "[::1]:", "::1" },
                                            { "10.0.0.1", "10.0.0.1" } };
    char name[HOST_NAME_SIZE];

    for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
        ck_assert(host_name_parse(pairs[i][0], name));
        ck_assert_str_eq(name, pairs[i][1]);
    }
}
