#include "runtime/jvm/table.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/file.h"

/* The agent writes its figures in well under a microsecond, unless it died meanwhile. */
enum {
    MAX_TRIES = 3
};

static int read_header_once(int fd, JvmHeader *ret)
{
    return file_read_exactly(fd, ret, sizeof *ret, offsetof(JvmTable, header));
}

static int read_direct(int fd, const JvmFigures *figures, JvmDirect *ret)
{
    if (ret && figures->flags & JVM_FLAG_HAS_DIRECT)
        return file_read_exactly(fd, ret, sizeof *ret, JVM_DIRECT_OFFSET);
    if (ret)
        *ret = (JvmDirect){ JVM_UNKNOWN, JVM_UNKNOWN, JVM_UNKNOWN, 0, 0 };
    return 0;
}

int jvm_table_read_figures(int fd, JvmHeader *ret, JvmDirect *ret_direct)
{
    int r = read_header_once(fd, ret);

    for (int tries = 0; r == 0 && tries < MAX_TRIES; tries++) {
        JvmFigures first = ret->figures;

        r = read_direct(fd, &first, ret_direct);
        if (r == 0)
            r = read_header_once(fd, ret);
        if (r == 0 && first.sequence != 0 && first.sequence % 2 == 0 &&
            memcmp(&first, &ret->figures, sizeof first) == 0)
            return 0;
    }
    return r < 0 ? r : -EAGAIN;
}

int jvm_table_read_header(int fd, JvmHeader *ret)
{
    return jvm_table_read_figures(fd, ret, NULL);
}

int jvm_table_request_collection(int fd, uint64_t *ret_request)
{
    JvmHeader header;
    int r = read_header_once(fd, &header);

    if (r < 0)
        return r;
    *ret_request = header.collect_requests + 1;
    return pwrite(fd, ret_request, sizeof *ret_request, offsetof(JvmTable, header.collect_requests)) < 0
               ? -errno
               : 0;
}

double jvm_figure(uint64_t value)
{
    return value == JVM_UNKNOWN ? NAN : (double)value;
}
