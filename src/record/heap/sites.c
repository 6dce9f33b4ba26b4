#include "record/heap/sites.h"

#include "analysis/heap/wrappers.h"
#include "arch/registers.h"
#include "preload/site_rule.h"
#include "unwind/rules.h"

/* Returns how many words below the CFA a register is saved, or 0 if it is not. */
static uint64_t words_below_cfa(const struct frame_rule *rule, int column)
{
    const struct value_rule *saved = frame_rule_for(rule, (unsigned)column);
    return saved && saved->kind == VALUE_AT_OFFSET && saved->offset < 0
               ? -(uint64_t)saved->offset / SITE_WORD
               : 0;
}

/* A frame that the short form cannot describe ends the walk, as if it were no wrapper's. */
static union site_rule shorten(const struct frame_rule *rule, uint64_t pc)
{
    enum arch arch = arch_of_host();
    const struct register_file *registers = register_file_of(arch);
    int fp = register_to_dwarf(arch, (unsigned)registers->fp);
    int sp = register_to_dwarf(arch, (unsigned)registers->sp);
    uint64_t fp_words = words_below_cfa(rule, fp);
    union site_rule step = {.pc = pc,
                            .cfa_words = (uint64_t)rule->cfa.offset / SITE_WORD,
                            .cfa_from_fp = rule->cfa.source == fp,
                            .fp_words = fp_words};
    bool fits = rule->cfa.kind == VALUE_IN_REGISTER &&
                (step.cfa_from_fp || rule->cfa.source == sp) &&
                (int64_t)step.cfa_words * SITE_WORD == rule->cfa.offset &&
                step.fp_words == fp_words && (fp_words || !frame_rule_for(rule, (unsigned)fp)) &&
                words_below_cfa(rule, rule->return_column) == site_rule_return_words(step);
    return fits ? step : (union site_rule){.pc = pc};
}

/* Resolving the site also has its name stored in the recording. */
static struct error *find_rule(struct resolver *resolver, const struct moment *moment, uint64_t pc,
                               union site_rule *out)
{
    const struct location *call = NULL;
    const struct location_rule *rule = NULL;
    bool is_wrapper = false;
    TRY(resolve(resolver, moment, PRIVILEGE_USER, ADDRESS_CODE, pc - 1, &call));
    TRY(location_is_in_wrapper(call, &is_wrapper));
    if (is_wrapper)
        TRY(location_rule(call, arch_of_host(), true, &rule));
    *out = rule && rule->origin == RULE_FROM_TABLE ? shorten(&rule->rule, pc)
                                                   : (union site_rule){.pc = pc};
    return NULL;
}

struct error *sites_walk(struct resolver *resolver, const struct moment *moment,
                         struct heap_region *region, struct bytes body, uint64_t *site)
{
    struct heap_frame frame = {0};
    *site = 0;
    if (body.size < sizeof frame)
        return NULL;
    memcpy(&frame, body.data, sizeof frame);
    uint64_t first_sp = frame.sp;
    for (unsigned hops = 0; hops < SITE_HOPS_MAX; hops++) {
        union site_rule rule = site_rule_find(region, frame.pc);
        if (!rule.bits) {
            TRY(find_rule(resolver, moment, frame.pc, &rule));
            atomic_store_explicit(site_rule_slot(region, frame.pc), rule.bits,
                                  memory_order_relaxed);
        }
        size_t used = sizeof frame + (frame.sp - first_sp);
        if (!rule.cfa_words || !site_rule_step(rule, body.data + used, body.size - used, &frame))
            break;
    }
    *site = frame.pc;
    return NULL;
}

void sites_forget(struct heap_region *region)
{
    for (size_t i = 0; i < COUNT_OF(region->sites); i++)
        if (atomic_load_explicit(&region->sites[i], memory_order_relaxed))
            atomic_store_explicit(&region->sites[i], 0, memory_order_relaxed);
}
