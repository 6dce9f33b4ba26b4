/* Names data and decodes accesses, once for each location. Implements code_access.h too. */
#include "machine/data/data_name.h"

#include "debuginfo/referent.h"
#include "machine/attachment.h"
#include "machine/data/code_access.h"
#include "machine/data/data_notes.h"
#include "machine/source.h"
#include "object/function_flows.h"

#include <stdatomic.h>

/* What is kept for one module. Its mutex is taken before the debuginfo's. */
struct knowledge {
    pthread_mutex_t mutex;
    struct arena arena;
    struct function_flows flows; /* its object is NULL if the file cannot be had */
    struct globals globals;
    uint64_t bias;
    bool is_open;
};

static struct error *knowledge_create(UNUSED const struct module *module, void **out)
{
    struct knowledge *knowledge = calloc(1, sizeof *knowledge);
    TRY_ALLOC(knowledge);
    pthread_mutex_init(&knowledge->mutex, NULL);
    *out = knowledge;
    return NULL;
}

static void knowledge_destroy(void *attachment)
{
    struct knowledge *knowledge = attachment;
    function_flows_cleanup(&knowledge->flows);
    globals_cleanup(&knowledge->globals);
    arena_cleanup(&knowledge->arena);
    pthread_mutex_destroy(&knowledge->mutex);
    free(knowledge);
}

static struct error *knowledge_of(const struct module *module, struct knowledge **out)
{
    static const struct attachment_type type = {ATTACH_TYPES, knowledge_create, knowledge_destroy};
    void *attachment = NULL;
    TRY(module_attachment(module, &type, &attachment));
    *out = attachment;
    return NULL;
}

static struct error *open_files(struct knowledge *knowledge, const struct module *module)
{
    if (knowledge->is_open)
        return NULL;
    TRY(module_elf(module, &knowledge->flows.object, &knowledge->bias));
    if (knowledge->flows.object)
        TRY(module_debuginfo(module, &knowledge->globals.info));
    knowledge->is_open = true;
    return NULL;
}

/* Something to lock when a module has no DWARF. */
static pthread_mutex_t *dwarf_mutex(struct knowledge *knowledge, pthread_mutex_t *spare)
{
    return knowledge->globals.info ? debuginfo_mutex(knowledge->globals.info) : spare;
}

static bool keep_text(struct arena *arena, struct output *text, const char **out)
{
    return output_text(text) && (*out = arena_string(arena, text->data));
}

static bool keep_type(struct arena *arena, Dwarf_Die *type, const char **out)
{
    AUTO(output) struct output text = {0};
    type_format(type, &text);
    return keep_text(arena, &text, out);
}

static struct error *name_typed(struct arena *arena, struct referent *referent,
                                struct data_name *name)
{
    AUTO(output) struct output member = {0};
    struct type_place field;
    TRY_ALLOC(keep_type(arena, &referent->place.type, &name->type));
    if (!type_find_field(&referent->place, &member, &field))
        return NULL;
    name->offset = referent->place.offset;
    name->field_offset = field.offset;
    TRY_ALLOC(keep_text(arena, &member, &name->member) &&
              keep_type(arena, &field.type, &name->field_type));
    return NULL;
}

static struct error *name_referent(struct arena *arena, struct referent *referent,
                                   const struct data_name **out)
{
    struct data_name name = {.is_thread_local = referent->is_thread_local};
    *out = NULL;
    if (referent->has_type)
        TRY(name_typed(arena, referent, &name));
    else if (referent->variable && !referent->place.stride)
        name.field_offset = referent->place.offset;
    /* A place outside the type shows that the pointer was cast, so the type says nothing. */
    if (!referent->variable && !name.member)
        return NULL;
    TRY_ALLOC(name.path =
                  arena_printf(arena, "%s%s", referent->variable ?: name.type, name.member ?: ""));
    TRY_ALLOC(*out = arena_copy(arena, &name, sizeof name));
    return NULL;
}

