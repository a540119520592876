/* memmond.yml with its rules and templates, and the file of --web.config.file. */

#include "config/settings.h"

#include <math.h>

#include "config/access.h"
#include "fuzz.h"
#include "scene.h"

#define NAME "fuzz.yml"

static void apply_rules(const Rules *rules)
{
    static const ProcessFacts processes[] = {
        { 7, 1000, 1769868300.5, "java", "shop.jar", "app", "shop.service", "/system.slice/shop.service",
          "/usr/bin/java", "/usr/bin/java -jar caf\xc3\xa9.jar --port=8080",
          "/system.slice/shop.service\n/\n" },
        { 1, 0, 0, "", "", "0", "", "/", "", "", "" },
    };

    rules_needs(rules);
    for (size_t i = 0; i < ARRAY_SIZE(processes); i++) {
        CLEANUP(buffer_done) Buffer name = { 0 };

        require(rules_apply(rules, &processes[i], &name, &(bool){ false }) != VERDICT_UNKNOWN);
    }
}

static void fuzz_settings(char *text, size_t size)
{
    CLEANUP(settings_freep) Settings *settings = NULL;
    Error error = { "" };

    if (settings_parse(NAME, text, size, &(Overrides){ 0 }, &settings, &error) < 0) {
        require(!settings && skip_prefix(error.message, NAME ":"));
        return;
    }
    require(settings->interval_seconds > 0 && settings->interval_seconds <= settings->max_interval_seconds);
    require(isfinite(settings->averages.padding) && settings->averages.weight_percent <= 100);
    require(settings->web.listen.count <= MAX_LISTEN_ADDRESSES);
    apply_rules(settings->rules);

    CLEANUP(scene_done) Scene scene = scene_new(settings, 1);
    scene_poll(&scene, settings->interval_seconds);
}

/* Whatever is accepted must protect as much as it seems to. */
static void fuzz_access(char *text, size_t size)
{
    CLEANUP(access_settings_freep) AccessSettings *settings = NULL;
    Error error = { "" };

    if (access_settings_parse(NAME, text, size, &settings, &error) < 0) {
        require(!settings && skip_prefix(error.message, NAME ":"));
        return;
    }

    const TlsSettings *tls = &settings->tls;
    require(pem_is_given(&tls->certificate) == pem_is_given(&tls->key));
    require(tls->client_auth == CLIENT_AUTH_NONE || pem_is_given(&tls->certificate));
    require(tls->client_auth < CLIENT_AUTH_VERIFY_IF_GIVEN || pem_is_given(&tls->client_ca));
    require(tls->min_version <= tls->max_version && !tls->curves[TLS_CURVES]);
    for (size_t i = 0; i < settings->accounts.count; i++) {
        const Account *account = &settings->accounts.items[i];

        require(accounts_find(&settings->accounts, account->user) == account);
        require(!strchr(account->user, ':') && strlen(account->hash) == BCRYPT_HASH_BYTES);
    }
}

void fuzz_one(char *data, size_t size)
{
    static FuzzPart *const parts[] = { fuzz_settings, fuzz_access };

    fuzz_choose(parts, ARRAY_SIZE(parts), data, size);
}
