#include <stdio.h>

#include "harness.h"
#include "procfs/container-logs.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define UID "27aff94d-e0d9-43d1-84d6-9ab000aa57e2"

static ContainerLog parsed;

TEST(a_link_gives_the_names_wherever_the_logs_are)
{
    ck_assert(
        container_log_parse("web-0_shop_my-app-" ID ".log", "/a_b/shop_web-0_" UID "/my-app/3.log", &parsed));
    ck_assert_str_eq(parsed.pod_namespace, "shop");
    ck_assert_str_eq(parsed.pod_name, "web-0");
    ck_assert_str_eq(parsed.container_name, "my-app");
    ck_assert_str_eq(parsed.pod_uid, UID);
    ck_assert_str_eq(parsed.container_id, ID);
}

TEST(a_name_that_was_cut_keeps_the_start_of_the_id_if_that_is_enough)
{
    ck_assert(container_log_parse("a_b_c-0123456789ab.log", "/b_a_" UID "/c/0.log", &parsed));
    ck_assert_str_eq(parsed.container_id, "0123456789ab");
    ck_assert(container_log_parse("a_b_c-0123456789a.log", "/b_a_" UID "/c/0.log", &parsed));
    ck_assert_str_eq(parsed.container_id, "");
}

TEST(names_that_kubernetes_would_refuse_are_refused)
{
    static const char *const targets[] = {
        "",
        "///",
        "/b_a_" UID,
        "/b__" UID "/c/0.log",
        "/b_a\n_" UID "/c/0.log",
        "/b_<a>_" UID "/c/0.log",
        "/b_\xff_" UID "/c/0.log",
        "/b_a_" UID "0/c/0.log",
        "/" ID "_a_" UID "/c/0.log",
        "/b_" ID ID ID ID "_" UID "/c/0.log",
        "/b_a_" UID "/" ID "/0.log",
    };

    for (size_t i = 0; i < ARRAY_SIZE(targets); i++)
        assert_that(!container_log_parse("a_b_c-" ID ".log", targets[i], &parsed), "%s", targets[i]);
}

TEST(a_folder_is_read_only_up_to_the_bound)
{
    CLEANUP(container_logs_done) ContainerLogs logs = { 0 };
    char path[4096];

    for (int i = 0; i <= MAX_CONTAINER_LOGS; i++) {
        snprintf(path, sizeof path, "%s/%d.log", test_directory(), i);
        assert_that(symlink("/b_a_" UID "/c/0.log", path) == 0, "%s", path);
    }
    ck_assert_int_eq(container_logs_read(test_directory(), &logs), 0);
    ck_assert_uint_eq(logs.count, MAX_CONTAINER_LOGS);
    ck_assert_ptr_null(container_logs_find(&logs, &(Workload){ .container_id = ID }).pod_name);
}
