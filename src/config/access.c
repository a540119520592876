#include "config/access.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/hashmap.h"
#include "base/text.h"
#include "base/units.h"
#include "config/document.h"

/* Each step doubles the time of a check, which is about four seconds at this one. */
enum {
    MIN_BCRYPT_COST = 4,
    MAX_BCRYPT_COST = 16,
};

/* Clients guess the first, and a wrong guess costs a round trip. */
const char *const tls_curves[TLS_CURVES + 1] = { "X25519", "SECP256R1", "SECP384R1", "SECP521R1" };

static int parse_text(UNUSED const Key *key, const char *text, void *target, Error *error)
{
    buffer_append_text(target, text);
    return ((Buffer *)target)->failed ? error_set(error, -ENOMEM, "out of memory") : 0;
}

/* Errors quote a path, so a key must not be taken for one. */
static int parse_path(const Key *key, const char *text, void *target, Error *error)
{
    if (strstr(text, "-----") || strchr(text, '\n'))
        return error_set(error, -EINVAL, "expected a path; PEM text goes under the key without \"_file\"");
    return parse_text(key, text, target, error);
}

static int parse_client_auth(UNUSED const Key *key, const char *text, void *target, Error *error)
{
    static const char *const names[] = { "NoClientCert", "RequestClientCert", "RequireAnyClientCert",
                                         "VerifyClientCertIfGiven", "RequireAndVerifyClientCert" };
    int found = streq(text, "RequireClientCert") ? CLIENT_AUTH_REQUIRE_ANY
                : !text[0]                       ? CLIENT_AUTH_NONE
                                                 : text_find(text, names, ARRAY_SIZE(names));

    if (found < 0)
        return error_set(error, -EINVAL, "\"%.80s\" is not %s, %s, %s, %s or %s", text, names[0], names[1],
                         names[2], names[3], names[4]);
    *(ClientAuth *)target = (ClientAuth)found;
    return 0;
}

static int parse_version(UNUSED const Key *key, const char *text, void *target, Error *error)
{
    static const char *const names[TLS_VERSIONS] = { "TLS10", "TLS11", "TLS12", "TLS13" };
    int found = text_find(text, names, TLS_VERSIONS);

    if (found < 0)
        return error_set(error, -EINVAL, "\"%.80s\" is not TLS10, TLS11, TLS12 or TLS13", text);
    *(TlsVersion *)target = (TlsVersion)found;
    return 0;
}

static int parse_curve(UNUSED const Key *key, const char *text, void *target, Error *error)
{
    static const char *const names[TLS_CURVES] = { "X25519", "CurveP256", "CurveP384", "CurveP521" };
    int found = text_find(text, names, TLS_CURVES);
    const char **slot = target;

    if (found < 0)
        return error_set(error, -ENOTSUP, "\"%.80s\" is not X25519, CurveP256, CurveP384 or CurveP521", text);
    while (*slot && *slot != tls_curves[found])
        slot++;
    *slot = tls_curves[found];
    return 0;
}

/* "$2y$10$" and then 53 characters. Returns -1 for anything else. */
static int bcrypt_cost(const char *hash)
{
    static const char alphabet[] = "./ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

    if (strlen(hash) != BCRYPT_HASH_BYTES || !skip_prefix(hash, "$2") || !strchr("aby", hash[2]) ||
        hash[3] != '$' || strspn(hash + 4, "0123456789") != 2 || hash[6] != '$' ||
        hash[7 + strspn(hash + 7, alphabet)])
        return -1;
    return (hash[4] - '0') * 10 + (hash[5] - '0');
}

