/* The static probes (SDT, USDT) that an ELF file declares in .note.stapsdt. */
#pragma once

#include "object/elf_image.h"

/* Its strings are the image's. */
struct sdt_marker {
    const char *provider, *name;
    const char *arguments; /* assembler operands, such as "-4@%edi 8@16(%rsp)" */
    uint64_t address;
    uint64_t semaphore; /* the address of a count of listeners, or 0 */
};
typedef VEC(struct sdt_marker) sdt_marker_vec;

/* Appends the markers in the file's order. A damaged note ends the list. */
struct error *sdt_markers_read(const struct elf_image *image, sdt_marker_vec *out);
