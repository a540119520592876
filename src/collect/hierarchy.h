/* Finds the cgroup hierarchy that has the memory controller, and maps the paths in /proc onto it. */
#pragma once

#include "base/error.h"
#include "model/placement.h"
#include "procfs/cgroup.h"

typedef struct Hierarchy {
    CgroupVersion version;
    int root_fd;
    char top[CGROUP_PATH_MAX]; /* the path of the cgroup that is mounted; empty for "/" */

    /* In a cgroup namespace, /proc gives paths from the namespace's root, such as "/../../a.slice". */
    unsigned namespace_depth;             /* of that root below the mount */
    char namespace_root[CGROUP_PATH_MAX]; /* its path; empty if that was not found */
} Hierarchy;

/* A NULL path looks in mountinfo, and finding nothing there is no error: the version is CGROUP_NONE. */
int hierarchy_open(Hierarchy *hierarchy, int procfs_fd, const char *path, Error *error);
void hierarchy_close(Hierarchy *hierarchy);

/* Turns a path from /proc/PID/cgroup into a full one. Returns false if that is outside the mount or too long.
 */
bool hierarchy_resolve(const Hierarchy *hierarchy, const char *reported, char ret[static CGROUP_PATH_MAX]);

/* The folder of a full path, relative to `root_fd`. */
const char *hierarchy_folder(const Hierarchy *hierarchy, const char *path);

/* Visits the full path of each cgroup below the mount, parents first, until `visit` returns false. */
typedef bool CgroupVisitor(const char *path, void *context);
void hierarchy_walk(const Hierarchy *hierarchy, CgroupVisitor *visit, void *context);
