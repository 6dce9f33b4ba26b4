#include "machine/runtime_functions.h"

#include "base/cursor.h"
#include "base/file.h"
#include "machine/naming/runtime_names.h"
#include "machine/state.h"

enum { TEXT_MAX = 4096 };

struct described_function {
    struct runtime_function function;
    const struct module *module;
};

static void put_text(struct output *out, const char *text)
{
    if (text)
        output_bytes(out, text, strnlen(text, TEXT_MAX));
    output_char(out, 0);
}

struct error *runtime_function_encode(uint32_t id, const struct runtime_function *function,
                                      byte_vec *records)
{
    AUTO(output) struct output payload = {0};
    output_uleb(&payload, id);
    output_uleb(&payload, function->first_line);
    output_uleb(&payload, function->reason);
    put_text(&payload, function->name);
    put_text(&payload, function->module);
    put_text(&payload, function->file);
    return extension_encode_output(EXTENSION_RUNTIME_FUNCTION, 0, &payload, records);
}

struct error *runtime_notice_encode(const struct runtime_notice *notice, byte_vec *records)
{
    AUTO(output) struct output payload = {0};
    output_uleb(&payload, (uint32_t)notice->pid);
    output_uleb(&payload, notice->reason);
    put_text(&payload, notice->runtime);
    put_text(&payload, notice->detail);
    return extension_encode_output(EXTENSION_RUNTIME_NOTICE, 0, &payload, records);
}

/* A reason from a later release still means that something is missing. */
static enum reason get_reason(struct cursor *in)
{
    uint64_t reason = cursor_uleb(in);
    return reason < REASON_COUNT ? (enum reason)reason : REASON_RUNTIME_UNPROVED;
}

static const char *get_text(struct machine *machine, struct cursor *in)
{
    return intern(&machine->strings, cursor_string(in));
}

static struct error *add_function(struct machine *machine, struct cursor *in)
{
    uint32_t id = (uint32_t)cursor_uleb(in);
    struct runtime_function function = {.first_line = (uint32_t)cursor_uleb(in)};
    function.reason = get_reason(in);
    TRY_ALLOC((function.name = get_text(machine, in)) &&
              (function.module = get_text(machine, in)) && (function.file = get_text(machine, in)));
    if (in->overrun || table_get(&machine->runtime_functions, id))
        return NULL;
    function.file = *function.file ? function.file : NULL;
    struct described_function *described = ARENA_NEW(&machine->arena, struct described_function);
    TRY_ALLOC(described);
    described->function = function;
    TRY(module_named(machine, MODULE_RUNTIME, function.module, path_base_name(function.module), 0,
                     &described->module));
    TRY_ALLOC(table_put_pointer(&machine->runtime_functions, id, described));
    return NULL;
}

static struct error *add_notice(struct machine *machine, struct cursor *in)
{
    struct runtime_notice notice = {.pid = (int32_t)cursor_uleb(in)};
    notice.reason = get_reason(in);
    TRY_ALLOC((notice.runtime = get_text(machine, in)) && (notice.detail = get_text(machine, in)));
    TRY_ALLOC(in->overrun || VEC_PUSH(&machine->runtime_notices, notice));
    return NULL;
}

struct error *runtime_apply(struct machine *machine, const struct extension_record *extension)
{
    struct cursor in = cursor_over(extension->payload.data, extension->payload.size);
    return extension->kind == EXTENSION_RUNTIME_FUNCTION ? add_function(machine, &in)
                                                         : add_notice(machine, &in);
}

static const struct described_function *described_at(const struct machine *machine,
                                                     uint64_t address)
{
    return is_runtime_address(address)
               ? table_get_pointer(&machine->runtime_functions, runtime_address_id(address))
               : NULL;
}

void runtime_answer(const struct machine *machine, uint64_t address, struct answer *out)
{
    const struct described_function *described = described_at(machine, address);
    if (!described)
        return;
    const uint64_t size = UINT64_C(1) << RUNTIME_ID_SHIFT;
    *out = (struct answer){
        described->module, address, address,
        .symbol = {address - address % size, size, described->function.name, SOURCE_RUNTIME},
        .reason = described->function.reason};
}

const struct runtime_function *function_in_runtime(const struct function *function)
{
    if (!function || function->source != SOURCE_RUNTIME)
        return NULL;
    const struct described_function *described =
        described_at(state_of(function->module)->machine, function->start);
    return described ? &described->function : NULL;
}

const struct runtime_notice *machine_runtime_notices(const struct machine *machine, size_t *count)
{
    *count = machine->runtime_notices.count;
    return machine->runtime_notices.items;
}
