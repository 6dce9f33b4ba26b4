#include "view/script/script_details.h"

#include "analysis/memory/access.h"
#include "arch/registers.h"
#include "machine/data/data_name.h"
#include "perfdata/data_source.h"
#include "view/script/record_text.h"
#include "view/script/script_fields.h"
#include "view/script/script_frames.h"

#include <inttypes.h>

enum { COLUMN_WIDTH = 16 };

static bool is_page_fault(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_PAGE_FAULTS ||
                                                attr->config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
                                                attr->config == PERF_COUNT_SW_PAGE_FAULTS_MAJ);
}

/* perf names only the addresses of page faults, and what parses its lines expects no others. */
static struct error *put_address(const struct hit *hit, uint32_t fields, struct output *out)
{
    output_hex(out, hit->sample.address, COLUMN_WIDTH, ' ');
    if (!is_page_fault(&hit->sample.event->attr) || !(fields & (SCRIPT_SYM | SCRIPT_DSO)))
        return NULL;
    const struct location *location = NULL;
    TRY(hit_data_location(hit, hit->sample.address, &location));
    if (fields & SCRIPT_SYM) {
        output_char(out, ' ');
        script_symbol(location, fields, out);
    }
    if (fields & SCRIPT_DSO) {
        output_char(out, ' ');
        script_dso(location, fields, out);
    }
    return NULL;
}

/* The field, or else the variable, or else the region. */
static void put_best_name(const struct location *location, const struct data_name *name,
                          struct output *out)
{
    if (name && name->path)
        output_printable(out, name->path);
    else if (location->function)
        script_symbol(location, SCRIPT_SYMOFF, out);
    else
        output_printable(out, location->module->name);
}

static struct error *put_data_name(const struct hit *hit, struct output *out)
{
    const struct location *location = NULL;
    const struct data_name *name = NULL;
    TRY(hit_data_location(hit, hit->sample.address, &location));
    TRY(location_data_name(location, &name));
    output_char(out, ' ');
    put_best_name(location, name, out);
    output_char(out, ' ');
    return NULL;
}

static struct error *put_inferred_name(const struct hit *hit, const struct access *access,
                                       struct output *out)
{
    const struct data_name *name = access->operand;
    output_char(out, ' ');
    if (access->inference == INFERENCE_FOUND) {
        const struct location *location = NULL;
        uint64_t distance = 0;
        bool is_from_code = false;
        TRY(hit_data_anchor(hit, access->address, &location, &distance));
        TRY(access_name(location, access->operand, &name, &is_from_code));
        put_best_name(location, name, out);
        output_string(out, name && name->is_thread_local ? " (thread-local, inferred) "
                                                         : " (inferred) ");
    } else if (access->inference == INFERENCE_THREAD_LOCAL) {
        output_printable(out, name && name->path ? name->path : "[unknown]");
        output_string(out, " (thread-local, inferred) ");
    } else if (access->inference == INFERENCE_NO_ACCESS) {
        output_string(out, "[no-access] ");
    } else {
        output_printf(out, "[undetermined:%s] ", inference_name(access->inference));
    }
    return NULL;
}

/* The address never goes without its name, which says that it was not measured. */
static struct error *put_inferred(const struct hit *hit, uint32_t fields, uint64_t *data_source,
                                  struct output *out)
{
    struct access access;
    TRY(hit_address(hit, &access));
    *data_source = access.data_source;
    if (fields & SCRIPT_ADDR)
        output_hex(out, access.inference == INFERENCE_FOUND ? access.address : 0, COLUMN_WIDTH,
                   ' ');
    return fields & (SCRIPT_ADDR | SCRIPT_DATA_NAME) ? put_inferred_name(hit, &access, out) : NULL;
}

static void put_data_source(uint64_t word, size_t *width, struct output *out)
{
    char text[DATA_SOURCE_TEXT_SIZE];
    size_t length = strlen(data_source_text(word, text));
    *width = MAX(*width, length);
    output_hex(out, word, COLUMN_WIDTH, ' ');
    output_char(out, ' ');
    output_string(out, text);
    output_repeat(out, ' ', *width - length);
}

