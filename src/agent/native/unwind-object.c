#include "unwind-object.h"

#include <sys/auxv.h>

#include "unwind-link-map.h"

#ifdef __GLIBC__
#include <gnu/libc-version.h>
#endif

/* The smallest on any processor: this much is mapped at an object's start. */
enum {
    MIN_PAGE_BYTES = 4096
};

/* These cannot be unloaded while this code runs, and hold most frames. */
enum {
    LASTING_PROGRAM,
    LASTING_SELF,
    LASTING_LIBC,
    LASTING_COUNT,
};

static UnwindObject lasting[LASTING_COUNT];
static bool knows_link_map;

typedef struct Search {
    uintptr_t address; /* 0 for the main program */
    UnwindObject *object;
} Search;

static const uint8_t *bytes_at(uintptr_t address)
{
    return (const uint8_t *)address; /* NOLINT(performance-no-int-to-ptr): ELF gives addresses as numbers */
}

static bool object_holds(const UnwindObject *object, uintptr_t address)
{
    return address - object->start < object->end - object->start;
}

static int match_object(struct dl_phdr_info *info, size_t size, void *data)
{
    const Search *search = data;
    UnwindObject object = {
        .start = UINTPTR_MAX,
        .bias = info->dlpi_addr,
        .path = (uintptr_t)info->dlpi_phdr == getauxval(AT_PHDR) ? "" : info->dlpi_name,
        .headers = info->dlpi_phdr,
        .header_count = info->dlpi_phnum,
    };

    (void)size;
    for (size_t i = 0; i < object.header_count; i++) {
        const ElfW(Phdr) *header = &object.headers[i];
        uintptr_t start = object.bias + header->p_vaddr;

        if (header->p_type == PT_GNU_EH_FRAME)
            object.eh_frame_header = bytes_at(start);
        if (header->p_type == PT_LOAD) {
            object.start = start < object.start ? start : object.start;
            object.end = start + header->p_memsz;
        }
    }
    if (search->address != 0 && !object_holds(&object, search->address))
        return 0;
    *search->object = object;
    return 1;
}

/* Takes the loader's lock. */
static bool search_objects(uintptr_t address, UnwindObject *ret_object)
{
    return dl_iterate_phdr(match_object, &(Search){ address, ret_object }) != 0;
}

static bool search_list(uintptr_t address, UnwindObject *ret_object)
{
    if (knows_link_map)
        return unwind_link_map_search(address, ret_object);
    return address != 0 && search_objects(address, ret_object);
}

#if UNWIND_HAS_FIND_OBJECT

/* The glibc that this runs on may be older than 2.35. */
#pragma weak _dl_find_object

static bool has_find_object(void)
{
    return _dl_find_object != NULL;
}

static void find_program_headers(UnwindObject *object)
{
    const ElfW(Ehdr) *file = (const void *)bytes_at(object->start);

    if (object->start % MIN_PAGE_BYTES != 0 || memcmp(file->e_ident, ELFMAG, SELFMAG) != 0)
        return;

    /* Tools that edit a library may move its headers further in, where they need not be mapped. */
    if (file->e_phoff <= MIN_PAGE_BYTES &&
        file->e_phnum <= (MIN_PAGE_BYTES - file->e_phoff) / sizeof(ElfW(Phdr))) {
        object->headers = (const void *)bytes_at(object->start + file->e_phoff);
        object->header_count = file->e_phnum;
    }
}

static bool ask_loader(uintptr_t address, UnwindObject *ret_object)
{
    struct dl_find_object found;

    if (!has_find_object())
        return search_list(address, ret_object);
    if (_dl_find_object((void *)bytes_at(address), &found) != 0 || !found.dlfo_link_map)
        return false;

    *ret_object = (UnwindObject){
        .start = (uintptr_t)found.dlfo_map_start,
        .end = (uintptr_t)found.dlfo_map_end,
        .bias = found.dlfo_link_map->l_addr,
        .path = found.dlfo_link_map->l_name,
        .eh_frame_header = found.dlfo_eh_frame,
    };
    find_program_headers(ret_object);
    return true;
}

#else

