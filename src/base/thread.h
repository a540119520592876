/* Starts a thread that is never joined, with a small stack. Returns 0 or a negative errno. */
#pragma once

#include <pthread.h>

static inline int thread_start(void *(*run)(void *argument), void *argument)
{
    pthread_attr_t attributes;
    pthread_t thread;
    int r = pthread_attr_init(&attributes);

    if (r != 0)
        return -r;
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, 256 << 10); /* NSS modules are the deepest users */
    r = pthread_create(&thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    return -r;
}
