#include "collect/users.h"

#include <math.h>
#include <pwd.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "procfs/process.h"

#define FRESH_SECONDS (10 * MINUTE_SECONDS)

enum {
    MAX_USERS = 16384
};

typedef struct UserJob {
    Job job;
    Model *model; /* for finish() alone */
    uid_t uid;
    int error;
    char name[USER_NAME_SIZE];
} UserJob;

int user_look_up(uid_t uid, char ret[static USER_NAME_SIZE])
{
    struct passwd entry, *found = NULL;
    char strings[4096];

    int r = -getpwuid_r(uid, &entry, strings, sizeof strings, &found);
    if (found)
        text_make_valid(ret, USER_NAME_SIZE, found->pw_name);
    return error_is_shortage(r) ? r : 0;
}

static void look_up(Job *job)
{
    UserJob *lookup = (UserJob *)job;

    lookup->error = user_look_up(lookup->uid, lookup->name);
}

static void finish(Job *job)
{
    UserJob *lookup = (UserJob *)job;
    User *user = hashmap_get(&lookup->model->user_by_uid, lookup->uid);

    if (!user)
        return;
    user->pending = false;
    if (lookup->error == 0)
        user->checked_time = lookup->model->time;
    /* A directory server that is down must not rename groups. */
    if (lookup->name[0])
        memcpy(user->name, lookup->name, sizeof user->name);
}

static User *add_user(Model *model, uid_t uid)
{
    User *user;

    /* Containers can go through UIDs without end. Those still in use are asked for again. */
    if (model->user_by_uid.count >= MAX_USERS) {
        model->health.bound_hits[BOUND_USERS]++;
        model_forget_users(model);
    }
    user = calloc(1, sizeof *user);
    if (!user || hashmap_put(&model->user_by_uid, uid, user) < 0) {
        free(user);
        return NULL;
    }
    user->checked_time = -INFINITY;
    return user;
}

void users_request(Model *model, Worker *worker, uid_t uid)
{
    if (uid == UID_UNKNOWN)
        return;

    User *user = hashmap_get(&model->user_by_uid, uid);
    if (!user && !(user = add_user(model, uid)))
        return;
    if (!user->pending && model->time - user->checked_time > FRESH_SECONDS && worker_has_room(worker)) {
        UserJob *lookup = malloc(sizeof *lookup);
        if (lookup) {
            *lookup = (UserJob){ .job = { .run = look_up, .finish = finish }, .model = model, .uid = uid };
            user->pending = true;
            worker_submit(worker, &lookup->job);
        }
    }
}
