#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "base/file.h"
#include "harness.h"
#include "procfs/elf.h"
#include "random.h"

typedef struct Image {
    Elf64_Ehdr header;
    Elf64_Shdr sections[4];
    Elf64_Phdr segment;
    Elf64_Nhdr note;
    char note_text[8];
    char names[32];
    char link[8];
} Image;

#define SECTION(name, type, member, size) \
    { \
        name, type, .sh_offset = offsetof(Image, member), .sh_size = (size) \
    }

static Image make_image(void)
{
    Image image = {
        { ELFMAG, ET_DYN, .e_phoff = offsetof(Image, segment), .e_shoff = offsetof(Image, sections),
          .e_phnum = 1, .e_shnum = 4, .e_shstrndx = 1 },
        { [1] = SECTION(0, SHT_STRTAB, names, 32),
          SECTION(0, SHT_NOTE, note, 20),
          SECTION(1, SHT_PROGBITS, link, 8) },
        { PT_NOTE, .p_offset = offsetof(Image, note), .p_filesz = 20 },
        { 4, 4, NT_GNU_BUILD_ID },
        "GNU\0\x01\x23\xab\xcd",
        "\0.gnu_debuglink",
        "a.dbg",
    };

    image.header.e_ident[EI_CLASS] = ELFCLASS64;
    image.header.e_ident[EI_DATA] = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? ELFDATA2LSB : ELFDATA2MSB;
    return image;
}

static int summarize(const Image *image, size_t length, ElfSummary *ret)
{
    CLEANUP(closep) int fd = memfd_create("elf", MFD_CLOEXEC);

    ck_assert(write(fd, image, length) == (ssize_t)length);
    return elf_summarize(fd, ret);
}

TEST(the_build_id_comes_from_a_section_or_a_segment)
{
    Image image = make_image();
    ElfSummary summary;

    ck_assert_int_eq(summarize(&image, sizeof image, &summary), 0);
    ck_assert(summary.is_program && !summary.has_dwarf);
    ck_assert_str_eq(summary.build_id, "0123abcd");
    ck_assert_str_eq(summary.debug_link, "a.dbg");

    image.header.e_shnum = 0;
    ck_assert_int_eq(summarize(&image, sizeof image, &summary), 0);
    ck_assert_str_eq(summary.build_id, "0123abcd");
    ck_assert_str_eq(summary.debug_link, "");
}

TEST(a_core_dump_is_refused)
{
    Image image = make_image();
    ElfSummary summary;

    image.header.e_type = ET_CORE;
    ck_assert_int_eq(summarize(&image, sizeof image, &summary), -ENOEXEC);
}

TEST(a_damaged_file_gives_a_hexadecimal_build_id_or_none)
{
    for (int round = 0; round < 300; round++) {
        Image image = make_image();
        ElfSummary summary;

        for (int64_t changes = random_range(1, 16); changes > 0; changes--)
            random_bytes((char *)&image + random_range(0, sizeof image - 1), 1);
        if (summarize(&image, round % 4 ? sizeof image : (size_t)random_range(0, sizeof image), &summary) ==
            0)
            ck_assert(strspn(summary.build_id, "0123456789abcdef") == strlen(summary.build_id));
    }
}
