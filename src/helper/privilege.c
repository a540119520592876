#include "helper/privilege.h"

#include <pwd.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

typedef struct Capabilities {
    struct __user_cap_header_struct header;
    struct __user_cap_data_struct words[_LINUX_CAPABILITY_U32S_3];
} Capabilities;

int user_parse(const char *text, Login *ret, Error *error)
{
    bool is_number = text[0] && !text[strspn(text, "0123456789")];
    unsigned long long id = is_number ? strtoull(text, NULL, 10) : 0;

    if (id >= UINT32_MAX)
        return error_set(error, -ERANGE, "%.80s is too large for a user ID", text);

    const struct passwd *account = is_number ? getpwuid((uid_t)id) : getpwnam(text);
    if (!account && !is_number)
        return error_set(error, -ENOENT, "there is no user \"%.80s\"", text);
    *ret = account ? (Login){ account->pw_uid, account->pw_gid, "" } : (Login){ (uid_t)id, (gid_t)id, "" };
    if (account)
        snprintf(ret->name, sizeof ret->name, "%s", account->pw_name);
    return 0;
}

static int capabilities_read(Capabilities *ret)
{
    *ret = (Capabilities){ .header.version = _LINUX_CAPABILITY_VERSION_3 };
    return syscall(SYS_capget, &ret->header, ret->words) < 0 ? -errno : 0;
}

uint64_t capabilities_held(void)
{
    Capabilities held;

    return capabilities_read(&held) < 0 ? 0
                                        : held.words[0].permitted | (uint64_t)held.words[1].permitted << 32;
}

int capabilities_bound(uint64_t kept)
{
    /* Shrinking the bounding set takes a capability itself. The flag below is enough without that. */
    if (capabilities_held() & CAPABILITY(CAP_SETPCAP))
        for (unsigned long number = 0; number < 64; number++)
            if (!(kept & CAPABILITY(number)))
                (void)prctl(PR_CAPBSET_DROP, number, 0UL, 0UL, 0UL);
    return prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) < 0 ? -errno : 0;
}

int capabilities_keep(uint64_t kept)
{
    Capabilities held;
    uint32_t excess = 0;
    int r = capabilities_read(&held);

    for (size_t i = 0; i < ARRAY_SIZE(held.words); i++, kept >>= 32) {
        excess |= (held.words[i].permitted | held.words[i].inheritable) & ~(uint32_t)kept;
        held.words[i].effective = held.words[i].permitted &= (uint32_t)kept;
        held.words[i].inheritable = 0;
    }
    /* The units grant nothing in excess, and refuse the call. */
    return r < 0 || excess == 0 ? r : syscall(SYS_capset, &held.header, held.words) < 0 ? -errno : 0;
}
