#include "cli/run/program.h"

#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"

enum {
    MAX_NAMES_BYTES = 16 << 20
};

/* The linker defines this. */
extern const ElfW(Ehdr) own_header __asm__("__ehdr_start");

static bool find_program(const char *name, char ret[static PATH_MAX], struct stat *ret_status)
{
    const char *folders = strchr(name, '/') ? "" : getenv("PATH") ?: "/bin:/usr/bin";

    for (;; folders++) {
        int length = (int)strcspn(folders, ":");

        snprintf(ret, PATH_MAX, "%.*s%s%s", length, folders, length > 0 ? "/" : "", name);
        if (access(ret, X_OK) == 0 && stat(ret, ret_status) == 0 && S_ISREG(ret_status->st_mode))
            return true;
        if (!*(folders += length))
            return false;
    }
}

/* "/lib64/ld-linux-x86-64.so.2", "/lib/ld-musl-x86_64.so.1", or empty if it has none. */
static bool read_loader(int fd, const ElfW(Ehdr) * header, char ret[static PATH_MAX])
{
    ElfW(Phdr) part;

    memset(ret, 0, PATH_MAX);
    for (size_t i = 0; i < header->e_phnum; i++) {
        if (file_read_exactly(fd, &part, sizeof part, header->e_phoff + i * sizeof part) < 0)
            return false;
        if (part.p_type == PT_INTERP)
            return file_read_exactly(fd, ret, MIN(part.p_filesz, PATH_MAX - 1), part.p_offset) == 0;
    }
    return true;
}

static bool read_section(int fd, const ElfW(Ehdr) * header, size_t index, ElfW(Shdr) * ret)
{
    return file_read_exactly(fd, ret, sizeof *ret, header->e_shoff + index * sizeof *ret) == 0;
}

/* By the names of its dynamic symbols, whether it has the sanitizer's runtime inside or needs it. */
static bool is_sanitized(int fd, const ElfW(Ehdr) * header)
{
    static const char *const signs[] = { "__asan_init", "__hwasan_init", "__lsan_init", "__msan_init",
                                         "__tsan_init" };
    ElfW(Shdr) section = { 0 };

    for (size_t i = 0; i < header->e_shnum && section.sh_type != SHT_DYNSYM; i++)
        if (!read_section(fd, header, i, &section))
            return false;
    if (section.sh_type != SHT_DYNSYM || !read_section(fd, header, section.sh_link, &section))
        return false;

    size_t size = MIN(section.sh_size, MAX_NAMES_BYTES);
    CLEANUP(freep) char *names = file_read_array(fd, section.sh_offset, size, 1);
    for (size_t i = 0; names && i < ARRAY_SIZE(signs); i++)
        if (memmem(names, size, signs[i], strlen(signs[i]) + 1))
            return true;
    return false;
}

ProgramKind program_classify(const char *name)
{
    char path[PATH_MAX], loader[PATH_MAX];
    struct stat status;
    ElfW(Ehdr) header;

    if (!find_program(name, path, &status))
        return PROGRAM_ORDINARY;
    if (status.st_mode & (S_ISUID | S_ISGID))
        return PROGRAM_SET_ID;

    CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (file_read_exactly(fd, &header, sizeof header, 0) < 0 || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return PROGRAM_ORDINARY;
    if (header.e_ident[EI_CLASS] != own_header.e_ident[EI_CLASS] || header.e_machine != own_header.e_machine)
        return PROGRAM_OTHER_PROCESSOR;
    if (!read_loader(fd, &header, loader))
        return PROGRAM_ORDINARY;
    if (loader[0] == '\0')
        return PROGRAM_STATIC;
    if (strstr(loader, "musl") || strstr(loader, "uClibc"))
        return PROGRAM_OTHER_LIBC;
    return is_sanitized(fd, &header) ? PROGRAM_SANITIZED : PROGRAM_ORDINARY;
}

const char *program_obstacle(ProgramKind kind)
{
    static const char *const obstacles[] = {
        [PROGRAM_SET_ID] = "the program is setuid or setgid, so the loader preloads no agent",
        [PROGRAM_STATIC] = "the program is statically linked, so no agent can be preloaded",
        [PROGRAM_OTHER_PROCESSOR] = "the program is for another architecture than the agent",
        [PROGRAM_OTHER_LIBC] = "the program does not use glibc, which the agent needs",
        [PROGRAM_SANITIZED] = "the program was built with a sanitizer, which must have the heap to itself",
    };

    return obstacles[kind];
}
