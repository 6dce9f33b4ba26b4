#include "perfdata/checksum.h"

/* Where the library picks the widest vectors at run time, it is three times as fast. */
#ifdef HAVE_XXH_DISPATCH
#include <xxh_x86dispatch.h>
#else
#define XXH_INLINE_ALL
#include <xxhash.h>
#endif

uint32_t checksum_of(struct bytes bytes)
{
    return (uint32_t)XXH3_64bits(bytes.data, bytes.size);
}

bool checksums_are_sound(struct cursor section)
{
    struct bytes list = {.size = cursor_left(&section) - sizeof(uint32_t)};
    list.data = cursor_take(&section, list.size);
    return list.data && cursor_u32(&section) == checksum_of(list);
}

bool checksums_accept(struct cursor section, uint32_t id, struct bytes contents)
{
    if (!checksums_are_sound(section))
        return true;
    while (cursor_left(&section) >= sizeof(struct section_checksum)) {
        uint32_t listed = cursor_u32(&section);
        uint32_t checksum = cursor_u32(&section);
        if (listed == id)
            return checksum == checksum_of(contents);
    }
    return true;
}
