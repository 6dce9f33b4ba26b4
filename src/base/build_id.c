#include "base/build_id.h"

#include <stdio.h>
#include <string.h>

struct build_id build_id_from(const void *bytes, size_t size)
{
    struct build_id id = {.size = (uint8_t)MIN(size, BUILD_ID_MAX)};
    if (id.size)
        memcpy(id.bytes, bytes, id.size);
    return id;
}

bool build_id_matches(const struct build_id *recorded, const struct build_id *actual)
{
    if (!recorded->size || !actual->size)
        return false;
    if (recorded->size != actual->size && recorded->size != BUILD_ID_RECORDED)
        return false;
    for (size_t i = 0; i < recorded->size; i++)
        if (recorded->bytes[i] != (i < actual->size ? actual->bytes[i] : 0))
            return false;
    return true;
}

const char *build_id_format(const struct build_id *id, char text[BUILD_ID_TEXT_SIZE])
{
    text[0] = 0;
    for (size_t i = 0; i < id->size; i++)
        snprintf(text + 2 * i, 3, "%02x", id->bytes[i]);
    return text;
}
