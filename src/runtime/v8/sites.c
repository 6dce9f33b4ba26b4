#include "runtime/v8/sites.h"

#include "runtime/v8/safepoints.h"

/* For so many batches, code that has vanished since is still what a sample ran in. */
enum { RECENT_BATCHES = 100 };
enum { SITES_MAX = 1 << 18, PAGE_SHIFT = 12, PAUSE_LIMIT = 256 };

bool v8_sites_init(struct v8_sites *sites, struct runtime_process *process,
                   const struct v8_layout *layout)
{
    *sites = (struct v8_sites){.heap = {&process->memory, layout}};
    return v8_functions_init(&sites->functions, &sites->heap, process->names);
}

static void forget_sites(struct v8_sites *sites)
{
    TABLE_EACH (slot, &sites->sites) {
        struct v8_site *site = table_slot_pointer(slot);
        vec_cleanup(&site->frames);
        free(site);
    }
    table_cleanup(&sites->sites);
    table_cleanup(&sites->other_pages);
    table_cleanup(&sites->deopt_data);
    sites->sites = sites->other_pages = sites->deopt_data = (struct table){0};
}

void v8_sites_cleanup(struct v8_sites *sites)
{
    forget_sites(sites);
    v8_owners_cleanup(&sites->owners);
    v8_functions_cleanup(&sites->functions);
}

static uint64_t generation(const struct v8_sites *sites)
{
    return sites->heap.memory->generation;
}

static struct v8_site *known_site(struct v8_sites *sites, uint64_t address)
{
    if (sites->sites.count + sites->other_pages.count + sites->deopt_data.count >= SITES_MAX)
        forget_sites(sites);
    return table_get_pointer(&sites->sites, address);
}

static bool is_current(const struct v8_sites *sites, const struct v8_site *site)
{
    return site && site->frames.count && site->checked == generation(sites);
}

static const struct v8_site *if_recent(const struct v8_sites *sites, const struct v8_site *site)
{
    return site && generation(sites) - site->checked <= RECENT_BATCHES ? site : NULL;
}

/*
 * Returns the entry for `code` at `address`, or NULL. It keeps its frames if the code is the same.
 */
static struct v8_site *renew(struct v8_sites *sites, uint64_t address, const struct v8_code *code)
{
    struct v8_site *site = table_get_pointer(&sites->sites, address);
    if (!site) {
        AUTO(heap) struct v8_site *added = calloc(1, sizeof *added);
        if (!added || !table_put_pointer(&sites->sites, address, added))
            return NULL;
        site = TAKE(added);
    }
    const struct v8_code *old = &site->code;
    if (old->start != code->start || old->size != code->size || old->data != code->data ||
        old->positions != code->positions)
        site->frames.count = 0;
    site->code = *code;
    site->checked = generation(sites);
    return site;
}

static struct error *add_bytecode_frame(struct v8_sites *sites, uint64_t bytecode, int32_t offset,
                                        uint64_t function, u64_vec *frames)
{
    uint64_t shared = v8_owner_through(&sites->heap, function, bytecode), frame = 0;
    if (!shared)
        TRY(v8_owner_search(&sites->owners, &sites->heap, bytecode, &shared));
    int32_t position = V8_FUNCTION_START;
    TRY(v8_bytecode_position(&sites->heap, bytecode, offset, &position));
    TRY(v8_function_frame(&sites->functions, shared, position, &frame));
    TRY_ALLOC(!frame || VEC_PUSH(frames, frame));
    return NULL;
}

static struct error *add_optimised_frames(struct v8_sites *sites, const struct v8_code *code,
                                          uint32_t offset, u64_vec *frames)
{
    /* A caller's address is the last byte of its call, at which no sample can land. */
    struct v8_safepoint call;
    TRY(v8_find_safepoint(&sites->heap, code, offset + 1, &call));
    if (!v8_field(&sites->heap, code->positions, V8_ARRAY_LENGTH))
        TRY(v8_deopt_frames(&sites->functions, code, call.deopt_index, frames));
    if (frames->count)
        return NULL;
    return v8_optimised_frames(&sites->functions, code,
                               call.return_offset ? call.return_offset - 1 : offset, frames);
}

