#include <stdio.h>

#include "harness.h"
#include "procfs/cgroup.h"
#include "procfs/slow.h"
#include "procfs/workload.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define POD "5c0a1f3e-1b2c-4d5e-8f90-a1b2c3d4e5f6"
#define POD_ESCAPED "5c0a1f3e_1b2c_4d5e_8f90_a1b2c3d4e5f6"

TEST(no_limit_is_infinite_under_any_version_and_page_size)
{
    ck_assert(isinf(cgroup_parse_bytes("max\n")) && isinf(cgroup_parse_bytes("9223372036854771712\n")));
    ck_assert(isinf(cgroup_parse_bytes("9223372036854710272\n")) && cgroup_parse_bytes("4096\n") == 4096);
    ck_assert(isnan(cgroup_parse_bytes("")) && isnan(cgroup_parse_bytes("12x")));
}

TEST(both_versions_give_the_same_figures_for_the_same_memory)
{
    for (int round = 0; round < 1000; round++) {
        long anon = random_range(0, 1L << 36), active = random_range(0, 1L << 36);
        long inactive = random_range(0, 1L << 36), slab = random_range(0, 1L << 30);
        CgroupUsage v1 = { .usage_bytes = (double)(anon + active + inactive + slab) }, v2 = v1;
        char text[512];

        snprintf(text, sizeof text,
                 "anon %ld\nfile 1\ninactive_file %ld\nactive_file %ld\nslab_reclaimable %ld\n", anon,
                 inactive, active, slab);
        cgroup_parse_stat(text, CGROUP_V2, 0, &v2);
        snprintf(text, sizeof text,
                 "active_file 1\ntotal_swap 7\ntotal_inactive_file %ld\ntotal_active_file %ld\n", inactive,
                 active);
        cgroup_parse_stat(text, CGROUP_V1, (double)slab, &v1);
        assert_that(v1.pinned_bytes == anon && v2.pinned_bytes == anon && v1.swap_bytes == 7, "%s", text);
        assert_that(v1.working_set_bytes == anon + active + slab &&
                        v2.working_set_bytes == v1.working_set_bytes,
                    "%s", text);
    }
}

TEST(membership_follows_the_hierarchy_that_has_the_memory_controller)
{
    char hybrid[] = "5:cpu,memory:/a:b\n1:name=systemd:/c\n0::/d\n", unified[] = "0::/e\n";
    CgroupMembership membership = cgroup_parse_membership(hybrid, CGROUP_V1);

    ck_assert_str_eq(membership.memory, "/a:b");
    ck_assert_str_eq(membership.systemd, "/c");
    ck_assert_str_eq(cgroup_parse_membership(unified, CGROUP_V2).memory, "/e");
}

TEST(pressure_is_in_seconds)
{
    MemoryEvents events;

    pressure_parse("some avg10=0.00 avg60=0.00 avg300=0.00 total=1500000\n", &events);
    ck_assert(events.pressure_some_seconds == 1.5 && isnan(events.pressure_full_seconds));
}

TEST(a_path_names_its_unit_container_and_pod)
{
    /* NOLINTBEGIN(bugprone-suspicious-missing-comma): the paths are joined from parts */
    static const char *const cases[][5] = {
        { "/system.slice", "slice", "system.slice", "", "" },
        { "/system.slice/a.service", "service", "a.service", "", "" },
        { "/system.slice/a.service/workers", "other", "a.service", "", "" },
        { "/user.slice/user@1.service/app.slice/b.service", "other", "b.service", "", "" },
        { "/docker/" ID, "container", "", ID, "" },
        { "/system.slice/docker-" ID ".scope/system.slice/c.service", "other", "docker-" ID ".scope", ID,
          "" },
        { "/machine.slice/libpod-conmon-" ID ".scope", "other", "libpod-conmon-" ID ".scope", "", "" },
        { "/libpod_parent/libpod-" ID, "container", "", ID, "" },
        { "/kubepods/burstable/pod" POD, "pod", "", "", POD },
        { "/kubepods/pod" POD "/crio-" ID, "container", "", ID, POD },
        { "/kubepods-pod" POD_ESCAPED ".slice", "pod", "kubepods-pod" POD_ESCAPED ".slice", "", POD },
        { "/c.service/kubepods-pod" POD_ESCAPED ".slice:cri-containerd:" ID, "container", "c.service", ID,
          POD },
        { "/tripod" POD "/a" ID, "other", "", "", "" },
    };
    /* NOLINTEND(bugprone-suspicious-missing-comma) */

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        Workload workload;
        workload_from_path(cases[i][0], &workload);
        ck_assert_msg(streq(workload_kind_name(workload.kind), cases[i][1]) &&
                          streq(workload.unit, cases[i][2]) && streq(workload.container_id, cases[i][3]) &&
                          streq(workload.pod_uid, cases[i][4]),
                      "%s", cases[i][0]);
    }
}

TEST(a_damaged_path_gives_whole_ids_or_none)
{
    for (int round = 0; round < 5000; round++) {
        char path[] = "/kubepods-pod" POD_ESCAPED ".slice/cri-containerd-" ID ".scope";
        Workload workload;

        for (int64_t left = random_range(1, 3); left > 0; left--)
            random_bytes(&path[random_range(0, sizeof path - 2)], 1);
        workload_from_path(path, &workload);
        size_t pod_length = strlen(workload.pod_uid);
        assert_that(!workload.container_id[0] || strspn(workload.container_id, ID) == 64, "%s", path);
        assert_that(pod_length == 0 || pod_length == 32 || pod_length == 36, "%s", path);
    }
}

TEST(limits_and_rollups_are_read_by_name)
{
    ProcLimits limits = { 0 };
    ProcRollup rollup = { 0 };

    ck_assert_int_eq(
        proc_limits_parse("Max data size   0   500   bytes\nMax address space   unlimited  9\n", &limits), 0);
    ck_assert(limits.data_bytes == 500 && isinf(limits.address_space_bytes));
    ck_assert_int_eq(proc_limits_parse("Max data size   1   1   bytes\n", &limits), -EBADMSG);

    ck_assert_int_eq(
        proc_rollup_parse("Pss_Anon: 9 kB\nPss: 3 kB\nPrivate_Clean: 1 kB\nPrivate_Dirty: 1 kB\n", &rollup),
        0);
    ck_assert(rollup.pss_bytes == 3072 && rollup.uss_bytes == 2048 && isnan(rollup.lazy_free_bytes));
}
