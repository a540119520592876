#include "agent/jvm/flags.h"

#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* HotSpot exports lists of its types and their fields, for debuggers, and with them the layout of the lists.
 * `list` is "Type" or "Struct". Returns the member of that name in an entry, or NULL. */
static const void *member_of(void *library, const char *list, const char *entry, const char *member)
{
    char symbol[64];

    snprintf(symbol, sizeof(symbol), "gHotSpotVM%sEntry%s", list, member);

    const uint64_t *offset = dlsym(library, symbol);
    return offset && entry ? entry + *offset : NULL;
}

static const char *text_of(void *library, const char *list, const char *entry, const char *member)
{
    const char *const *text = member_of(library, list, entry, member);

    return text ? *text : NULL;
}

/* A member of the entry for the type JVMFlag, or for one of its fields. */
static const void *describe_flags(void *library, const char *field, const char *member)
{
    const char *list = field ? "Struct" : "Type", *type;
    const char *const *first = dlsym(library, field ? "gHotSpotVMStructs" : "gHotSpotVMTypes");

    for (const char *entry = first ? *first : NULL; (type = text_of(library, list, entry, "TypeNameOffset"));
         entry = member_of(library, list, entry, "ArrayStride")) {
        if (strcmp(type, "JVMFlag") != 0)
            continue;

        const char *name = field ? text_of(library, list, entry, "FieldNameOffset") : NULL;
        if (!field || (name && strcmp(name, field) == 0))
            return member_of(library, list, entry, member);
    }
    return NULL;
}

static void *find_flag(void *library, const char *wanted)
{
    const uint64_t *size = describe_flags(library, NULL, "SizeOffset"),
                   *name_offset = describe_flags(library, "_name", "OffsetOffset"),
                   *value_offset = describe_flags(library, "_addr", "OffsetOffset");
    const char *const *const *flags = describe_flags(library, "flags", "AddressOffset");
    const size_t *const *count = describe_flags(library, "numFlags", "AddressOffset");

    if (!size || !name_offset || !value_offset || !flags || !*flags || !count || !*count)
        return NULL;
    for (size_t i = 0; i < **count; i++) {
        const char *flag = **flags + i * *size, *name = *(const char *const *)(flag + *name_offset);

        if (name && strcmp(name, wanted) == 0)
            return *(void *const *)(flag + *value_offset);
    }
    return NULL;
}

void *jvm_library_open(jvmtiEnv *jvmti)
{
    Dl_info place;

    /* A launcher need not have made the JVM's symbols global. */
    return dladdr(*jvmti, &place) ? dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

bool *flags_find(jvmtiEnv *jvmti, const char *name)
{
    void *library = jvm_library_open(jvmti);

    if (!library)
        return NULL;

    bool *flag = find_flag(library, name);
    dlclose(library);
    return flag;
}
