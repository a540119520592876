#include "agent/jvm/direct.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#include "agent/common/live.h"
#include "agent/jvm/class-file.h"
#include "agent/jvm/frames.h"

#define UNSAFE "jdk/internal/misc/Unsafe"
#define BUFFER "java/nio/DirectByteBuffer"
#define DEALLOCATOR BUFFER "$Deallocator"
#define RELAY "memmon/DirectBuffers"
#define ALLOCATE_DESCRIPTOR "(Ljava/lang/Object;J)J"
#define FREE_DESCRIPTOR "(Ljava/lang/Object;J)V"

enum {
    /* Room for about 25,000 samples. */
    LEVELS = 3,
    LOCAL_REFERENCES = 8,
};

/* Outside the JDK's own modules, where binding its methods would bring a warning. */
/* clang-format off */
static const char relay_class[] =
    "\xca\xfe\xba\xbe" "\0\0" "\0\x34" "\0\x09"
    "\1\0\x14" RELAY "\7\0\1"
    "\1\0\x10" "java/lang/Object" "\7\0\3"
    "\1\0\x0e" "allocateMemory" "\1\0\x16" ALLOCATE_DESCRIPTOR
    "\1\0\x0a" "freeMemory" "\1\0\x16" FREE_DESCRIPTOR
    "\0\x31" "\0\2" "\0\4" "\0\0" "\0\0"      /* public and final; no interface and no field */
    "\0\2"
    "\1\x09" "\0\5" "\0\6" "\0\0"              /* each is public, static and native */
    "\1\x09" "\0\7" "\0\x08" "\0\0"
    "\0\0";
/* clang-format on */

static const Redirection of_allocation = { UNSAFE, "allocateMemory", RELAY, ALLOCATE_DESCRIPTOR };
static const Redirection of_release = { UNSAFE, "freeMemory", RELAY, FREE_DESCRIPTOR };

static jvmtiEnv *environment;
static JvmTable *table;
static jclass buffer_class;
static jmethodID allocate_method, free_method;
static bool follows_releases;
static uint64_t random_state;

static pthread_once_t live_once = PTHREAD_ONCE_INIT;
static Live *live; /* NULL until the first sample */
static const LiveFilter *filter;

