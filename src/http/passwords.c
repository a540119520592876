#include "http/passwords.h"

#include <crypt.h>
#include <errno.h>
#include <gnutls/crypto.h>
#include <math.h>
#include <netinet/in.h>
#include <poll.h>

#include "base/clock.h"
#include "base/worker.h"

enum {
    /* Well under the limit on connections, since a suspended one cannot be closed to make room. */
    MAX_WAITERS = 32,
    /* A browser opens six connections. */
    MAX_WAITERS_FOR_ADDRESS = 8,
    MAX_REMEMBERED = 256,
    /* bcrypt reads no further. */
    PASSWORD_BYTES = 72,
    /* The rest after a wrong password, as a multiple of its check: guessing gets a fifth of a core at most.
     */
    REST_FACTOR = 4,
};

/* Stands for an account, a password and an address. Without the address, a stranger could try passwords at
 * the speed of this cache rather than of bcrypt. */
typedef struct Token {
    unsigned char bytes[32];
} Token;

typedef struct Attempt {
    struct in6_addr address;
    Account account; /* for an unknown user another's, so that the time gives no names away */
    bool known_user;
    char password[PASSWORD_BYTES + 1];
} Attempt;

typedef struct Check {
    Job job;
    Passwords *passwords;
    Attempt attempt;
    Token token;
    bool right;
    double seconds;
} Check;

typedef enum CheckState {
    CHECK_PENDING,
    CHECK_DONE,
    CHECK_UNAVAILABLE
} CheckState;

typedef struct Waiter {
    Connection *connection;
    Attempt attempt;
    Token token;
    CheckState state;
    bool suspended;
} Waiter;

struct Passwords {
    Health *health;
    Worker *worker;
    bool checking;
    double rest_until;
    unsigned char key[32];
    Waiter waiters[MAX_WAITERS]; /* in order of arrival */
    size_t count;
    Token remembered[MAX_REMEMBERED];
    size_t right_passwords;
};

Passwords *passwords_new(Health *health, int event_fd)
{
    Passwords *passwords = calloc(1, sizeof *passwords);

    if (!passwords || gnutls_rnd(GNUTLS_RND_KEY, passwords->key, sizeof passwords->key) < 0 ||
        !(passwords->worker = worker_new_waking(event_fd, "http-passwords"))) {
        free(passwords);
        return NULL;
    }
    passwords->health = health;
    return passwords;
}

void passwords_free(Passwords *passwords)
{
    if (passwords)
        worker_free(passwords->worker);
    free(passwords);
}

static bool is_remembered(const Passwords *passwords, const Token *token)
{
    for (size_t i = 0; i < MIN(passwords->right_passwords, MAX_REMEMBERED); i++)
        if (memcmp(&passwords->remembered[i], token, sizeof *token) == 0)
            return true;
    return false;
}

static void run_check(Job *job)
{
    Check *check = (Check *)job;
    const char *hash = check->attempt.account.hash;
    double start = clock_seconds(CLOCK_THREAD_CPUTIME_ID);
    struct crypt_data scratch = { 0 };
    const char *result = crypt_rn(check->attempt.password, hash, &scratch, sizeof scratch);

    check->right = result && gnutls_memcmp(result, hash, BCRYPT_HASH_BYTES) == 0 && check->attempt.known_user;
    check->seconds = clock_seconds(CLOCK_THREAD_CPUTIME_ID) - start;
}

static void finish_check(Job *job)
{
    const Check *check = (Check *)job;
    Passwords *passwords = check->passwords;

    passwords->checking = false;
    if (check->right)
        passwords->remembered[passwords->right_passwords++ % MAX_REMEMBERED] = check->token;
    else
        passwords->rest_until = clock_since_boot() + REST_FACTOR * check->seconds;
    for (Waiter *waiter = passwords->waiters; waiter < passwords->waiters + passwords->count; waiter++)
        if (memcmp(&waiter->token, &check->token, sizeof(Token)) == 0)
            waiter->state = CHECK_DONE;
}

static void release_check(Job *job)
{
    explicit_bzero(&((Check *)job)->attempt, sizeof(Attempt));
}

static void start_next_check(Passwords *passwords, double now)
{
    Waiter *waiter = passwords->waiters, *end = waiter + passwords->count;

    while (waiter < end && waiter->state != CHECK_PENDING)
        waiter++;
    if (waiter == end || passwords->checking || now < passwords->rest_until)
        return;

    Check *check = malloc(sizeof *check);
    if (!check) {
        waiter->state = CHECK_UNAVAILABLE;
        return;
    }
    *check = (Check){ .job = { .run = run_check, .finish = finish_check, .release = release_check },
                      .passwords = passwords,
                      .attempt = waiter->attempt,
                      .token = waiter->token };
    passwords->checking = true;
    worker_submit(passwords->worker, &check->job);
}

static struct in6_addr address_of(Connection *connection)
{
    const struct sockaddr *peer =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
    struct in6_addr address = { 0 };

    if (peer->sa_family == AF_INET6)
        memcpy(&address, &((const struct sockaddr_in6 *)(const void *)peer)->sin6_addr, sizeof address);
    else if (peer->sa_family == AF_INET)
        memcpy(&address, &((const struct sockaddr_in *)(const void *)peer)->sin_addr, sizeof(struct in_addr));
    return address;
}

/* Returns false if the request has no credentials. Every byte is set, since the token is made from them all.
 */