static struct error *find_code(struct v8_sites *sites, uint64_t address, struct v8_code *code,
                               bool *is_found)
{
    /*
     * WebAssembly has no headers, and each search through it is a long one. But a page that the
     * collector has emptied is soon used again, so the pause between searches starts short.
     */
    uint64_t page = address >> PAGE_SHIFT, entry = table_get(&sites->other_pages, page);
    uint64_t pause = entry % PAUSE_LIMIT;
    *is_found = false;
    if (generation(sites) < entry / PAUSE_LIMIT + pause)
        return NULL;
    if (v8_code_find(&sites->heap, address, code)) {
        table_remove(&sites->other_pages, page);
        *is_found = address - code->start < code->size;
        return NULL;
    }
    pause = MIN(2 * pause + 1, PAUSE_LIMIT - 1);
    TRY_ALLOC(table_put(&sites->other_pages, page, generation(sites) * PAUSE_LIMIT + pause));
    return NULL;
}

/* V8 unlinks the data of code that it abandons, and the samples just before that still need it. */
static struct error *recall_deopt_data(struct v8_sites *sites, struct v8_code *code)
{
    uint64_t key = hash_pair(hash_pair(code->start, code->size), code->positions);
    if (v8_element(&sites->heap, code->data, 0))
        TRY_ALLOC(table_put(&sites->deopt_data, key, code->data));
    else
        code->data = table_get(&sites->deopt_data, key);
    return NULL;
}

struct error *v8_site_in_code(struct v8_sites *sites, uint64_t address, uint64_t function,
                              const struct v8_site **out)
{
    struct v8_site *site = known_site(sites, address);
    *out = if_recent(sites, site);
    if (is_current(sites, site))
        return NULL;
    struct v8_code code = {0};
    bool is_found = site && v8_code_read(&sites->heap, site->code.start, &code) &&
                    address - code.start < code.size;
    if (!is_found)
        TRY(find_code(sites, address, &code, &is_found));
    if (!is_found)
        return NULL;
    if (code.tier > V8_BASELINE)
        TRY(recall_deopt_data(sites, &code));
    site = renew(sites, address, &code);
    TRY_ALLOC(site);
    *out = site;
    if (site->frames.count || code.tier < V8_BASELINE)
        return NULL;
    uint32_t offset = (uint32_t)(address - code.start);
    if (code.tier > V8_BASELINE)
        return add_optimised_frames(sites, &code, offset, &site->frames);
    uint64_t bytecode = v8_bytecode_in(&sites->heap, code.data);
    int32_t bytecode_offset = -1;
    TRY(v8_baseline_offset(&sites->heap, &code, bytecode, offset, &bytecode_offset));
    return add_bytecode_frame(sites, bytecode, bytecode_offset, function, &site->frames);
}

struct error *v8_site_in_bytecode(struct v8_sites *sites, uint64_t bytecode, int32_t offset,
                                  uint64_t function, const struct v8_site **out)
{
    const struct v8_heap *heap = &sites->heap;
    uint64_t address = bytecode + (uint64_t)heap->layout->bytecode_data + (uint64_t)offset;
    struct v8_site *site = known_site(sites, address);
    *out = site && site->code.start == bytecode ? if_recent(sites, site) : NULL;
    if ((*out && is_current(sites, site)) || !v8_cast(heap, bytecode, heap->layout->type.bytecode))
        return NULL;
    struct v8_code code = {.start = bytecode,
                           .size = (uint32_t)v8_smi(v8_field(heap, bytecode, V8_ARRAY_LENGTH)),
                           .positions =
                               v8_field(heap, bytecode, heap->layout->release.bytecode_positions)};
    site = renew(sites, address, &code);
    TRY_ALLOC(site);
    *out = site;
    return site->frames.count
               ? NULL
               : add_bytecode_frame(sites, bytecode, offset, function, &site->frames);
}
