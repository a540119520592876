#include "collect/hierarchy.h"
#include "harness.h"

static void assert_resolves(const Hierarchy *hierarchy, const char *reported, const char *path,
                            const char *folder)
{
    char resolved[CGROUP_PATH_MAX];

    ck_assert_msg(hierarchy_resolve(hierarchy, reported, resolved) == (path != NULL), "%s", reported);
    if (!path)
        return;
    ck_assert_str_eq(resolved, path);
    ck_assert_str_eq(hierarchy_folder(hierarchy, resolved), folder);
}

TEST(a_mount_of_one_cgroup_shows_only_what_is_below_it)
{
    Hierarchy hierarchy = { .top = "/docker/a" };

    assert_resolves(&hierarchy, "/docker/a", "/docker/a", ".");
    assert_resolves(&hierarchy, "/docker/a/b", "/docker/a/b", "b");
    assert_resolves(&hierarchy, "/docker/ab", NULL, NULL);
    assert_resolves(&hierarchy, "/", NULL, NULL);
    assert_resolves(&(Hierarchy){ 0 }, "/../a", NULL, NULL);
}

TEST(paths_from_inside_a_namespace_are_made_whole)
{
    Hierarchy hierarchy = { .namespace_depth = 2, .namespace_root = "/system.slice/us.scope" };

    assert_resolves(&hierarchy, "/", "/system.slice/us.scope", "system.slice/us.scope");
    assert_resolves(&hierarchy, "/../..a", "/system.slice/..a", "system.slice/..a");
    assert_resolves(&hierarchy, "/../../init.scope", "/init.scope", "init.scope");
    assert_resolves(&hierarchy, "/../..", "/", ".");

    hierarchy.namespace_root[0] = '\0';
    assert_resolves(&hierarchy, "/../a", NULL, NULL);
    assert_resolves(&hierarchy, "/../../a", "/a", "a");
}
