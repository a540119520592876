/* The forms of C++'s operators new and delete. */
#pragma once

#if __SIZEOF_SIZE_T__ == 8 || defined(__s390__)
#define SIZE "m"
#else
#define SIZE "j"
#endif
#define ALIGN "St11align_val_t"
#define NOTHROW "RKSt9nothrow_t"

/* A form of operator new is a sum of these. */
enum {
    NEW_PLAIN = 0,
    NEW_ARRAY = 1,
    NEW_NOTHROW = 2,
    NEW_ALIGNED = 4,
    NEW_FORMS = 8,
};

/* Name, symbol, parameters, form, alignment and nothrow tag. */
#define FOR_EACH_NEW(X) \
    X(new_object, "_Znw" SIZE, (size_t size), NEW_PLAIN, 0, NULL) \
    X(new_array, "_Zna" SIZE, (size_t size), NEW_ARRAY, 0, NULL) \
    X(new_object_nothrow, "_Znw" SIZE NOTHROW, (size_t size, void *tag), NEW_NOTHROW, 0, tag) \
    X(new_array_nothrow, "_Zna" SIZE NOTHROW, (size_t size, void *tag), NEW_ARRAY | NEW_NOTHROW, 0, tag) \
    X(new_object_aligned, "_Znw" SIZE ALIGN, (size_t size, size_t align), NEW_ALIGNED, align, NULL) \
    X(new_array_aligned, "_Zna" SIZE ALIGN, (size_t size, size_t align), NEW_ARRAY | NEW_ALIGNED, align, \
      NULL) \
    X(new_object_aligned_nothrow, "_Znw" SIZE ALIGN NOTHROW, (size_t size, size_t align, void *tag), \
      NEW_ALIGNED | NEW_NOTHROW, align, tag) \
    X(new_array_aligned_nothrow, "_Zna" SIZE ALIGN NOTHROW, (size_t size, size_t align, void *tag), \
      NEW_ARRAY | NEW_ALIGNED | NEW_NOTHROW, align, tag)

/* Name, symbol, parameters, arguments, and what the standard has it do by default. */
#define FOR_EACH_DELETE(X) \
    X(delete_object, "_ZdlPv", (void *block), (block), free(block)) \
    X(delete_array, "_ZdaPv", (void *block), (block), delete_object(block)) \
    X(delete_object_sized, "_ZdlPv" SIZE, (void *block, size_t size), (block, size), delete_object(block)) \
    X(delete_array_sized, "_ZdaPv" SIZE, (void *block, size_t size), (block, size), delete_array(block)) \
    X(delete_object_nothrow, "_ZdlPv" NOTHROW, (void *block, void *tag), (block, tag), delete_object(block)) \
    X(delete_array_nothrow, "_ZdaPv" NOTHROW, (void *block, void *tag), (block, tag), delete_array(block)) \
    X(delete_object_aligned, "_ZdlPv" ALIGN, (void *block, size_t align), (block, align), free(block)) \
    X(delete_array_aligned, "_ZdaPv" ALIGN, (void *block, size_t align), (block, align), \
      delete_object_aligned(block, align)) \
    X(delete_object_sized_aligned, "_ZdlPv" SIZE ALIGN, (void *block, size_t size, size_t align), \
      (block, size, align), delete_object_aligned(block, align)) \
    X(delete_array_sized_aligned, "_ZdaPv" SIZE ALIGN, (void *block, size_t size, size_t align), \
      (block, size, align), delete_array_aligned(block, align)) \
    X(delete_object_aligned_nothrow, "_ZdlPv" ALIGN NOTHROW, (void *block, size_t align, void *tag), \
      (block, align, tag), delete_object_aligned(block, align)) \
    X(delete_array_aligned_nothrow, "_ZdaPv" ALIGN NOTHROW, (void *block, size_t align, void *tag), \
      (block, align, tag), delete_array_aligned(block, align))
