#include "runtime/dotnet/frames.h"

#include "unwind/code_rules.h"

#include <fnmatch.h>
#include <sys/mman.h>

enum { CODE_BEFORE = 1024, CODE_AFTER = 4096, RULES_MAX = 1 << 14 };

struct known_rule {
    uint64_t instructions; /* These bytes tell the code from later code at its address. */
    bool is_found;
    struct frame_rule_buffer buffer;
};

void dotnet_frames_cleanup(struct dotnet_frames *frames)
{
    TABLE_EACH (slot, &frames->rules)
        free(table_slot_pointer(slot));
    table_cleanup(&frames->rules);
    frames->rules = (struct table){0};
}

/* Compiled methods are in anonymous memory or a memfd, and precompiled ones in their assembly. */
static bool is_managed(const struct module *module)
{
    return module->kind == MODULE_GENERATED ||
           !fnmatch("@(/memfd:doublemapper*|*.dll|*.dll ?deleted?)", module->path, FNM_EXTMATCH);
}

static bool read_rule(struct remote *memory, const struct provider_step *step,
                      struct frame_rule_buffer *out)
{
    uint8_t code[CODE_BEFORE + CODE_AFTER];
    const struct mapping *mapping = moment_mapping(step->moment, step->pc);
    if (!mapping)
        return false;
    size_t before = MIN(step->pc - mapping->start, CODE_BEFORE);
    size_t size = before + MIN(mapping->end - step->pc, CODE_AFTER);
    return remote_read_now(memory, step->pc - before, code, size) &&
           rule_from_code(ARCH_X86_64, (struct bytes){code, size}, before, false, out);
}

static struct error *rule_at(struct dotnet_frames *frames, const struct provider_step *step,
                             const struct frame_rule **out)
{
    bool is_read = true;
    uint64_t instructions = remote_u64(frames->memory, step->pc, &is_read);
    if (frames->rules.count >= RULES_MAX)
        dotnet_frames_cleanup(frames);
    struct known_rule *known = table_get_pointer(&frames->rules, step->pc);
    if (!known && is_read) {
        AUTO(heap) struct known_rule *added = malloc(sizeof *added);
        TRY_ALLOC(added && table_put_pointer(&frames->rules, step->pc, added));
        known = TAKE(added);
        known->instructions = ~instructions;
    }
    if (is_read && known->instructions != instructions) {
        known->instructions = instructions;
        known->is_found = read_rule(frames->memory, step, &known->buffer);
    }
    *out = known && known->is_found ? &known->buffer.rule : NULL;
    return NULL;
}

/* Changes nothing but the outcome unless the rule leads to code. */
static bool try_rule(struct provider_step *step, const struct frame_rule *rule)
{
    struct frame_state caller = *step->state;
    enum frame_result result = frame_step(&caller, rule);
    const struct mapping *mapping =
        result ? NULL : moment_mapping(step->moment, caller.values[caller.pc_column]);
    step->outcome = result == FRAME_NO_BYTES ? STEP_NO_BYTES : STEP_FAILED;
    if (!mapping || !(mapping->prot & PROT_EXEC))
        return false;
    *step->state = caller;
    step->outcome = STEP_TAKEN;
    return true;
}

struct error *dotnet_frames_step(struct dotnet_frames *frames, struct provider_step *step)
{
    if (!is_managed(step->location->module))
        return NULL;
    const struct frame_rule *rule = NULL;
    TRY(rule_at(frames, step, &rule));
    if (rule && try_rule(step, rule))
        return NULL;
    /* Sampled code that never returns is a stub, which jumps on with its caller's stack. */
    struct frame_rule_buffer buffer;
    if (!rule && !step->is_caller && rule_at_entry(ARCH_X86_64, &buffer) &&
        try_rule(step, &buffer.rule))
        return NULL;
    if (rule_of_frame_pointer(ARCH_X86_64, &buffer))
        try_rule(step, &buffer.rule);
    return NULL;
}
