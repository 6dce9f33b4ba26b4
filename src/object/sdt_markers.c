#include "object/sdt_markers.h"

enum { NOTE_TYPE_SDT = 3, NOTE_ALIGNMENT = 4 };

struct error *sdt_markers_read(const struct elf_image *image, sdt_marker_vec *out)
{
    static const char owner[] = "stapsdt";
    const struct elf_section *notes = elf_image_section(image, ".note.stapsdt");
    const struct elf_section *base = elf_image_section(image, ".stapsdt.base");
    if (!notes)
        return NULL;
    struct cursor in = elf_image_cursor(image, notes->stored);
    while (cursor_left(&in)) {
        uint64_t owner_size = cursor_u32(&in), size = cursor_u32(&in);
        uint32_t type = cursor_u32(&in);
        const uint8_t *name = cursor_take(&in, ALIGN_UP(owner_size, NOTE_ALIGNMENT));
        struct cursor body = cursor_slice(&in, ALIGN_UP(size, NOTE_ALIGNMENT));
        if (!name || type != NOTE_TYPE_SDT || owner_size != sizeof owner ||
            memcmp(name, owner, sizeof owner) != 0)
            continue;
        struct sdt_marker marker = {.address = elf_image_word(image, &body)};
        /* Prelinking moves the sections and leaves the notes as they were. */
        uint64_t linked_base = elf_image_word(image, &body);
        uint64_t shift = base && linked_base ? base->address - linked_base : 0;
        marker.semaphore = elf_image_word(image, &body);
        marker.provider = cursor_string(&body);
        marker.name = cursor_string(&body);
        marker.arguments = cursor_string(&body);
        if (body.overrun)
            break;
        marker.address += shift;
        marker.semaphore += marker.semaphore ? shift : 0;
        TRY_ALLOC(VEC_PUSH(out, marker));
    }
    return NULL;
}