static int add_account(void *target, const char *user, const char *hash, Error *error)
{
    Accounts *accounts = target;
    int cost = bcrypt_cost(hash);

    if (!user[0] || strlen(user) > MAX_USER_BYTES || strchr(user, ':'))
        return error_set(error, -EINVAL, "a user's name has 1 to %d bytes, and no colon", MAX_USER_BYTES);
    if (accounts_find(accounts, user))
        return error_set(error, -EINVAL, "duplicate user \"%.80s\"", user);
    if (cost < 0)
        return error_set(error, -EINVAL,
                         "what follows \"%.80s\" is not a bcrypt hash; htpasswd -nBC 10 makes one", user);
    if (cost < MIN_BCRYPT_COST || cost > MAX_BCRYPT_COST)
        return error_set(error, -ERANGE, "the hash of \"%.80s\" has the cost %d, which is not from %d to %d",
                         user, cost, MIN_BCRYPT_COST, MAX_BCRYPT_COST);
    if (accounts->count == MAX_ACCOUNTS)
        return error_set(error, -E2BIG, "more than %d users", MAX_ACCOUNTS);
    if (array_reserve(&accounts->items, &accounts->capacity, accounts->count + 1, sizeof(Account)) < 0)
        return error_set(error, -ENOMEM, "out of memory");

    Account *account = &accounts->items[accounts->count++];
    memcpy(account->user, user, strlen(user) + 1);
    memcpy(account->hash, hash, sizeof account->hash);
    return 0;
}

/* Refuses whatever would look like protection and give none. */
static int check_tls(void *target, Error *error)
{
    const TlsSettings *tls = target;
    bool verifies = tls->client_auth >= CLIENT_AUTH_VERIFY_IF_GIVEN;

    if (!pem_is_given(&tls->certificate) || !pem_is_given(&tls->key))
        return error_set(error, -EINVAL, "tls_server_config needs cert_file and key_file, or cert and key");
    if (tls->min_version > tls->max_version)
        return error_set(error, -EINVAL, "max_version is below min_version, which is TLS12 by default");
    if (pem_is_given(&tls->client_ca) && !verifies)
        return error_set(error, -EINVAL,
                         "client_ca%s would not be used: set client_auth_type to RequireAndVerifyClientCert",
                         tls->client_ca.path.length > 0 ? "_file" : "");
    if (verifies && !pem_is_given(&tls->client_ca))
        return error_set(error, -ENOTSUP,
                         "client_auth_type needs client_ca_file: the system's CAs are not used");
    if (tls->allowed_names.given && tls->client_auth != CLIENT_AUTH_REQUIRE_AND_VERIFY)
        return error_set(error, -EINVAL,
                         "client_allowed_sans needs client_auth_type RequireAndVerifyClientCert");
    return 0;
}

#define TLS_KEY(name, member, parse) \
    { \
        name, offsetof(TlsSettings, member), parse, .optional = true \
    }

static const Key tls_keys[] = {
    TLS_KEY("cert_file", certificate.path, parse_path),
    TLS_KEY("key_file", key.path, parse_path),
    TLS_KEY("client_ca_file", client_ca.path, parse_path),
    TLS_KEY("cert", certificate.text, parse_text),
    TLS_KEY("key", key.text, parse_text),
    TLS_KEY("client_ca", client_ca.text, parse_text),
    TLS_KEY("client_auth_type", client_auth, parse_client_auth),
    STRING_LIST_KEY("client_allowed_sans", TlsSettings, allowed_names, key_parse_string),
    TLS_KEY("min_version", min_version, parse_version),
    TLS_KEY("max_version", max_version, parse_version),
    { "curve_preferences", offsetof(TlsSettings, curves), parse_curve, .max_items = 16 },
    { "prefer_server_cipher_suites", offsetof(TlsSettings, prefer_server_ciphers), .parse = key_parse_bool },
    { "cipher_suites", .refusal = "remove it, or set min_version to TLS13" },
    { 0 },
};

static const Key http_keys[] = {
    { "http2", offsetof(AccessSettings, http2), .parse = key_parse_bool },
    { "headers", .refusal = "remove it, or have a proxy add them" },
    { 0 },
};

static const Key top_keys[] = {
    { "tls_server_config", offsetof(AccessSettings, tls), .keys = tls_keys, .check = check_tls },
    { "http_server_config", 0, .keys = http_keys },
    { "basic_auth_users", offsetof(AccessSettings, accounts), .pair = add_account },
    { "rate_limit", .refusal = "remove it, or have a proxy apply it" },
    { 0 },
};

