/* It builds an ELF file in libelf's memory, as a linker would, and never writes it. */
#include "debuginfo/libdw_view.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>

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

static bool build_elf(struct libdw_view *view, const struct elf_image *image,
                      const struct dwarf_sections *sections)
{
    GElf_Ehdr header;
    byte_vec *names = &view->section_names;
    if (!gelf_newehdr(view->elf, image->is_64 ? ELFCLASS64 : ELFCLASS32) ||
        !gelf_getehdr(view->elf, &header) || !VEC_PUSH(names, 0))
        return false;
    memcpy(header.e_ident, image->bytes.data, EI_NIDENT);
    header.e_machine = image->machine;
    header.e_shstrndx = 1;
    for (unsigned i = 0; i < DEBUG_ALL_SECTIONS; i++) {
        const char *name = dwarf_section_name(i);
        if (!sections->of[i].size)
            continue;
        if (!add_section(view->elf, names->count, SHT_PROGBITS, sections->of[i]) ||
            !VEC_APPEND(names, name, strlen(name) + 1))
            return false;
        header.e_shstrndx++;
    }
    return add_section(view->elf, 0, SHT_STRTAB, (struct bytes){names->items, names->count}) &&
           gelf_update_ehdr(view->elf, &header);
}

struct error *libdw_view_open(struct libdw_view *view, const struct elf_image *image,
                              const struct dwarf_sections *sections, const struct notes *notes)
{
    /* libelf wants some descriptor. From the real file's, libdw learns where .dwo files may be. */
    AUTO(fd) int fd = -1;
    error_free(file_open_regular(image->path, &fd));
    if (fd < 0 && (fd = open("/", O_PATH | O_CLOEXEC)) < 0)
        return error_errno(errno, "cannot read the DWARF of %s", image->path);
    elf_version(EV_CURRENT);
    TRY_ALLOC(view->elf = elf_begin(fd, ELF_C_WRITE, NULL));
    view->fd = take_fd(&fd);
    TRY_ALLOC(build_elf(view, image, sections));
    view->dwarf = dwarf_begin_elf(view->elf, DWARF_C_READ, NULL);
    if (!view->dwarf)
        note(notes, NOTE_WARNING, "the DWARF of %s cannot be read: %s", image->path,
             dwarf_errmsg(-1));
    return NULL;
}

void libdw_view_cleanup(struct libdw_view *view)
{
    dwarf_end(view->dwarf);
    if (view->elf) {
        elf_end(view->elf);
        close(view->fd);
    }
    vec_cleanup(&view->section_names);
    *view = (struct libdw_view){0};
}
