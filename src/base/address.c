#include "base/address.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <stdio.h>

#include "base/units.h"

static bool parse_host(char *host, uint16_t port, Address *ret)
{
    size_t length = strlen(host);

    if (length == 0 || (host[0] == '[' && host[length - 1] == ']')) {
        ret->v6 = (struct sockaddr_in6){ .sin6_family = AF_INET6, .sin6_port = htons(port) };
        if (length == 0)
            return true;
        host[length - 1] = '\0';
        return inet_pton(AF_INET6, host + 1, &ret->v6.sin6_addr) == 1;
    }
    ret->v4 = (struct sockaddr_in){ .sin_family = AF_INET, .sin_port = htons(port) };
    return inet_pton(AF_INET, streq(host, "localhost") ? "127.0.0.1" : host, &ret->v4.sin_addr) == 1;
}

int address_parse(const char *text, Address *ret, Error *error)
{
    const char *colon = strrchr(text, ':');
    Address address = { 0 };
    AddressText host;
    uint64_t port;

    if (!colon || parse_unsigned(colon + 1, UINT16_MAX, &port) < 0)
        return error_set(error, -EINVAL, "\"%.80s\" is not HOST:PORT with a port from 0 to 65535", text);
    int length = snprintf(host.text, sizeof host.text, "%.*s", (int)(colon - text), text);
    if ((size_t)length >= sizeof host.text || !parse_host(host.text, (uint16_t)port, &address))
        return error_set(error, -EINVAL,
                         "the host in \"%.80s\" is not an IPv4 address, an [IPv6] address or localhost",
                         text);
    *ret = address;
    return 0;
}

AddressText address_format(const Address *address)
{
    char host[INET6_ADDRSTRLEN];
    AddressText result;

    if (address->any.sa_family == AF_INET6) {
        inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof host);
        snprintf(result.text, sizeof result.text, "[%s]:%u", host, ntohs(address->v6.sin6_port));
    } else {
        inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof host);
        snprintf(result.text, sizeof result.text, "%s:%u", host, ntohs(address->v4.sin_port));
    }
    return result;
}

socklen_t address_length(const Address *address)
{
    return address->any.sa_family == AF_INET6 ? sizeof address->v6 : sizeof address->v4;
}

bool address_equal(const Address *a, const Address *b)
{
    return streq(address_format(a).text, address_format(b).text);
}

bool address_is_loopback(const Address *address)
{
    const struct in6_addr *v6 = &address->v6.sin6_addr;

    if (address->any.sa_family == AF_INET)
        return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return address->any.sa_family == AF_INET6 &&
           (IN6_IS_ADDR_LOOPBACK(v6) || (IN6_IS_ADDR_V4MAPPED(v6) && v6->s6_addr[12] == IN_LOOPBACKNET));
}

bool host_name_parse(const char *text, char ret[static HOST_NAME_SIZE])
{
    bool bracketed = text[0] == '[';
    const char *name = text + bracketed;
    size_t length = strcspn(name, bracketed ? "]" : ":");
    const char *rest = bracketed ? skip_prefix(name + length, "]") : name + length;

    if (!rest || (*rest && (*rest != ':' || rest[1 + strspn(rest + 1, "0123456789")])))
        return false;
    length -= length > 0 && name[length - 1] == '.';
    if (length == 0 || length >= HOST_NAME_SIZE)
        return false;
    for (size_t i = 0; i < length; i++)
        ret[i] = (char)tolower((unsigned char)name[i]);
    ret[length] = '\0';
    return true;
}
