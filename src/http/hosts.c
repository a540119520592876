#include "http/hosts.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <strings.h>
#include <sys/utsname.h>

#include "base/address.h"
#include "base/file.h"

/* A host's own names come first, also in a file that goes on with a list of sites to block. */
enum {
    HOSTS_FILE_BYTES = 16 << 10
};

static bool parse_ip(const char *text, Address *ret)
{
    *ret = (Address){ .v6.sin6_family = strchr(text, ':') ? AF_INET6 : AF_INET };
    return inet_pton(ret->any.sa_family, text,
                     ret->any.sa_family == AF_INET ? (void *)&ret->v4.sin_addr : &ret->v6.sin6_addr) == 1;
}

/* "127.0.1.1  web1.example.org web1  # set by the installer" */
static bool hosts_file_has_name(char *text, const char *name, const char *own)
{
    static const char blanks[] = " \t\r";

    for (char *line, *rest; (line = strsep(&text, "\n"));) {
        const char *word = strtok_r(strsep(&line, "#"), blanks, &rest);
        Address address;

        if (!word || !parse_ip(word, &address))
            continue;
        bool is_ours = address_is_loopback(&address), has_name = false;
        while ((word = strtok_r(NULL, blanks, &rest))) {
            is_ours |= strcasecmp(word, own) == 0;
            has_name |= strcasecmp(word, name) == 0;
        }
        if (is_ours && has_name)
            return true;
    }
    return false;
}

/* Without asking a resolver, which could hang, and would believe the web site's own server. */
static bool is_own_name(const char *name)
{
    char text[HOSTS_FILE_BYTES];
    struct utsname system = { 0 };

    if (streq(name, "localhost") || fnmatch("*.localhost", name, 0) == 0)
        return true;
    uname(&system);
    size_t first_label = strcspn(system.nodename, ".");
    if (strcasecmp(name, system.nodename) == 0 ||
        (strlen(name) == first_label && strncasecmp(name, system.nodename, first_label) == 0))
        return true;

    ssize_t length = file_read_once_at(AT_FDCWD, "/etc/hosts", text, sizeof text);
    char *last_line = length == sizeof text - 1 ? strrchr(text, '\n') : NULL;
    if (last_line)
        *last_line = '\0';
    return length > 0 && hosts_file_has_name(text, name, system.nodename);
}

bool host_is_allowed(const char *header, const StringList *allowed)
{
    char name[HOST_NAME_SIZE];
    Address address;

    return host_name_parse(header, name) &&
           (parse_ip(name, &address) || string_list_matches(allowed, name) || is_own_name(name));
}
