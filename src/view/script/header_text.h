/* What `report --header` and `script --header` say of a recording, as perf words it. */
#pragma once

#include "base/output.h"
#include "perfdata/header.h"

/* Comment lines, from "# ========" to "#". `all` adds the long sections, as perf's -I does. */
void header_text(const struct recording_header *header, bool all, struct output *out);
