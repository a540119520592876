#include "symbolize/unpack.h"

#include <gelf.h>
#include <lzma.h>
#include <zstd.h>

#include "base/buffer.h"

enum {
    COMPRESSED_BY_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older headers lack */
    MAX_UNPACKED_BYTES = 1 << 30,
};

Elf_Scn *section_find(Elf *elf, const char *name)
{
    GElf_Shdr header;
    size_t names;

    if (elf_getshdrstrndx(elf, &names) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS &&
            streq(elf_strptr(elf, names, header.sh_name) ?: "", name))
            return section;
    return NULL;
}

static void unpack_zstd(Elf *elf, Elf_Scn *section)
{
    size_t skipped = gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT);
    GElf_Chdr packing;
    GElf_Shdr header;
    Elf_Data *data;

    if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_COMPRESSED) ||
        !gelf_getchdr(section, &packing) || packing.ch_type != COMPRESSED_BY_ZSTD ||
        packing.ch_size > MAX_UNPACKED_BYTES || !(data = elf_getdata(section, NULL)) ||
        data->d_size < skipped)
        return;

    size_t size = (size_t)packing.ch_size;
    CLEANUP(freep) char *bytes = malloc(size + 1);
    header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
    header.sh_size = size;
    if (!bytes ||
        ZSTD_decompress(bytes, size, (char *)data->d_buf + skipped, data->d_size - skipped) != size ||
        !gelf_update_shdr(section, &header))
        return;
    data->d_buf = TAKE_POINTER(bytes);
    data->d_size = size;
    data->d_type = ELF_T_BYTE;
}

void unpack_zstd_sections(Elf *elf)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        unpack_zstd(elf, section);
}

Elf *unpack_debugdata(Elf *elf)
{
    Elf_Data *data = elf_rawdata(section_find(elf, ".gnu_debugdata"), NULL);
    CLEANUP(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
    CLEANUP(buffer_done) Buffer image = { 0 };
    uint8_t block[16 << 10];

    if (!data)
        return NULL;
    lzma_ret r = lzma_stream_decoder(&stream, MAX_UNPACKED_BYTES, 0);
    stream.next_in = data->d_buf;
    stream.avail_in = data->d_size;
    while (r == LZMA_OK && !image.failed && image.length < MAX_UNPACKED_BYTES) {
        stream.next_out = block;
        stream.avail_out = sizeof block;
        r = lzma_code(&stream, LZMA_FINISH);
        buffer_append(&image, block, sizeof block - stream.avail_out);
    }
    return r == LZMA_STREAM_END && !image.failed ? elf_memory(TAKE_POINTER(image.data), image.length) : NULL;
}
