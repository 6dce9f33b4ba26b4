#include "analysis/memory/access.h"

#include <sys/mman.h>

static bool is_software(const struct event *event, uint64_t config)
{
    return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == config;
}

static bool is_timer(const struct event *event)
{
    return is_software(event, PERF_COUNT_SW_CPU_CLOCK) ||
           is_software(event, PERF_COUNT_SW_TASK_CLOCK);
}

bool event_measures_addresses(const struct event *event)
{
    return (event->attr.sample_type & PERF_SAMPLE_ADDR) && !is_timer(event) &&
           !is_software(event, PERF_COUNT_SW_DUMMY);
}

bool event_infers_addresses(const struct event *event)
{
    return is_timer(event) && (event->attr.sample_type & PERF_SAMPLE_REGS_USER);
}

static void read_state(const struct hit *hit, struct sampled_state *state)
{
    const struct sample_registers *registers = &hit->sample.user_registers;
    state->pc = hit->sample.ip;
    state->known = registers->mask & ((UINT64_C(1) << GENERAL_REGISTERS) - 1);
    const uint64_t *value = registers->values;
    for (uint64_t rest = state->known; rest; rest &= rest - 1)
        state->values[__builtin_ctzll(rest)] = *value++;
    state->values[LOAD_BIAS] = hit->sample.ip;
    state->known |= UINT64_C(1) << LOAD_BIAS;
}

static uint64_t data_source_of(const struct memory_use *memory)
{
    return (memory->writes ? PERF_MEM_S(OP, STORE) : PERF_MEM_S(OP, LOAD)) |
           (memory->atomic ? PERF_MEM_S(LOCK, LOCKED) : 0);
}

static struct error *infer(const struct hit *hit, struct access *out)
{
    const struct sample *sample = &hit->sample;
    *out = (struct access){.is_inferred = true,
                           .instruction = sample->ip,
                           .data_source = PERF_MEM_S(OP, NA) | PERF_MEM_S(LOCK, NA)};
    if (sample->cpumode != PERF_RECORD_MISC_USER)
        out->inference = INFERENCE_KERNEL;
    else if (sample->user_registers.abi == PERF_SAMPLE_REGS_ABI_NONE)
        out->inference = INFERENCE_NO_REGISTERS;
    else if (sample->user_registers.abi != PERF_SAMPLE_REGS_ABI_64)
        out->inference = INFERENCE_UNSUPPORTED;
    if (out->inference != INFERENCE_FOUND)
        return NULL;

    const struct code_access *code = NULL;
    struct sampled_state state;
    unsigned way = 0;
    TRY(location_access(hit->location, ACCESS_BEFORE, &code));
    read_state(hit, &state);
    out->inference = access_plan_apply(&code->plan, &state, &way, &out->address);
    if (out->inference != INFERENCE_FOUND && out->inference != INFERENCE_THREAD_LOCAL)
        return NULL;
    const struct arrival *arrival = &code->plan.arrivals[way];
    out->data_source = data_source_of(&arrival->memory);
    out->instruction += (uint64_t)arrival->distance;
    out->size = arrival->memory.size;
    out->writes = arrival->memory.writes || arrival->is_updating;
    out->operand = code->names[way];
    return NULL;
}

struct error *hit_address(const struct hit *hit, struct access *out)
{
    const struct sample *sample = &hit->sample;
    if (event_infers_addresses(sample->event))
        return infer(hit, out);
    *out = (struct access){.inference = sample->address ? INFERENCE_FOUND : INFERENCE_NO_ACCESS,
                           .address = sample->address,
                           .data_source = sample->data_source,
                           .instruction = sample->ip,
                           .writes = sample->data_source & PERF_MEM_S(OP, STORE)};
    return NULL;
}

static bool shows_its_instruction(const struct sample *sample)
{
    enum { LONGEST_INSTRUCTION = 15 };
    const struct event *event = sample->event;
    bool is_fault = is_software(event, PERF_COUNT_SW_PAGE_FAULTS) ||
                    is_software(event, PERF_COUNT_SW_PAGE_FAULTS_MIN) ||
                    is_software(event, PERF_COUNT_SW_PAGE_FAULTS_MAJ);
    bool is_fetch = sample->address - sample->ip < LONGEST_INSTRUCTION;
    return is_fault ? !is_fetch : sample->record->misc & PERF_RECORD_MISC_EXACT_IP;
}

