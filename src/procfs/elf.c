#include "procfs/elf.h"

#include <elf.h>
#include <endian.h>
#include <errno.h>
#include <link.h>
#include <stdio.h>

#include "base/file.h"
#include "base/text.h"

enum {
    MAX_HEADERS = 256, /* of sections, and of segments; a linked file has a few dozen */
    MAX_CONTENT_BYTES = 1024,
    MAX_NAMES_BYTES = 16 << 20,
    MAX_SYMBOLS = 1 << 20,
    SYMBOLS_PER_READ = 256,
};

/* The linker defines this. */
extern const ElfW(Ehdr) own_header __asm__("__ehdr_start");

/* The same for both classes of file. */
typedef struct Layout {
    int fd;
    bool wide;
    unsigned type;
    unsigned machine;
    uint64_t segments_offset;
    uint64_t sections_offset;
    unsigned segments;
    unsigned sections;
    unsigned names_section;
} Layout;

typedef struct Part {
    uint32_t type;
    uint32_t name;
    uint64_t offset;
    uint64_t size;
    uint64_t alignment;
} Part;

#define EITHER(layout, header, member) ((layout)->wide ? (header).wide.member : (header).narrow.member)

static bool read_layout(int fd, Layout *layout)
{
    union {
        Elf32_Ehdr narrow;
        Elf64_Ehdr wide;
    } header;
    const unsigned char *ident = header.wide.e_ident;

    if (file_read_exactly(fd, &header, sizeof header, 0) < 0 || memcmp(ident, ELFMAG, SELFMAG) != 0 ||
        ident[EI_DATA] != (BYTE_ORDER == LITTLE_ENDIAN ? ELFDATA2LSB : ELFDATA2MSB))
        return false;
    *layout = (Layout){ fd, .wide = ident[EI_CLASS] == ELFCLASS64 };
    layout->type = header.wide.e_type;
    layout->machine = header.wide.e_machine;
    layout->segments_offset = EITHER(layout, header, e_phoff);
    layout->sections_offset = EITHER(layout, header, e_shoff);
    layout->segments = EITHER(layout, header, e_phnum);
    layout->sections = EITHER(layout, header, e_shnum);
    layout->names_section = EITHER(layout, header, e_shstrndx);
    return true;
}

static Part read_segment(const Layout *layout, unsigned index)
{
    union {
        Elf32_Phdr narrow;
        Elf64_Phdr wide;
    } header;
    size_t size = layout->wide ? sizeof header.wide : sizeof header.narrow;

    if (file_read_exactly(layout->fd, &header, size, layout->segments_offset + index * size) < 0)
        return (Part){ 0 };
    return (Part){ header.wide.p_type, 0, EITHER(layout, header, p_offset), EITHER(layout, header, p_filesz),
                   EITHER(layout, header, p_align) };
}

static Part read_section(const Layout *layout, unsigned index)
{
    union {
        Elf32_Shdr narrow;
        Elf64_Shdr wide;
    } header;
    size_t size = layout->wide ? sizeof header.wide : sizeof header.narrow;

    if (file_read_exactly(layout->fd, &header, size, layout->sections_offset + index * size) < 0)
        return (Part){ 0 };
    return (Part){ header.wide.sh_type, header.wide.sh_name, EITHER(layout, header, sh_offset),
                   EITHER(layout, header, sh_size), EITHER(layout, header, sh_addralign) };
}

/* Returns the length, and terminates what it has read. */
static size_t read_text(const Layout *layout, uint64_t offset, uint64_t length, char *text, size_t size)
{
    ssize_t got = pread(layout->fd, text, (size_t)MIN(length, size - 1), (off_t)offset);

    text[MAX(got, 0)] = '\0';
    return (size_t)MAX(got, 0);
}

static void write_build_id(char text[static ELF_BUILD_ID_SIZE], const char *bytes, size_t length)
{
    for (size_t i = 0; i < MIN(length, ELF_BUILD_ID_SIZE / 2); i++)
        snprintf(text + 2 * i, 3, "%02x", (unsigned char)bytes[i]);
}

static void read_notes(const Layout *layout, const Part *part, ElfSummary *summary)
{
    char notes[MAX_CONTENT_BYTES];
    uint64_t length = read_text(layout, part->offset, part->size, notes, sizeof notes);
    uint64_t padding = part->alignment == 8 ? 7 : 3;
    Elf32_Nhdr note;

    for (uint64_t at = 0; at + sizeof note <= length && !summary->build_id[0];) {
        memcpy(&note, notes + at, sizeof note);
        uint64_t name = at + sizeof note, content = (name + note.n_namesz + padding) & ~padding;

        if (content + note.n_descsz > length)
            return;
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 && streq(notes + name, "GNU"))
            write_build_id(summary->build_id, notes + content, note.n_descsz);
        at = (content + note.n_descsz + padding) & ~padding;
    }
}

/* A path, and then a build ID. */
static void read_shared_link(const Layout *layout, const Part *part, ElfSummary *summary)
{
    char *link = summary->shared_link;
    size_t length = read_text(layout, part->offset, part->size, link, sizeof summary->shared_link);
    size_t used = strlen(link) + 1;

    if (used < length)
        write_build_id(summary->shared_build_id, link + used, length - used);
}

