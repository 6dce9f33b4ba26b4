#include "machine/aliases.h"

#include "machine/evidence/annotations.h"
#include "machine/modules.h"
#include "machine/naming/answer.h"

/* These kinds of annotation are stored in recordings. Each is at the function's first address. */
enum { ANNOTATION_ALIAS = 0x200, ANNOTATION_FOLDED };

static struct error *aliases_in_file(const struct function *function, string_vec *names)
{
    struct elf_object *elf = NULL;
    uint64_t bias = 0;
    TRY(module_elf(function->module, &elf, &bias));
    struct symbol symbol = {function->start, function->size, function->raw_name, function->source};
    return elf ? elf_object_aliases(elf, &symbol, names) : NULL;
}

static bool may_have_aliases(const struct function *function)
{
    enum module_kind kind = function->module->kind;
    return (kind == MODULE_FILE || kind == MODULE_VDSO) && !is_generated(function->source) &&
           !is_guess(function->source);
}

struct error *function_aliases(const struct function *function, string_vec *names)
{
    if (!may_have_aliases(function))
        return NULL;
    const struct module_state *state = state_of(function->module);
    size_t count = 0;
    const struct annotation *stored =
        module_annotations(function->module, function->start, ANNOTATION_ALIAS, &count);
    for (size_t i = 0; i < count; i++)
        TRY_ALLOC(VEC_PUSH(names, stored[i].text));
    const struct symbol *carried =
        state->evidence ? symbols_find(&state->evidence->symbols, function->start) : NULL;
    bool is_carried = carried && carried->name == function->raw_name;
    return count || is_carried ? NULL : aliases_in_file(function, names);
}

bool function_has_name(const struct function *function, name_test *passes, const void *context)
{
    if (passes(context, function->raw_name) || passes(context, function_name(function)))
        return true;
    const struct naming_options *options = module_naming_options(function->module);
    AUTO(vec) string_vec aliases = {0};
    error_free(function_aliases(function, &aliases));
    VEC_EACH (alias, &aliases) {
        AUTO(heap) char *plain = demangle(*alias, options->demangle_parameters);
        if (passes(context, *alias) || (plain && passes(context, plain)))
            return true;
    }
    return false;
}

struct error *aliases_keep(const struct function *function, bool is_folded)
{
    if (!module_naming_options(function->module)->gathered || !may_have_aliases(function))
        return NULL;
    AUTO(vec) string_vec aliases = {0};
    TRY(aliases_in_file(function, &aliases));
    struct location start = {.module = function->module, .address = function->start};
    VEC_EACH (alias, &aliases)
        TRY(location_annotate(&start, ANNOTATION_ALIAS, *alias));
    return is_folded ? location_annotate(&start, ANNOTATION_FOLDED, "") : NULL;
}

bool aliases_show_folding(const struct module *module, uint64_t start)
{
    return location_annotation(&(struct location){.module = module, .address = start},
                               ANNOTATION_FOLDED);
}
