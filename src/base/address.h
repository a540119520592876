/* TCP addresses written as HOST:PORT. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

#include "base/error.h"

typedef union Address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} Address;

typedef struct AddressText {
    char text[INET6_ADDRSTRLEN + sizeof "[]:65535"];
} AddressText;

/* HOST is an IPv4 address, an IPv6 address in brackets, "localhost", or empty for every address. Other
 * names are refused: a monitor must start while DNS is down. */
int address_parse(const char *text, Address *ret, Error *error);

AddressText address_format(const Address *address);
socklen_t address_length(const Address *address);
bool address_equal(const Address *a, const Address *b);
bool address_is_loopback(const Address *address);

enum {
    HOST_NAME_SIZE = 254
};

/* Takes the name out of HOST[:PORT], as in a Host header: in lower case, and without brackets or a final dot.
 * Returns false if it is empty or too long, or if what follows it is no port. */
bool host_name_parse(const char *text, char ret[static HOST_NAME_SIZE]);
