/* The checksums that locus stores with what it writes. docs/file-format.md says where they are. */
#pragma once

#include "base/cursor.h"

/* Returns the low half of the bytes' 64-bit XXH3 hash. */
uint32_t checksum_of(struct bytes bytes);

/* The CHECKSUMS section is a list of these, followed by the checksum of the list. */
struct section_checksum {
    uint32_t id; /* This is a feature's, or CHECKSUM_OF_EVENTS. */
    uint32_t checksum;
};

/* This stands for the event ids and attrs, which lie between the file's header and its features. */
enum { CHECKSUM_OF_EVENTS = 0 };

/* Returns false unless `section` ends in the checksum of all that comes before. */
bool checksums_are_sound(struct cursor section);
/* Returns false only if a sound CHECKSUMS section lists `id` with another checksum. */
bool checksums_accept(struct cursor section, uint32_t id, struct bytes contents);
