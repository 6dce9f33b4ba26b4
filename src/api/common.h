/* What the public handles share: errors, options and locations as callers see them. */
#pragma once

#include "base/arena.h"
#include "machine/machine.h"

#include <locus/locus.h>

/* The public types are the inner ones under other names, so that callers cannot see inside. */
static inline struct locus_error *public_error(struct error *error)
{
    return (struct locus_error *)error;
}

static inline const struct locus_location *public_location(const struct location *location)
{
    return (const struct locus_location *)location;
}

/*
 * Copies a caller's size-prefixed options, which may be NULL, into our zeroed struct. They may be
 * from an older header, or from a newer one if they leave what we do not know at zero.
 */
struct error *copy_sized_options(void *ours, size_t our_size, const void *theirs);

/* Passes warnings to the caller. It must not move, since `notes` points to it. */
struct warning_relay {
    struct notes notes;
    locus_warning_handler *warn;
    void *context;
};

void warning_relay_init(struct warning_relay *relay, locus_warning_handler *warn, void *context);

/* A handle's own copy of `struct locus_options`. Zeroed is safe to clean up. It must not move. */
struct settings {
    struct naming_options naming;
    uint64_t flags;
    struct warning_relay relay;
    struct arena strings;
};

struct error *settings_init(struct settings *settings, const struct locus_options *options);
void settings_cleanup(struct settings *settings);

struct error *resolve_for_caller(struct resolver *resolver, const struct moment *moment,
                                 enum privilege privilege, enum locus_address_kind kind,
                                 uint64_t address, const struct locus_location **out);
