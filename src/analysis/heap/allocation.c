#include "analysis/heap/allocation.h"

#include "analysis/heap/wrappers.h"
#include "analysis/profile/sample_key.h"
#include "base/file.h"

#include <inttypes.h>

struct error *allocation_of_block(struct resolver *resolver, const struct heap_block *block,
                                  struct allocation *out)
{
    const struct source_frames *frames = NULL;
    *out = (struct allocation){block};
    TRY(resolve(resolver, &block->moment, PRIVILEGE_USER, ADDRESS_RETURN, block->site,
                &out->location));
    TRY(location_source(out->location, &frames));
    if (out->location->function)
        out->function = function_name(out->location->function);
    if (!frames->count)
        return NULL;
    const struct source_frame *outermost = &frames->items[frames->count - 1];
    const struct source_frame *frame =
        first_frame_past_wrappers(out->location, frames) ?: outermost;
    if (frame != outermost && frame->function)
        out->function = frame->function;
    out->file = frame->file;
    out->line = frame->line;
    return NULL;
}

struct error *allocation_at(struct resolver *resolver, const struct moment *moment,
                            uint64_t address, struct allocation *out)
{
    const struct heap_block *block =
        heap_history_block_at(machine_heap_history(resolver_machine(resolver)), moment, address);
    *out = (struct allocation){0};
    if (!block)
        return NULL;
    TRY(allocation_of_block(resolver, block, out));
    out->offset = address - block->start;
    return NULL;
}

void allocation_describe_site(const struct allocation *allocation, struct output *out)
{
    if (allocation->function)
        output_string(out, allocation->function);
    else
        location_describe(allocation->location, out);
    if (allocation->file)
        output_printf(out, " (%s:%" PRIu32 ")", path_base_name(allocation->file), allocation->line);
}