struct error *hit_access(const struct hit *hit, struct access *out)
{
    TRY(hit_address(hit, out));
    if (out->is_inferred || !out->address || !shows_its_instruction(&hit->sample))
        return NULL;
    const struct code_access *code = NULL;
    TRY(location_access(hit->location, ACCESS_AT, &code));
    const struct arrival *arrival = &code->plan.arrivals[0];
    /* If the instruction cannot have done what was measured, it is not the right one. */
    if (!code->plan.arrival_count || (out->writes && !arrival->memory.writes) ||
        (out->data_source & PERF_MEM_S(OP, LOAD) && !arrival->memory.reads))
        return NULL;
    out->size = arrival->memory.size;
    out->writes = arrival->memory.writes || arrival->is_updating;
    out->operand = code->names[0];
    return NULL;
}

struct error *hit_data_anchor(const struct hit *hit, uint64_t address, const struct location **out,
                              uint64_t *distance)
{
    const struct mapping *mapping = moment_mapping(&hit->task.moment, address);
    if (mapping && mapping->module->kind == MODULE_REGION) {
        *distance = address - mapping->start;
        TRY(hit_data_location(hit, mapping->start, out));
        /* The tail of .bss, if it is here, comes first. */
        if ((*out)->module->kind == MODULE_REGION)
            return NULL;
    }
    *distance = 0;
    return hit_data_location(hit, address, out);
}

struct error *access_name(const struct location *data, const struct data_name *operand,
                          const struct data_name **out, bool *is_inferred)
{
    *is_inferred = !data || !data->function;
    *out = operand;
    return *is_inferred ? NULL : location_data_name(data, out);
}

struct error *hit_look_up_data(const struct hit *hit)
{
    /* Stacks that are unwound come with registers too, but without the mappings of data. */
    const struct event *event = hit->sample.event;
    if (!(event->attr.sample_type & PERF_SAMPLE_ADDR))
        return NULL;
    struct access access;
    TRY(hit_access(hit, &access));
    if (access.inference != INFERENCE_FOUND)
        return NULL;
    const struct location *data = NULL, *line = NULL;
    const struct data_name *name = NULL;
    uint64_t distance = 0;
    TRY(hit_data_anchor(hit, access.address, &data, &distance));
    if (!data->function)
        return NULL;
    TRY(hit_data_location(hit, access.address & -(uint64_t)CACHE_LINE_SIZE, &line));
    return location_data_name(data, &name);
}

bool hit_uses_heap(const struct hit *hit, uint64_t address)
{
    const struct mapping *mapping = moment_mapping(&hit->task.moment, address);
    if (!mapping || mapping->module->kind != MODULE_REGION || mapping->flags & MAP_SHARED)
        return false;
    const char *name = mapping->module->name;
    if (!strcmp(name, "[heap]"))
        return true;
    /* The tail of a file's .bss is anonymous too, and a thread's stack may not be labelled. */
    const struct location *location = NULL;
    uint64_t distance = 0;
    struct error *error = hit_data_anchor(hit, address, &location, &distance);
    error_free(error);
    return !error && !strncmp(location->module->name, "[anon", strlen("[anon"));
}

void coverage_count(struct coverage *coverage, const struct hit *hit, const struct access *access)
{
    coverage->samples[access->inference] += access->is_inferred;
    if (access->inference != INFERENCE_FOUND)
        return;
    coverage->has_heap_log = machine_heap_history(resolver_machine(hit->resolver))->has_log;
    bool has_block = coverage->has_heap_log && hit_heap_block(hit, access->address);
    coverage->addressed++;
    coverage->in_blocks += has_block;
    coverage->in_heap += has_block || hit_uses_heap(hit, access->address);
}

uint64_t coverage_total(const struct coverage *coverage)
{
    uint64_t total = 0;
    for (unsigned i = 0; i < INFERENCE_COUNT; i++)
        total += coverage->samples[i];
    return total;
}

uint64_t coverage_undetermined(const struct coverage *coverage)
{
    return coverage_total(coverage) - coverage->samples[INFERENCE_FOUND] -
           coverage->samples[INFERENCE_THREAD_LOCAL] - coverage->samples[INFERENCE_NO_ACCESS];
}

void coverage_add(struct coverage *sum, const struct coverage *part)
{
    for (unsigned i = 0; i < INFERENCE_COUNT; i++)
        sum->samples[i] += part->samples[i];
    sum->addressed += part->addressed;
    sum->in_heap += part->in_heap;
    sum->in_blocks += part->in_blocks;
    sum->has_heap_log |= part->has_heap_log;
}