static bool read_attempt(const Accounts *accounts, Connection *connection, Attempt *ret)
{
    char *password = NULL, *user = MHD_basic_auth_get_username_password(connection, &password);
    bool given = user && password;

    memset(ret, 0, sizeof *ret);
    if (given) {
        const Account *account = accounts_find(accounts, user);

        ret->address = address_of(connection);
        ret->known_user = account;
        memcpy(ret->account.user, user, strnlen(user, MAX_USER_BYTES));
        memcpy(ret->account.hash, (account ? account : accounts->items)->hash, BCRYPT_HASH_BYTES);
        memcpy(ret->password, password, strnlen(password, PASSWORD_BYTES));
        explicit_bzero(password, strlen(password));
    }
    MHD_free(user);
    MHD_free(password);
    return given;
}

static Waiter *find_waiter(Passwords *passwords, const Connection *connection)
{
    for (size_t i = 0; i < passwords->count; i++)
        if (passwords->waiters[i].connection == connection)
            return &passwords->waiters[i];
    return NULL;
}

static bool has_room(const Passwords *passwords, const struct in6_addr *address)
{
    size_t same = 0;

    for (size_t i = 0; i < passwords->count; i++)
        same += memcmp(&passwords->waiters[i].attempt.address, address, sizeof *address) == 0;
    return passwords->count < MAX_WAITERS && same < MAX_WAITERS_FOR_ADDRESS;
}

static Outcome refuse(Connection *connection)
{
    return reply(connection, MHD_HTTP_UNAUTHORIZED,
                 response_add_header(response_from_error("A user's name and password are needed."),
                                     MHD_HTTP_HEADER_WWW_AUTHENTICATE,
                                     "Basic realm=\"memmond\", charset=\"UTF-8\""));
}

static Outcome await_check(Passwords *passwords, const Request *request, const Waiter *waiter)
{
    /* A body would bring further calls while the request is suspended. */
    if (request_has_body(request))
        return reply_error(request->connection, MHD_HTTP_BAD_REQUEST, "No route takes a body.");
    if (!has_room(passwords, &waiter->attempt.address)) {
        passwords->health->bound_hits[BOUND_PASSWORD_CHECKS]++;
        return reply_error(request->connection, MHD_HTTP_TOO_MANY_REQUESTS,
                           "Too many passwords are waiting to be checked.");
    }
    passwords->waiters[passwords->count++] = *waiter;
    MHD_suspend_connection(request->connection);
    start_next_check(passwords, clock_since_boot());
    return MHD_YES;
}

bool passwords_admit(Passwords *passwords, const Accounts *accounts, const Request *request, Outcome *ret)
{
    Connection *connection = request->connection;
    const Waiter *earlier = find_waiter(passwords, connection);
    CheckState state = earlier ? earlier->state : CHECK_PENDING;
    Waiter waiter = { .connection = connection, .suspended = true };
    bool admitted = false;

    passwords_forget(passwords, connection);
    errno = 0; /* the library tells a failed allocation from no credentials in no other way */
    if (!read_attempt(accounts, connection, &waiter.attempt)) {
        *ret = errno == ENOMEM ? MHD_NO : refuse(connection);
    } else if (state == CHECK_UNAVAILABLE ||
               gnutls_hmac_fast(GNUTLS_MAC_SHA256, passwords->key, sizeof passwords->key, &waiter.attempt,
                                sizeof waiter.attempt, &waiter.token) < 0) {
        *ret = reply_error(connection, MHD_HTTP_SERVICE_UNAVAILABLE, "The password could not be checked.");
    } else if (is_remembered(passwords, &waiter.token)) {
        admitted = true;
    } else if (state == CHECK_DONE) {
        passwords->health->wrong_passwords++;
        *ret = refuse(connection);
    } else {
        *ret = await_check(passwords, request, &waiter);
    }
    explicit_bzero(&waiter, sizeof waiter);
    return admitted;
}

bool passwords_are_waiting(const Passwords *passwords)
{
    return passwords->count > 0;
}

static bool has_hung_up(Connection *connection)
{
    struct pollfd peer = { MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
                           .events = POLLRDHUP };

    return poll(&peer, 1, 0) > 0;
}

bool passwords_resume(Passwords *passwords, double now)
{
    bool resumed = false;

    if (passwords->checking)
        worker_collect(passwords->worker);
    for (Waiter *waiter = passwords->waiters; waiter < passwords->waiters + passwords->count; waiter++) {
        /* The first may only have closed its own side, and holds nobody up. */
        if (isinf(now) || (waiter > passwords->waiters && waiter->state == CHECK_PENDING &&
                           has_hung_up(waiter->connection)))
            waiter->state = CHECK_UNAVAILABLE;
        if (!waiter->suspended || waiter->state == CHECK_PENDING)
            continue;
        waiter->suspended = false;
        MHD_resume_connection(waiter->connection);
        resumed = true;
    }
    start_next_check(passwords, now);
    return resumed;
}

void passwords_forget(Passwords *passwords, const Connection *connection)
{
    Waiter *waiter = find_waiter(passwords, connection);

    if (!waiter)
        return;
    Waiter *last = &passwords->waiters[--passwords->count];
    memmove(waiter, waiter + 1, (size_t)(last - waiter) * sizeof *waiter);
    explicit_bzero(last, sizeof *last);
}