struct error *script_memory_fields(const struct hit *hit, uint32_t fields, size_t *source_width,
                                   struct output *out)
{
    const struct sample *sample = &hit->sample;
    uint64_t data_source = sample->data_source;
    if (!sample->address && script_fields_are_inferred(fields, sample->event)) {
        TRY(put_inferred(hit, fields, &data_source, out));
    } else {
        if (fields & SCRIPT_ADDR)
            TRY(put_address(hit, fields, out));
        if (fields & SCRIPT_DATA_NAME)
            TRY(put_data_name(hit, out));
    }
    if (fields & SCRIPT_DATA_SRC)
        put_data_source(data_source, source_width, out);
    if (fields & SCRIPT_WEIGHT)
        output_decimal(out, sample->weight, COLUMN_WIDTH, ' ');
    if (fields & SCRIPT_INS_LAT)
        output_decimal(out, sample->instruction_latency, COLUMN_WIDTH, ' ');
    if (fields & SCRIPT_RETIRE_LAT)
        output_decimal(out, sample->retire_latency, COLUMN_WIDTH, ' ');
    return NULL;
}

static void put_registers(const struct hit *hit, const struct sample_registers *registers,
                          struct output *out)
{
    if (!registers->abi)
        return;
    enum arch arch = machine_arch(resolver_machine(hit->resolver));
    output_printf(out, " ABI:%" PRIu64 " ", registers->abi);
    const uint64_t *value = registers->values;
    for (uint64_t mask = registers->mask; mask; mask &= mask - 1) {
        const char *name = register_name(arch, (unsigned)__builtin_ctzll(mask));
        output_printf(out, "%5s:0x%" PRIx64 " ", name ? name : "unknown", *value++);
    }
}

/* A branch has no mode of its own, so its address decides between the kernel and the process. */
static struct error *put_branch_end(const struct hit *hit, uint32_t fields, uint64_t address,
                                    struct output *out)
{
    const struct location *location = NULL;
    if (fields & (SCRIPT_DSO | SCRIPT_BRSTACKSYM | SCRIPT_BRSTACKOFF))
        TRY(resolve(hit->resolver, &hit->task.moment,
                    machine_privilege_of(resolver_machine(hit->resolver), address), ADDRESS_CODE,
                    address, &location));
    if (location && (fields & SCRIPT_BRSTACKSYM)) {
        script_symbol(location, SCRIPT_SYMOFF, out);
    } else {
        output_string(out, "0x");
        output_hex(out, location && (fields & SCRIPT_BRSTACKOFF) ? location->offset : address, 0,
                   ' ');
    }
    if (location && (fields & SCRIPT_DSO))
        script_dso(location, fields, out);
    return NULL;
}

static char prediction_of(const struct perf_branch_entry *branch)
{
    if (branch->mispred)
        return 'M';
    return branch->predicted ? 'P' : '-';
}

static struct error *put_branches(const struct hit *hit, uint32_t fields, struct output *out)
{
    /* As in perf, the plainest form that was asked for is the only one shown. */
    if (fields & SCRIPT_BRSTACK)
        fields &= ~(uint32_t)(SCRIPT_BRSTACKSYM | SCRIPT_BRSTACKOFF);
    for (uint64_t i = 0; i < hit->sample.branch_count; i++) {
        const struct perf_branch_entry *branch = &hit->sample.branches[i];
        output_repeat(out, ' ', !(fields & SCRIPT_BRSTACKSYM));
        TRY(put_branch_end(hit, fields, branch->from, out));
        output_char(out, '/');
        TRY(put_branch_end(hit, fields, branch->to, out));
        const char flags[] = {'/', prediction_of(branch),     '/', branch->in_tx ? 'X' : '-',
                              '/', branch->abort ? 'A' : '-', '/'};
        output_bytes(out, flags, sizeof flags);
        output_decimal(out, branch->cycles, 0, ' ');
        output_char(out, '/');
        output_string(out, branch_type_text(branch));
        output_char(out, ' ');
    }
    return NULL;
}

struct error *script_last_fields(const struct hit *hit, uint32_t fields, struct output *out)
{
    const struct sample *sample = &hit->sample;
    if (fields & SCRIPT_IREGS)
        put_registers(hit, &sample->interrupt_registers, out);
    if (fields & SCRIPT_UREGS)
        put_registers(hit, &sample->user_registers, out);
    if (fields & (SCRIPT_BRSTACK | SCRIPT_BRSTACKSYM | SCRIPT_BRSTACKOFF))
        TRY(put_branches(hit, fields, out));
    if (fields & SCRIPT_PHYS_ADDR)
        output_hex(out, sample->physical_address, COLUMN_WIDTH, ' ');
    if (fields & SCRIPT_DATA_PAGE_SIZE) {
        output_char(out, ' ');
        size_text(sample->data_page_size, out);
    }
    if (fields & SCRIPT_CODE_PAGE_SIZE) {
        output_char(out, ' ');
        size_text(sample->code_page_size, out);
    }
    return NULL;
}
