/* Finds the feature sections of a file whose header is lost, by the table that precedes them. */
#pragma once

#include "perfdata/format.h"

struct found_features {
    uint64_t table_offset;                      /* The records end here. */
    struct file_section sections[FEATURE_BITS]; /* The offset of an unidentified one is 0. */
};

/* Returns true if it finds at least EVENT_DESC. The file must be in this machine's byte order. */
bool lost_header_find_features(struct bytes file, struct found_features *found);