static void read_sections(const Layout *layout, ElfSummary *summary)
{
    Part names = read_section(layout, layout->names_section);
    char name[32];

    for (unsigned i = 1; i < MIN(layout->sections, MAX_HEADERS); i++) {
        Part part = read_section(layout, i);

        read_text(layout, names.offset + part.name, sizeof name, name, sizeof name);
        if (part.type == SHT_NOTE)
            read_notes(layout, &part, summary);
        else if (streq(name, ".gnu_debuglink"))
            read_text(layout, part.offset, part.size, summary->debug_link, sizeof summary->debug_link);
        else if (streq(name, ".gnu_debugaltlink"))
            read_shared_link(layout, &part, summary);
        summary->has_dwarf |= streq(name, ".debug_info") && part.type != SHT_NOBITS;
        summary->may_be_split |= streq(name, ".debug_addr");
        summary->is_dwo |= streq(name, ".debug_info.dwo");
    }
}

int elf_summarize(int fd, ElfSummary *ret)
{
    Layout layout;

    if (!read_layout(fd, &layout) || layout.type == ET_CORE)
        return -ENOEXEC;
    *ret = (ElfSummary){ .is_program = layout.type == ET_EXEC || layout.type == ET_DYN };
    read_sections(&layout, ret);

    /* A program needs no sections to run. */
    for (unsigned i = 0; i < MIN(layout.segments, MAX_HEADERS) && !ret->build_id[0]; i++) {
        Part part = read_segment(&layout, i);

        if (part.type == PT_NOTE)
            read_notes(&layout, &part, ret);
    }
    return 0;
}

/* Its type is SHT_NULL if there is none. */
static Part find_section(const Layout *layout, const char *wanted)
{
    Part names = read_section(layout, layout->names_section);
    char name[32];

    for (unsigned i = 1; i < MIN(layout->sections, MAX_HEADERS); i++) {
        Part part = read_section(layout, i);

        read_text(layout, names.offset + part.name, sizeof name, name, sizeof name);
        if (streq(name, wanted))
            return part;
    }
    return (Part){ 0 };
}

/* By its loader: "/lib64/ld-linux-x86-64.so.2", "/lib/ld-musl-x86_64.so.1", or none. */
static ProgramKind kind_by_loader(const Layout *layout)
{
    char loader[PATH_MAX];

    for (unsigned i = 0; i < MIN(layout->segments, MAX_HEADERS); i++) {
        Part part = read_segment(layout, i);

        if (part.type != PT_INTERP)
            continue;
        read_text(layout, part.offset, part.size, loader, sizeof loader);
        return strstr(loader, "musl") || strstr(loader, "uClibc") ? PROGRAM_OTHER_LIBC : PROGRAM_ORDINARY;
    }
    return PROGRAM_STATIC;
}

/* A program has a sanitizer's runtime inside, or needs it. */
static bool is_sanitizer_symbol(const char *name)
{
    static const char *const signs[] = { "__asan_init", "__hwasan_init", "__lsan_init", "__msan_init",
                                         "__tsan_init" };

    return text_find(name, signs, ARRAY_SIZE(signs)) >= 0;
}

/* The file is of our own class. */
static void read_dynamic_symbols(const Layout *layout, ElfProgram *program)
{
    Part table = find_section(layout, ".dynsym"), strings = find_section(layout, ".dynstr");
    size_t size = (size_t)MIN(strings.size, MAX_NAMES_BYTES),
           count = (size_t)MIN(table.size / sizeof(ElfW(Sym)), MAX_SYMBOLS);
    CLEANUP(freep) char *names = file_read_array(layout->fd, strings.offset, size, 1);
    ElfW(Sym) symbols[SYMBOLS_PER_READ];

    for (size_t i = 0; names && i < count; i++) {
        const ElfW(Sym) *symbol = &symbols[i % SYMBOLS_PER_READ];

        if (symbol == symbols &&
            file_read_exactly(layout->fd, symbols, MIN(count - i, SYMBOLS_PER_READ) * sizeof *symbol,
                              table.offset + i * sizeof *symbol) < 0)
            return;
        const char *name = names + MIN(symbol->st_name, size);
        program->defines_malloc |= symbol->st_shndx != SHN_UNDEF && streq(name, "malloc");
        if (program->kind == PROGRAM_ORDINARY && is_sanitizer_symbol(name))
            program->kind = PROGRAM_SANITIZED;
    }
}

static bool is_go(const Layout *layout)
{
    return find_section(layout, ".go.buildinfo").type || find_section(layout, ".gopclntab").type;
}

bool elf_is_go(int fd)
{
    Layout layout;

    return read_layout(fd, &layout) && is_go(&layout);
}

ElfProgram elf_describe_program(int fd)
{
    ElfProgram program = { .kind = PROGRAM_ORDINARY };
    Layout layout;

    if (!read_layout(fd, &layout))
        return program;
    program.is_go = is_go(&layout);
    if (layout.wide != (own_header.e_ident[EI_CLASS] == ELFCLASS64) ||
        layout.machine != own_header.e_machine) {
        program.kind = PROGRAM_OTHER_PROCESSOR;
        return program;
    }
    program.kind = kind_by_loader(&layout);
    read_dynamic_symbols(&layout, &program);
    return program;
}
