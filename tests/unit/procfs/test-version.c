#include <stdio.h>

#include "harness.h"
#include "procfs/version.h"

typedef struct Version {
    char text[VERSION_SIZE];
} Version;

static Version version_with(const char *type, const char *layers, const char *own)
{
    char text[512];
    Version version;

    snprintf(text, sizeof text,
             "5 1 0:9 / / rw - %s none rw,lowerdir=%s,upperdir=/%s\n6 5 0:4 / /proc rw - proc proc rw\n",
             type, layers, own);
    version_from_mounts(text, version.text);
    return version;
}

TEST(containers_of_one_image_have_one_version)
{
    ck_assert(streq(version_with("overlay", "/s/2:/s/1", "a").text,
                    version_with("overlay", "/s/2:/s/1", "b").text));
    ck_assert(!streq(version_with("overlay", "/s/2:/s/1", "a").text,
                     version_with("overlay", "/s/3:/s/1", "a").text));
    ck_assert(streq(version_with("overlay", "/d/overlay2/l/A:/d/overlay2/l/C", "a").text,
                    version_with("overlay", "/d/overlay2/l/B:/d/overlay2/l/C", "b").text));
    ck_assert(streq(version_with("ext4", "/s/1", "a").text, ""));
}
