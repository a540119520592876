/* One certificate and the demands on clients. Each connection is given these as it starts, and holds a
 * reference, so that they can be replaced while others are still in use. */
#pragma once

#include <gnutls/gnutls.h>

#include "config/access.h"

typedef struct Tls Tls;

int tls_new(const TlsSettings *settings, Tls **ret, Error *error);
void tls_unref(Tls *tls);
DEFINE_CLEANUP(Tls *, tls_unref)

/* Call before the handshake, which cannot succeed unless this has. Returns a reference, for the session's
 * life. */
Tls *tls_attach(Tls *tls, gnutls_session_t session);