static void make_live(void)
{
    Live *made = mmap(NULL, live_size(LEVELS), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (made == MAP_FAILED)
        return;
    live_init(made, LEVELS, &filter);
    STORE(live, made);
}

static void end_sample(uintptr_t address)
{
    HeapSample sample;

    if (!LOAD(live) || !live_remove(live, address, &sample))
        return;
    FETCH_SUB(table->named.survivor_bytes[sample.site], sample.weight.bytes);
    recorder_count_death(&table->table, &sample);
}

/* Its memory is held from the start, whether or not its object has outlived a collection. */
static void add_sample(JNIEnv *jni, uintptr_t address, SampleWeight weight)
{
    HeapSample sample = { weight, frames_find_site(environment, jni, table, buffer_class, TABLE_MARK_MAPPED),
                          RECORDER_MAPPED, false };

    pthread_once(&live_once, make_live);
    end_sample(address);
    if (sample.site == RECORDER_FULL || !live || !live_add(live, address, &sample)) {
        recorder_count_loss(&table->table);
        return;
    }
    recorder_count_birth(&table->table, &sample);
    FETCH_ADD(table->named.survivor_bytes[sample.site], weight.bytes);
}

static jlong JNICALL allocate_memory(JNIEnv *jni, jclass relay, jobject unsafe, jlong bytes)
{
    jlong address = (*jni)->CallLongMethod(jni, unsafe, allocate_method, bytes);
    TableControl control = recorder_get_control(&table->table);
    uint64_t state = FETCH_ADD(random_state, 1);

    (void)relay;
    if (!(*jni)->ExceptionCheck(jni) && control.enabled &&
        sampler_distance(&state, control.sample_bytes) <= (uint64_t)bytes)
        add_sample(jni, (uintptr_t)address, sampler_weight((uint64_t)bytes, control.sample_bytes));
    return address;
}

static void JNICALL free_memory(JNIEnv *jni, jclass relay, jobject unsafe, jlong address)
{
    (void)relay;
    end_sample((uintptr_t)address);
    (*jni)->CallVoidMethod(jni, unsafe, free_method, address);
}

void JNICALL direct_on_class_file(jvmtiEnv *jvmti, JNIEnv *jni, jclass redefined, jobject loader,
                                  const char *name, jobject domain, jint length, const unsigned char *bytes,
                                  jint *ret_length, unsigned char **ret_bytes)
{
    bool is_buffer = name && strcmp(name, BUFFER) == 0;
    unsigned char *copy;

    (void)jni, (void)domain;
    if (!redefined || loader || !name || (!is_buffer && strcmp(name, DEALLOCATOR) != 0) ||
        (*jvmti)->Allocate(jvmti, length + REDIRECTION_MAX_BYTES, &copy) != JVMTI_ERROR_NONE)
        return;
    memcpy(copy, bytes, (size_t)length);

    size_t new_length = class_file_redirect(copy, (size_t)length, is_buffer ? &of_allocation : &of_release);
    if (new_length == 0) {
        (*jvmti)->Deallocate(jvmti, copy);
        return;
    }
    follows_releases |= !is_buffer;
    *ret_length = (jint)new_length;
    *ret_bytes = copy;
}

/* Returns false, perhaps with an exception pending. */
static bool define_relay(JNIEnv *jni)
{
    const JNINativeMethod methods[] = { { (char *)"allocateMemory", (char *)ALLOCATE_DESCRIPTOR,
                                          allocate_memory },
                                        { (char *)"freeMemory", (char *)FREE_DESCRIPTOR, free_memory } };
    jclass unsafe = (*jni)->FindClass(jni, UNSAFE), relay;

    return unsafe && (allocate_method = (*jni)->GetMethodID(jni, unsafe, "allocateMemory", "(J)J")) &&
           (free_method = (*jni)->GetMethodID(jni, unsafe, "freeMemory", "(J)V")) &&
           (relay =
                (*jni)->DefineClass(jni, RELAY, NULL, (const jbyte *)relay_class, sizeof(relay_class) - 1)) &&
           (*jni)->RegisterNatives(jni, relay, methods, 2) == JNI_OK;
}

/* Releases come first, so that no sample can miss its end. The event would slow down the loading of every
 * class. */
static void redirect_calls(jvmtiEnv *jvmti, JNIEnv *jni)
{
    jclass buffer = (*jni)->FindClass(jni, BUFFER),
           deallocator = buffer ? (*jni)->FindClass(jni, DEALLOCATOR) : NULL;

    if (!deallocator || !(buffer_class = (*jni)->NewGlobalRef(jni, buffer)) || !define_relay(jni))
        return;
    (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_CLASS_FILE_LOAD_HOOK, NULL);
    if ((*jvmti)->RetransformClasses(jvmti, 1, &deallocator) == JVMTI_ERROR_NONE && follows_releases)
        (*jvmti)->RetransformClasses(jvmti, 1, &buffer);
    (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_DISABLE, JVMTI_EVENT_CLASS_FILE_LOAD_HOOK, NULL);
}

void direct_follow(jvmtiEnv *jvmti, JNIEnv *jni, JvmTable *given_table)
{
    static const jvmtiCapabilities capabilities = { .can_retransform_classes = 1 };

    if (table || !recorder_get_control(&given_table->table).enabled)
        return;
    table = given_table;
    environment = jvmti;
    random_state = (uintptr_t)given_table;
    if ((*jvmti)->AddCapabilities(jvmti, &capabilities) == JVMTI_ERROR_NONE &&
        (*jni)->PushLocalFrame(jni, LOCAL_REFERENCES) == JNI_OK) {
        redirect_calls(jvmti, jni);
        (*jni)->ExceptionClear(jni);
        (*jni)->PopLocalFrame(jni, NULL);
    }
    (*jni)->ExceptionClear(jni);
}
