/* The sort keys of --mem-mode: the data that a sample used, and how the access went. */
#pragma once

#include "analysis/profile/sample_key.h"
#include "machine/heap_history.h"

/* NULL if `name` is none of them. */
const struct sample_key *memory_key_find(const char *name);

/* What symbol_daddr and dso_daddr show of a sample, without a location for each bare address. */
struct data_symbol {
    const struct module *module; /* NULL if there is no address */
    uint64_t value;              /* for the key's `describe`, or else the bare address */
    bool is_bare, in_kernel;
};

struct error *hit_data_symbol(const struct hit *hit, struct data_symbol *out);
void bare_address_describe(uint64_t address, bool in_kernel, struct output *out);

/* The default --sort for this recording. ERROR_NOT_FOUND if it can give no data addresses. */
struct error *memory_default_keys(const struct recording *recording, bool has_log,
                                  const char **keys);
#define memory_default_sort(recording, keys) memory_default_keys(recording, false, keys)