static struct error *name_from_dwarf(struct knowledge *knowledge, const struct location *location,
                                     const struct data_name **out)
{
    const struct function *variable = location->function;
    struct symbol symbol = {variable->start - knowledge->bias, variable->size};
    struct referent referent;
    HOLD(debuginfo_mutex(knowledge->globals.info));
    TRY(referent_of_symbol(&knowledge->globals, STORAGE_STATIC, &symbol,
                           location->address - variable->start, &referent));
    /* DWARF gives "count" where the symbol says "Pool::count"; gcc's symbol may be "count.0". */
    if (!referent.variable || !strncmp(variable->raw_name, "_Z", 2) ||
        !strncmp(variable->raw_name, "_R", 2))
        referent.variable = function_name(variable);
    if (!referent.has_type)
        return NULL;
    TRY(name_referent(&knowledge->arena, &referent, out));
    return data_notes_write_name(location, *out);
}

struct error *location_data_name(const struct location *location, const struct data_name **out)
{
    static const struct data_name nothing;
    *out = NULL;
    if (!location->function || location->kind != ADDRESS_DATA)
        return NULL;
    _Atomic(const void *) *slot = location_attachment(location, ATTACH_TYPES);
    const struct data_name *name = atomic_load(slot);
    if (!name) {
        struct knowledge *knowledge = NULL;
        TRY(knowledge_of(location->module, &knowledge));
        HOLD(&knowledge->mutex);
        TRY(data_notes_read_name(location, &knowledge->arena, &name));
        if (!name)
            TRY(open_files(knowledge, location->module));
        if (!name && knowledge->globals.info)
            TRY(name_from_dwarf(knowledge, location, &name));
        atomic_store(slot, name ? name : &nothing);
    }
    *out = name == &nothing ? NULL : name;
    return NULL;
}

static struct error *decode_access(struct knowledge *knowledge, const struct location *location,
                                   enum access_timing timing, struct code_access *out)
{
    const struct code_flow *flow = NULL;
    TRY(open_files(knowledge, location->module));
    uint64_t address = location->address - knowledge->bias;
    if (knowledge->flows.object)
        TRY(function_flows_find(&knowledge->flows, address, &flow));
    if (!flow)
        return NULL;
    *out = (struct code_access){timing == ACCESS_BEFORE ? access_plan_before(flow, address)
                                                        : access_plan_at(flow, address)};

    pthread_mutex_t spare = PTHREAD_MUTEX_INITIALIZER;
    HOLD(dwarf_mutex(knowledge, &spare));
    for (unsigned i = 0; i < out->plan.arrival_count; i++) {
        const struct arrival *arrival = &out->plan.arrivals[i];
        size_t index = 0;
        struct referent referent;
        if (arrival->inference == INFERENCE_IRREGULAR ||
            !code_flow_find(flow, address + (uint64_t)arrival->distance, &index))
            continue;
        TRY(referent_of_operand(knowledge->flows.object, &knowledge->globals, flow, index,
                                &referent));
        TRY(name_referent(&knowledge->arena, &referent, &out->names[i]));
    }
    return data_notes_write_access(location, timing, out);
}

struct error *location_access(const struct location *location, enum access_timing timing,
                              const struct code_access **out)
{
    /* A code location has no use for the slot in which a data location keeps its name. */
    _Atomic(const void *) *slot =
        location_attachment(location, timing == ACCESS_BEFORE ? ATTACH_ACCESS : ATTACH_TYPES);
    *out = atomic_load(slot);
    if (*out)
        return NULL;
    struct knowledge *knowledge = NULL;
    TRY(knowledge_of(location->module, &knowledge));
    HOLD(&knowledge->mutex);
    *out = atomic_load(slot);
    if (*out)
        return NULL;
    struct code_access *access = ARENA_NEW(&knowledge->arena, struct code_access);
    TRY_ALLOC(access);
    TRY(data_notes_read_access(location, timing, &knowledge->arena, access));
    /* There may be DWARF now that the recorder did not have. */
    if (access->plan.refusal == INFERENCE_NO_CODE ||
        (access->plan.arrival_count && !access->names[0]))
        TRY(decode_access(knowledge, location, timing, access));
    atomic_store(slot, access);
    *out = access;
    return NULL;
}
