#include "machine/imported.h"

#include "base/table.h"
#include "machine/attachment.h"
#include "machine/modules.h"
#include "machine/naming/locations.h"

struct error *machine_import_location(struct machine *machine, const struct location *named,
                                      const struct source_frames *source,
                                      const struct location **out)
{
    const struct module *module = named->module;
    const struct function *function = named->function;
    struct answer answer = {
        .offset = named->offset, .address = named->address, .reason = named->reason};
    TRY(module_named(machine, module->kind, module->path, module->name,
                     hash_bytes(module->build_id.bytes, module->build_id.size), &answer.module));
    struct module_state *state = state_of(answer.module);
    state->module.build_id = module->build_id;
    state->why_no_elf = REASON_FILE_MISSING;
    atomic_store(&state->is_searched, true);
    if (function)
        answer.symbol =
            (struct symbol){function->start, function->size, function->raw_name, function->source};
    TRY(location_intern(machine, &answer, ADDRESS_CODE, named->in_kernel, out));
    atomic_store(location_attachment(*out, ATTACH_SOURCE), source);
    return NULL;
}
