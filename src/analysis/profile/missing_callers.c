#include "analysis/profile/missing_callers.h"

#include "arch/registers.h"
#include "base/sort.h"
#include "debuginfo/frame_rule.h"
#include "object/elf_files.h"

/* The hottest functions are examined, each at a few places, since a prologue has no frame yet. */
enum { EXAMINED_FUNCTIONS = 32, PROBES = 4, NOTABLE_FRACTION = 5, COLD_FRACTION = 1000 };

static bool rule_keeps_frame(const struct frame_rule *rule, enum arch arch)
{
    const struct register_file *file = register_file_of(arch);
    unsigned fp = file->registers[file->fp].dwarf;
    /* On aarch64 the rules go by the stack pointer in any case, and a leaf needs no frame. */
    if (arch == ARCH_AARCH64)
        return !frame_rule_for(rule, rule->return_column) || frame_rule_for(rule, fp);
    return rule->cfa.kind != VALUE_IN_REGISTER || rule->cfa.source == fp;
}

/* Sets `*is_frameless` only if the unwind table proves it. */
static struct error *examine(const struct location *location, bool *is_frameless)
{
    const struct function *function = location->function;
    struct elf_object *object = NULL;
    const struct frame_table *table = NULL;
    uint64_t bias = 0;
    if (function && location->module->kind == MODULE_FILE)
        TRY(module_elf(location->module, &object, &bias));
    if (!object || !register_file_of(elf_object_arch(object))->count)
        return NULL;
    TRY(elf_object_eh_frame(object, &table));
    for (unsigned i = 1; i <= PROBES; i++) {
        uint64_t address = function->start + function->size * i / (PROBES + 1) - bias;
        struct frame_entry entry;
        struct frame_rule_buffer found;
        if (!frame_table_find(table, address, &entry) ||
            !frame_rule_at(&table->section, &entry, address, &found) ||
            rule_keeps_frame(&found.rule, elf_object_arch(object)))
            return NULL;
    }
    *is_frameless = true;
    return NULL;
}

static struct error *find_frameless(const struct profile *profile, const u64_vec *of_function,
                                    struct missing_callers *out)
{
    AUTO(vec) VEC(struct keyed) hottest = {0};
    AUTO(vec) byte_vec is_listed = {0};
    TRY_ALLOC(VEC_RESIZE(&is_listed, of_function->count));
    for (size_t i = 0; i < profile->sites.count; i++) {
        uint32_t id = profile->sites.items[i].frame.function->id;
        if (of_function->items[id] > out->samples / COLD_FRACTION && !is_listed.items[id])
            TRY_ALLOC(VEC_PUSH(&hottest, (struct keyed){~of_function->items[id], i}));
        is_listed.items[id] = true;
    }
    TRY_ALLOC(sort_keyed(hottest.items, hottest.count));
    uint64_t examined = 0, frameless = 0, most = 0;
    const struct profile_function *named = NULL;
    /* Ties are all examined or all left out, so that the result does not depend on their order. */
    uint64_t least =
        hottest.count > EXAMINED_FUNCTIONS ? ~hottest.items[EXAMINED_FUNCTIONS].key : 0;
    for (size_t i = 0; i < hottest.count && ~hottest.items[i].key > least; i++) {
        const struct profile_site *site = &profile->sites.items[hottest.items[i].value];
        uint64_t samples = ~hottest.items[i].key;
        bool is_frameless = false;
        TRY(examine(site->location, &is_frameless));
        examined += samples;
        frameless += is_frameless ? samples : 0;
        if (is_frameless && (!named || (samples == most && profile_function_compare(
                                                               site->frame.function, named) < 0))) {
            named = site->frame.function;
            most = samples;
        }
    }
    out->frameless = frameless > examined / NOTABLE_FRACTION ? named : NULL;
    return NULL;
}

/* Marks the stacks whose outermost frame says that the kernel's limit was reached. */
static struct error *mark_limited(const struct profile *profile, byte_vec *is_limited)
{
    uint32_t cut = 0;
    for (; cut < profile->sites.count; cut++) {
        const struct profile_site *site = &profile->sites.items[cut];
        if (!site->location && site->frame.function->start == STACK_CUT_KERNEL_LIMIT)
            break;
    }
    if (cut == profile->sites.count)
        return NULL;
    TRY_ALLOC(VEC_RESIZE(is_limited, profile->stacks.count));
    for (size_t i = 1; i < profile->stacks.count; i++) {
        const struct stack_node *stack = &profile->stacks.items[i];
        is_limited->items[i] = stack->site == cut || is_limited->items[stack->caller];
    }
    return NULL;
}

struct error *profile_missing_callers(const struct profile *profile, struct missing_callers *out)
{
    AUTO(vec) byte_vec is_limited = {0};
    AUTO(vec) u64_vec of_site = {0};
    AUTO(vec) u64_vec of_function = {0};
    *out = (struct missing_callers){0};
    bool has_chains = false;
    VEC_EACH (event, &profile->events)
        has_chains |= event->has_kernel_chains;
    if (!has_chains)
        return NULL;
    TRY(mark_limited(profile, &is_limited));
    TRY_ALLOC(VEC_RESIZE(&of_site, profile->sites.count) &&
              VEC_RESIZE(&of_function, profile->functions.count));
    VEC_EACH (entry, &profile->entries) {
        if (!profile->events.items[profile->contexts.items[entry->context].event].has_kernel_chains)
            continue;
        out->samples += entry->tally.samples;
        of_site.items[entry->site] += entry->tally.samples;
        if (is_limited.count && is_limited.items[entry->stack])
            out->at_kernel_limit += entry->tally.samples;
    }
    for (size_t i = 0; i < of_site.count; i++)
        of_function.items[profile->sites.items[i].frame.function->id] += of_site.items[i];
    return find_frameless(profile, &of_function, out);
}
