/*
 * A list of kernel symbols in the format of /proc/kallsyms or System.map. Addresses are the list's
 * own. Not thread-safe, since a search may read more of it.
 */
#pragma once

#include "object/symbol.h"

struct kallsyms;

/*
 * Takes `fd`. The kernel spends tens of milliseconds on writing /proc/kallsyms, so a list that is
 * known to be `in_order` is read only as far as each question needs.
 */
struct error *kallsyms_open(int fd, const char *path, bool in_order, struct kallsyms **out);
/* Has the running kernel's list answer by queries, if this process may make them. */
struct error *kallsyms_use_queries(struct kallsyms *list);
void kallsyms_close(struct kallsyms *list);
DEFINE_CLEANUP(kallsyms, kallsyms_close)

/* Returns whether it has no symbol with an address, as under kernel.kptr_restrict. */
bool kallsyms_is_hidden(const struct kallsyms *list);
/* Of a symbol in the kernel proper; 0 if there is none. */
struct error *kallsyms_address_of(struct kallsyms *list, const char *name, uint64_t *out);
/* Of the first function of `module`; 0 if there is none. It is quick if that is `expected`. */
struct error *kallsyms_module_start(struct kallsyms *list, const char *module, uint64_t expected,
                                    uint64_t *out);

/* In `module`, or in the kernel proper if that is NULL. `out->source` is SOURCE_NONE for none. */
struct error *kallsyms_find(struct kallsyms *list, const char *module, uint64_t address,
                            bool only_code, struct symbol *out);