static bool has_find_object(void)
{
    return false;
}

static bool ask_loader(uintptr_t address, UnwindObject *ret_object)
{
    return search_list(address, ret_object);
}

#endif

void unwind_objects_init(void)
{
    search_objects(0, &lasting[LASTING_PROGRAM]);
    search_objects((uintptr_t)lasting, &lasting[LASTING_SELF]);
    /* The address of a function might be that of a stub in the program; these strings are in libc itself. */
#ifdef __GLIBC__
    search_objects((uintptr_t)gnu_get_libc_version(), &lasting[LASTING_LIBC]);
#else
    search_objects((uintptr_t)strerror(0), &lasting[LASTING_LIBC]);
#endif
    knows_link_map = !has_find_object() && unwind_link_map_init(&lasting[LASTING_LIBC]);
}

bool unwind_find_object(uintptr_t address, UnwindObject *ret_object)
{
    for (size_t i = 0; i < LASTING_COUNT; i++) {
        if (object_holds(&lasting[i], address)) {
            *ret_object = lasting[i];
            return true;
        }
    }
    return ask_loader(address, ret_object);
}

bool unwind_is_libc(uintptr_t address)
{
    return object_holds(&lasting[LASTING_LIBC], address);
}

bool unwind_is_own_code(uintptr_t address)
{
    return object_holds(&lasting[LASTING_SELF], address) && !object_holds(&lasting[LASTING_PROGRAM], address);
}

Reader unwind_object_segment(const UnwindObject *object, uintptr_t address)
{
    /* The whole may have holes, but only a corrupt .eh_frame would lead into them. */
    if (object->header_count == 0 && object_holds(object, address))
        return (Reader){ .next = bytes_at(object->start), .left = object->end - object->start };

    for (size_t i = 0; i < object->header_count; i++) {
        const ElfW(Phdr) *header = &object->headers[i];
        uintptr_t start = object->bias + header->p_vaddr;

        if (header->p_type == PT_LOAD && (header->p_flags & PF_R) && address - start < header->p_filesz)
            return (Reader){ .next = bytes_at(start), .left = header->p_filesz };
    }
    return (Reader){ .failed = true };
}

static size_t find_build_id(Reader notes, size_t alignment, const uint8_t **ret_build_id)
{
    while (notes.left >= sizeof(ElfW(Nhdr))) {
        ElfW(Nhdr) note;

        memcpy(&note, reader_take(&notes, sizeof note).next, sizeof note);
        Reader name = reader_take(&notes, note.n_namesz);
        reader_take(&notes, -(uintptr_t)notes.next % alignment);
        Reader contents = reader_take(&notes, note.n_descsz);

        if (!contents.failed && note.n_type == NT_GNU_BUILD_ID && name.left == sizeof ELF_NOTE_GNU &&
            memcmp(name.next, ELF_NOTE_GNU, name.left) == 0) {
            *ret_build_id = contents.next;
            return contents.left;
        }
        reader_take(&notes, -(uintptr_t)notes.next % alignment);
    }
    return 0;
}

size_t unwind_object_build_id(const UnwindObject *object, const uint8_t **ret_build_id)
{
    size_t length = 0;

    for (size_t i = 0; i < object->header_count && length == 0; i++) {
        const ElfW(Phdr) *header = &object->headers[i];
        uintptr_t start = object->bias + header->p_vaddr;

        if (header->p_type != PT_NOTE)
            continue;
        Reader rest = reader_from(unwind_object_segment(object, start), start);
        length =
            find_build_id(reader_take(&rest, header->p_filesz), header->p_align == 8 ? 8 : 4, ret_build_id);
    }
    return length;
}

uint64_t unwind_object_identity(const UnwindObject *object)
{
    const uint8_t *build_id;
    uint64_t identity = 0;

    /* Above any address in a file, which is what it is combined with. */
    for (uint64_t i = 0; i < LASTING_COUNT; i++)
        if (object->start == lasting[i].start)
            return (i + 1) << 56;

    if (unwind_object_build_id(object, &build_id) >= sizeof identity)
        memcpy(&identity, build_id, sizeof identity);
    return identity;
}
