#include "http/tls.h"

#include <arpa/inet.h>
#include <errno.h>
#include <gnutls/x509.h>

struct Tls {
    unsigned references;
    gnutls_certificate_credentials_t credentials;
    gnutls_priority_t priority;
    ClientAuth client_auth;
    StringList allowed_names;
};

/* The longest alternative name that can match: that of a setting. */
enum {
    MAX_NAME_BYTES = MAX_PATTERN_BYTES
};

static gnutls_datum_t datum_of(const Pem *pem)
{
    return (gnutls_datum_t){ (unsigned char *)buffer_text(&pem->text), (unsigned)pem->text.length };
}

static int load_certificates(Tls *tls, const TlsSettings *settings, Error *error)
{
    gnutls_datum_t certificate = datum_of(&settings->certificate), key = datum_of(&settings->key),
                   authorities = datum_of(&settings->client_ca);
    int r = gnutls_certificate_allocate_credentials(&tls->credentials);

    if (r < 0)
        return error_set(error, -ENOMEM, "out of memory");
    if (!strstr((char *)certificate.data, "-----BEGIN CERTIFICATE-----"))
        return error_set(error, -EINVAL, "cert_file or cert holds no certificate in PEM form");
    if (!strstr((char *)key.data, "PRIVATE KEY-----") || strstr((char *)key.data, "ENCRYPTED"))
        return error_set(error, -EINVAL, "key_file or key holds no unencrypted private key in PEM form");
    if ((r = gnutls_certificate_set_x509_key_mem(tls->credentials, &certificate, &key, GNUTLS_X509_FMT_PEM)) <
        0)
        return error_set(error, -EINVAL, "the certificate and key cannot be used: %s", gnutls_strerror(r));
    if (pem_is_given(&settings->client_ca) &&
        gnutls_certificate_set_x509_trust_mem(tls->credentials, &authorities, GNUTLS_X509_FMT_PEM) <= 0)
        return error_set(error, -EINVAL, "client_ca_file or client_ca holds no certificate in PEM form");
    return 0;
}

static int choose_protocols(Tls *tls, const TlsSettings *settings, Error *error)
{
    CLEANUP(buffer_done) Buffer text = { 0 };

    /* Only key exchanges on elliptic curves: they keep past traffic secret, and are cheap. */
    buffer_append_text(&text, "NORMAL:-RSA:-DHE-RSA:-GROUP-ALL:-VERS-ALL");
    for (int version = (int)settings->max_version; version >= (int)settings->min_version; version--)
        buffer_printf(&text, ":+VERS-TLS1.%d", version);
    for (const char *const *curve = settings->curves[0] ? settings->curves : tls_curves; *curve; curve++)
        buffer_printf(&text, ":+GROUP-%s", *curve);
    if (settings->prefer_server_ciphers)
        buffer_append_text(&text, ":%SERVER_PRECEDENCE");

    int r = text.failed ? GNUTLS_E_MEMORY_ERROR : gnutls_priority_init(&tls->priority, text.data, NULL);
    return r < 0
               ? error_set(error, -EINVAL, "these versions and curves cannot be used: %s", gnutls_strerror(r))
               : 0;
}

int tls_new(const TlsSettings *settings, Tls **ret, Error *error)
{
    CLEANUP(tls_unrefp) Tls *tls = malloc(sizeof *tls);
    int r;

    if (!tls)
        return error_set(error, -ENOMEM, "out of memory");
    *tls = (Tls){ .references = 1, .client_auth = settings->client_auth };
    if (string_list_copy(&settings->allowed_names, &tls->allowed_names) < 0)
        return error_set(error, -ENOMEM, "out of memory");
    if ((r = load_certificates(tls, settings, error)) < 0 || (r = choose_protocols(tls, settings, error)) < 0)
        return r;
    *ret = TAKE_POINTER(tls);
    return 0;
}

Tls *tls_ref(Tls *tls)
{
    tls->references++;
    return tls;
}

void tls_unref(Tls *tls)
{
    if (!tls || --tls->references > 0)
        return;
    if (tls->credentials)
        gnutls_certificate_free_credentials(tls->credentials);
    if (tls->priority)
        gnutls_priority_deinit(tls->priority);
    string_list_done(&tls->allowed_names);
    free(tls);
}

