#include "model/model.h"

const char *model_user_name(const Model *model, uid_t uid)
{
    const User *user = hashmap_get(&model->user_by_uid, uid);

    return user && user->name[0] ? user->name : NULL;
}

void model_forget_users(Model *model)
{
    User *user;

    HASHMAP_FOREACH (user, &model->user_by_uid)
        free(user);
    hashmap_done(&model->user_by_uid);
}
