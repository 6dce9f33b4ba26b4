/* The other names of a function: its aliases, and the functions that were folded into it. */
#pragma once

#include "base/vec.h"
#include "machine/location.h"

/*
 * Appends the other symbols that have the function's start and size, as they are stored. They come
 * from the recording, or else from the file, and last as long as the machine. Any thread may ask.
 */
struct error *function_aliases(const struct function *function, string_vec *names);

typedef bool name_test(const void *context, const char *name);

/*
 * Returns whether any name of the function passes the test, as it is stored or as it is shown. If
 * memory runs out, the aliases are passed over.
 */
bool function_has_name(const struct function *function, name_test *passes, const void *context);

/* While recording, this stores the aliases of a function that was just found in its file. */
struct error *aliases_keep(const struct function *function, bool is_folded);
/* Returns whether the recording says that the function at `start` was folded. */
bool aliases_show_folding(const struct module *module, uint64_t start);