static bool name_is_allowed(const Tls *tls, int type, char name[static MAX_NAME_BYTES + 1], size_t length)
{
    char address[INET6_ADDRSTRLEN];

    if (type == GNUTLS_SAN_IPADDRESS)
        return (length == 4 || length == 16) &&
               inet_ntop(length == 4 ? AF_INET : AF_INET6, name, address, sizeof address) &&
               string_list_contains(&tls->allowed_names, address);
    if (type != GNUTLS_SAN_DNSNAME && type != GNUTLS_SAN_RFC822NAME && type != GNUTLS_SAN_URI)
        return false;
    name[length] = '\0';
    return strlen(name) == length && string_list_contains(&tls->allowed_names, name);
}

static bool has_allowed_name(const Tls *tls, const gnutls_datum_t *encoded)
{
    gnutls_x509_crt_t certificate;
    bool allowed = false;

    if (gnutls_x509_crt_init(&certificate) < 0)
        return false;
    int type = gnutls_x509_crt_import(certificate, encoded, GNUTLS_X509_FMT_DER);
    for (unsigned i = 0; !allowed && type >= 0; i++) {
        char name[MAX_NAME_BYTES + 1];
        size_t length = MAX_NAME_BYTES;

        type = gnutls_x509_crt_get_subject_alt_name(certificate, i, name, &length, NULL);
        allowed = name_is_allowed(tls, type, name, length);
    }
    gnutls_x509_crt_deinit(certificate);
    return allowed;
}

/* Anything but 0 ends the handshake. */
static int verify_client(gnutls_session_t session)
{
    gnutls_typed_vdata_st purpose = { GNUTLS_DT_KEY_PURPOSE_OID, (unsigned char *)GNUTLS_KP_TLS_WWW_CLIENT,
                                      0 };
    const Tls *tls = gnutls_session_get_ptr(session);
    unsigned count = 0, faults = 0;
    const gnutls_datum_t *chain = gnutls_certificate_get_peers(session, &count);
    bool good;

    if (!chain || count == 0)
        good = tls->client_auth == CLIENT_AUTH_VERIFY_IF_GIVEN;
    else
        good = gnutls_certificate_verify_peers(session, &purpose, 1, &faults) == 0 && faults == 0 &&
               (!tls->allowed_names.given || has_allowed_name(tls, chain));
    if (!good)
        gnutls_alert_send(session, GNUTLS_AL_FATAL, GNUTLS_A_BAD_CERTIFICATE);
    return good ? 0 : GNUTLS_E_CERTIFICATE_ERROR;
}

int tls_open_session(const Tls *tls, int fd, gnutls_session_t *ret)
{
    static const gnutls_certificate_request_t requests[] = {
        [CLIENT_AUTH_NONE] = GNUTLS_CERT_IGNORE,
        [CLIENT_AUTH_REQUEST] = GNUTLS_CERT_REQUEST,
        [CLIENT_AUTH_REQUIRE_ANY] = GNUTLS_CERT_REQUIRE,
        [CLIENT_AUTH_VERIFY_IF_GIVEN] = GNUTLS_CERT_REQUEST,
        [CLIENT_AUTH_REQUIRE_AND_VERIFY] = GNUTLS_CERT_REQUIRE,
    };
    gnutls_session_t session;

    if (gnutls_init(&session, GNUTLS_SERVER | GNUTLS_NONBLOCK | GNUTLS_NO_SIGNAL) < 0)
        return -ENOMEM;
    if (gnutls_priority_set(session, tls->priority) < 0 ||
        gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, tls->credentials) < 0) {
        gnutls_deinit(session);
        return -ENOMEM;
    }
    gnutls_transport_set_int(session, fd);
    gnutls_session_set_ptr(session, (void *)tls);
    gnutls_certificate_server_set_request(session, requests[tls->client_auth]);
    if (tls->client_auth >= CLIENT_AUTH_VERIFY_IF_GIVEN)
        gnutls_session_set_verify_function(session, verify_client);
    *ret = session;
    return 0;
}
