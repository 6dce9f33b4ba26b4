/* The arguments of an SDT marker: from assembler operands to the kernel's syntax. */
#pragma once

#include "base/output.h"
#include "probe/probe_points.h"

/* Like probe_arguments_write. They are named arg1 and so on; one that cannot be read is left out.
 */
struct error *marker_arguments_write(struct probe_target *target, const struct probe_point *points,
                                     size_t count, struct output *texts, struct output *names);
