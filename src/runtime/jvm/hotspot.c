#include "runtime/jvm/hotspot.h"

bool hotspot_succeeded(struct hotspot *jvm, struct error *error)
{
    bool has_succeeded = !error;
    if (jvm->failure)
        error_free(error);
    else
        jvm->failure = error;
    return has_succeeded;
}

bool hotspot_allocated(struct hotspot *jvm, bool is_allocated)
{
    if (!is_allocated)
        hotspot_succeeded(jvm, error_no_memory());
    return is_allocated;
}

uint64_t hotspot_label(struct hotspot *jvm, const char *name, enum reason reason)
{
    uint32_t id = 0;
    struct runtime_function function = {name, JAVA_MODULE, .reason = reason};
    hotspot_succeeded(jvm, runtime_names_intern(jvm->process->names, &function, &id));
    return runtime_address(id, 0);
}

uint64_t hotspot_gap(struct hotspot *jvm)
{
    return hotspot_label(jvm, "[unread Java frames]", REASON_RUNTIME_UNPROVED);
}

uint64_t hotspot_certain_from(const struct hotspot *jvm, uint64_t generation)
{
    uint64_t now = jvm->vm.memory->generation;
    return generation + 1 >= now ? now + 1 : 0;
}

bool hotspot_has_ended(const struct hotspot *jvm)
{
    bool ok = true;
    vm_field(&jvm->vm, 0, CALL_STUB_RETURN, &ok);
    return !ok;
}
