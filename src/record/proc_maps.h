/* A live process's mappings, in the form that the kernel's MMAP2 records give them. */
#pragma once

#include "perfdata/record.h"

/* The mapping's path lasts until the visitor returns. */
typedef struct error *mapping_visitor(void *context, const struct mmap_record *mapping);

/* Visits them in order of address. A process that is gone has none. */
struct error *proc_maps_each(int32_t pid, mapping_visitor *visit, void *context);

/* Reads one line of a maps file, without its newline. The line is changed, and holds the path. */
bool proc_maps_parse_line(char *line, struct mmap_record *mapping);
