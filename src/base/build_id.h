/* A build id. Longer ones are cut, which is harmless: perf.data keeps only 20 bytes. */
#pragma once

#include "base/macros.h"

enum { BUILD_ID_MAX = 64, BUILD_ID_RECORDED = 20, BUILD_ID_TEXT_SIZE = 2 * BUILD_ID_MAX + 1 };

struct build_id {
    uint8_t size; /* It is 0 if there is no id. */
    uint8_t bytes[BUILD_ID_MAX];
};

struct build_id build_id_from(const void *bytes, size_t size);
/* Compares two ids, allowing for `recorded` having been cut, or padded with zeros, to 20 bytes. */
bool build_id_matches(const struct build_id *recorded, const struct build_id *actual);
const char *build_id_format(const struct build_id *id, char text[BUILD_ID_TEXT_SIZE]);
