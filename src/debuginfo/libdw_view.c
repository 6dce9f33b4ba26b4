/*
 * libdw takes only sections that libelf has read from a file. So libelf writes a skeleton whose
 * sections hold one byte each, reads it back, and then has their data replaced.
 */
#include "debuginfo/libdw_view.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <sys/mman.h>

static bool add_section(Elf *elf, size_t name, uint32_t type, struct bytes contents)
{
    Elf_Scn *section = elf_newscn(elf);
    Elf_Data *data = section ? elf_newdata(section) : NULL;
    if (!data)
        return false;
    data->d_buf = (void *)contents.data;
    data->d_size = contents.size;
    GElf_Shdr header = {.sh_name = (uint32_t)name, .sh_type = type, .sh_size = contents.size};
    return gelf_update_shdr(section, &header);
}

static bool write_skeleton(Elf *elf, const struct elf_image *image,
                           const struct dwarf_sections *sections)
{
    GElf_Ehdr header;
    AUTO(vec) byte_vec names = {0};
    if (!elf || !gelf_newehdr(elf, image->is_64 ? ELFCLASS64 : ELFCLASS32) ||
        !gelf_getehdr(elf, &header) || !VEC_PUSH(&names, 0))
        return false;
    header.e_ident[EI_DATA] = image->bytes.data[EI_DATA] == ELFDATA2MSB ? ELFDATA2MSB : ELFDATA2LSB;
    header.e_machine = image->machine;
    header.e_shstrndx = 1;
    for (unsigned i = 0; i < DEBUG_SECTION_COUNT; i++) {
        const char *name = dwarf_section_name(i);
        if (!sections->of[i].size)
            continue;
        if (!add_section(elf, names.count, SHT_PROGBITS, (struct bytes){sections->of[i].data, 1}) ||
            !VEC_APPEND(&names, name, strlen(name) + 1))
            return false;
        header.e_shstrndx++;
    }
    return add_section(elf, 0, SHT_STRTAB, (struct bytes){names.items, names.count}) &&
           gelf_update_ehdr(elf, &header) && elf_update(elf, ELF_C_WRITE) > 0;
}

static bool replace_data(Elf *elf, const struct dwarf_sections *sections)
{
    Elf_Scn *section = NULL;
    for (unsigned i = 0; i < DEBUG_SECTION_COUNT; i++) {
        if (!sections->of[i].size)
            continue;
        section = elf_nextscn(elf, section);
        /* libdw asks for the first since elfutils 0.189, and for the second before. */
        Elf_Data *raw = elf_rawdata(section, NULL);
        Elf_Data *translated = elf_getdata(section, NULL);
        if (!raw || !translated)
            return false;
        raw->d_buf = translated->d_buf = (void *)sections->of[i].data;
        raw->d_size = translated->d_size = sections->of[i].size;
    }
    return true;
}

struct error *libdw_view_open(struct libdw_view *view, const struct elf_image *image,
                              const struct dwarf_sections *sections, const struct notes *notes)
{
    AUTO(fd) int fd = memfd_create("locus-dwarf", MFD_CLOEXEC);
    if (fd < 0)
        return error_errno(errno, "cannot read the DWARF of %s", image->path);
    elf_version(EV_CURRENT);
    Elf *writer = elf_begin(fd, ELF_C_WRITE, NULL);
    bool is_written = write_skeleton(writer, image, sections);
    elf_end(writer);
    TRY_ALLOC(is_written && (view->elf = elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL)));
    TRY_ALLOC(replace_data(view->elf, sections));

    /* The skeleton is mapped. libdw uses the descriptor only to learn where .dwo files may be. */
    AUTO(fd) int original = -1;
    error_free(file_open_regular(image->path, &original));
    if (original >= 0)
        dup3(original, fd, O_CLOEXEC);
    view->dwarf = dwarf_begin_elf(view->elf, DWARF_C_READ, NULL);
    elf_cntl(view->elf, ELF_C_FDDONE);
    if (!view->dwarf)
        note(notes, NOTE_WARNING, "the DWARF of %s cannot be read: %s", image->path,
             dwarf_errmsg(-1));
    return NULL;
}

void libdw_view_cleanup(struct libdw_view *view)
{
    dwarf_end(view->dwarf);
    elf_end(view->elf);
    *view = (struct libdw_view){0};
}
