/* Who may use the TCP listeners: the file of --web.config.file, in the format of Prometheus's exporter
 * toolkit. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"
#include "config/pattern.h"

enum {
    MAX_ACCOUNTS = 1000,
    MAX_USER_BYTES = 255,
    BCRYPT_HASH_BYTES = 60,
    TLS_CURVES = 4,
};

typedef enum TlsVersion {
    TLS_1_0,
    TLS_1_1,
    TLS_1_2,
    TLS_1_3,
    TLS_VERSIONS
} TlsVersion;

typedef enum ClientAuth {
    CLIENT_AUTH_NONE,
    CLIENT_AUTH_REQUEST,
    CLIENT_AUTH_REQUIRE_ANY,
    CLIENT_AUTH_VERIFY_IF_GIVEN,
    CLIENT_AUTH_REQUIRE_AND_VERIFY,
} ClientAuth;

/* Given in the file itself, or by a path. */
typedef struct Pem {
    Buffer path;
    Buffer text;
} Pem;

/* By GnuTLS's names, ending in NULL. */
extern const char *const tls_curves[TLS_CURVES + 1];

typedef struct TlsSettings {
    Pem certificate;
    Pem key;
    Pem client_ca;
    ClientAuth client_auth;
    StringList allowed_names;
    TlsVersion min_version;
    TlsVersion max_version;
    const char *curves[TLS_CURVES + 1]; /* some of tls_curves; none means all */
    bool prefer_server_ciphers;
} TlsSettings;

typedef struct Account {
    char user[MAX_USER_BYTES + 1];
    char hash[BCRYPT_HASH_BYTES + 1];
} Account;

typedef struct Accounts {
    Account *items;
    size_t count;
    size_t capacity;
} Accounts;

typedef struct AccessSettings {
    TlsSettings tls;
    Accounts accounts;
    bool http2;
    uint64_t digest; /* of all that was read, to tell when something has changed */
} AccessSettings;

/* Reads no other file. `name` is the file's, for messages, which never quote a key or a password. */
int access_settings_parse(const char *name, const char *text, size_t length, AccessSettings **ret,
                          Error *error);

/* Also reads the PEM files, whose paths are relative to this one's folder. */
int access_settings_load(const char *path, AccessSettings **ret, Error *error);

void access_settings_free(AccessSettings *settings);
DEFINE_CLEANUP(AccessSettings *, access_settings_free)

const Account *accounts_find(const Accounts *accounts, const char *user);

static inline bool pem_is_given(const Pem *pem)
{
    return pem->path.length > 0 || pem->text.length > 0;
}

/* Whether these settings, read from the path `beside`, have a certificate or key at the path `wanted`. */
bool access_settings_name_file(const AccessSettings *settings, const char *beside, const char *wanted);
