/* Lets other files keep what they work out about a module or a location until it is forgotten. */
#pragma once

#include "machine/location.h"

struct naming_options;

enum attachment_slot {
    ATTACH_SOURCE,
    ATTACH_UNWIND,
    ATTACH_TYPES,
    ATTACH_ACCESS,
    ATTACH_LISP,
    ATTACH_LOCATION_COUNT, /* Only modules have the slots from here on. */
    ATTACH_RELOCATIONS = ATTACH_LOCATION_COUNT,
    ATTACH_COUNT
};

struct attachment_type {
    enum attachment_slot slot;
    struct error *(*create)(const struct module *module, void **out);
    void (*destroy)(void *attachment);
};

/* Creates it on first use, once, while other threads wait. After that, one atomic load. */
struct error *module_attachment(const struct module *module, const struct attachment_type *type,
                                void **out);

/* NULL at first. The owner of the slot keeps the memory, usually in its module's attachment. */
_Atomic(const void *) *location_attachment(const struct location *location,
                                           enum attachment_slot slot);

const struct naming_options *module_naming_options(const struct module *module);
