/* One certificate and the demands on clients. Each connection is given these as it starts, and holds a
 * reference, so that they can be replaced while others are still in use. */
#pragma once

#include <gnutls/gnutls.h>

#include "config/access.h"

typedef struct Tls Tls;

int tls_new(const TlsSettings *settings, Tls **ret, Error *error);
Tls *tls_ref(Tls *tls);
void tls_unref(Tls *tls);
DEFINE_CLEANUP(Tls *, tls_unref)

/* Makes a server's session on a socket that does not block. It must not outlive the reference. Returns 0 or
 * -ENOMEM. */
int tls_open_session(const Tls *tls, int fd, gnutls_session_t *ret);