int access_settings_parse(const char *name, const char *text, size_t length, AccessSettings **ret,
                          Error *error)
{
    static const Key root = { "web settings", .keys = top_keys };
    CLEANUP(access_settings_freep) AccessSettings *settings = malloc(sizeof *settings);

    if (!settings)
        return error_set(error, -ENOMEM, "%s: out of memory", name);
    *settings = (AccessSettings){
        .tls = { .min_version = TLS_1_2, .max_version = TLS_1_3, .prefer_server_ciphers = true },
        .digest = hash_bytes(text, length),
    };
    int r = schema_read(&root, name, text, length, settings, error);
    if (r >= 0)
        *ret = TAKE_POINTER(settings);
    return r;
}

/* These are read again while the daemon runs, so a pipe would be empty by then, or hang the loop. */
static int read_regular_file(const char *path, Buffer *text, Error *error)
{
    CLEANUP(closep) int fd = file_open_named(path);
    struct stat status;

    if (fd < 0)
        return error_set(error, fd, "%s: %s", path, strerror(-fd));
    if (fstat(fd, &status) < 0)
        return error_set(error, -errno, "%s: %m", path);
    if (!S_ISREG(status.st_mode))
        return error_set(error, -EINVAL, "%s: not a regular file", path);
    int r = file_read_all(fd, DOCUMENT_MAX_BYTES, text);
    if (r == -EFBIG)
        return error_set(error, r, "%s: larger than %s", path, format_size(DOCUMENT_MAX_BYTES).text);
    return r < 0 ? error_set(error, r, "%s: %s", path, strerror(-r)) : 0;
}

static void locate_pem(const Pem *pem, const char *beside, Buffer *path)
{
    if (pem->path.data[0] != '/')
        buffer_append(path, beside, (size_t)(path_last_component(beside) - beside));
    buffer_append_text(path, pem->path.data);
}

bool access_settings_name_file(const AccessSettings *settings, const char *beside, const char *wanted)
{
    const Pem *pems[] = { &settings->tls.certificate, &settings->tls.key, &settings->tls.client_ca };

    for (size_t i = 0; i < ARRAY_SIZE(pems); i++) {
        CLEANUP(buffer_done) Buffer path = { 0 };

        if (pems[i]->path.length == 0)
            continue;
        locate_pem(pems[i], beside, &path);
        if (!path.failed && streq(path.data, wanted))
            return true;
    }
    return false;
}

static int read_pem(AccessSettings *settings, const char *beside, const char *key, Pem *pem, Error *error)
{
    CLEANUP(buffer_done) Buffer path = { 0 };

    if (pem->path.length == 0)
        return 0;
    locate_pem(pem, beside, &path);
    buffer_clear(&pem->text);

    int r = path.failed ? error_set(error, -ENOMEM, "out of memory")
                        : read_regular_file(path.data, &pem->text, error);
    settings->digest = settings->digest * 31 + hash_bytes(buffer_text(&pem->text), pem->text.length);
    return r < 0 ? error_prefix(error, r, "%s: %s: ", beside, key) : 0;
}

int access_settings_load(const char *path, AccessSettings **ret, Error *error)
{
    CLEANUP(access_settings_freep) AccessSettings *settings = NULL;
    CLEANUP(buffer_done) Buffer text = { 0 };
    int r;

    if ((r = read_regular_file(path, &text, error)) < 0 ||
        (r = access_settings_parse(path, buffer_text(&text), text.length, &settings, error)) < 0)
        return r;
    assert(settings);
    if ((r = read_pem(settings, path, "cert_file", &settings->tls.certificate, error)) < 0 ||
        (r = read_pem(settings, path, "key_file", &settings->tls.key, error)) < 0 ||
        (r = read_pem(settings, path, "client_ca_file", &settings->tls.client_ca, error)) < 0)
        return r;
    *ret = TAKE_POINTER(settings);
    return 0;
}

static void pem_done(Pem *pem)
{
    buffer_done(&pem->path);
    buffer_done(&pem->text);
}

void access_settings_free(AccessSettings *settings)
{
    if (!settings)
        return;
    pem_done(&settings->tls.certificate);
    pem_done(&settings->tls.key);
    pem_done(&settings->tls.client_ca);
    string_list_done(&settings->tls.allowed_names);
    free(settings->accounts.items);
    free(settings);
}

const Account *accounts_find(const Accounts *accounts, const char *user)
{
    for (size_t i = 0; i < accounts->count; i++)
        if (streq(accounts->items[i].user, user))
            return &accounts->items[i];
    return NULL;
}
