#include "view/script/attr_text.h"

#include <inttypes.h>

/* The names of bits from the lowest, with spaces between them. */
static const char sample_type_bits[] =
    "IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW BRANCH_STACK REGS_USER STACK_USER "
    "WEIGHT DATA_SRC IDENTIFIER TRANSACTION REGS_INTR PHYS_ADDR AUX CGROUP DATA_PAGE_SIZE "
    "CODE_PAGE_SIZE WEIGHT_STRUCT";
static const char read_format_bits[] = "TOTAL_TIME_ENABLED TOTAL_TIME_RUNNING ID GROUP LOST";
static const char branch_type_bits[] =
    "USER KERNEL HV ANY ANY_CALL ANY_RETURN IND_CALL ABORT_TX IN_TX NO_TX COND CALL_STACK IND_JUMP "
    "CALL NO_FLAGS NO_CYCLES TYPE_SAVE HW_INDEX PRIV_SAVE COUNTERS";

struct listing {
    struct output *out;
    const char *lead, *equals;
};

static struct output *begin_field(struct listing *list, const char *name)
{
    output_printf(list->out, "%s%s%s", list->lead, name, list->equals);
    list->lead = ", ";
    return list->out;
}

static void put_decimal(struct listing *list, const char *name, uint64_t value)
{
    if (value)
        output_printf(begin_field(list, name), "%" PRIu64, value);
}

static void put_hex(struct listing *list, const char *name, uint64_t value)
{
    if (value)
        output_printf(begin_field(list, name), "%#" PRIx64, value);
}

static void put_bits(struct listing *list, const char *name, uint64_t value, const char *bits)
{
    if (value)
        begin_field(list, name);
    for (; value && *bits; value >>= 1) {
        size_t length = strcspn(bits, " ");
        if (value & 1)
            output_printf(list->out, "%.*s%s", (int)length, bits, value > 1 ? "|" : "");
        bits += length + (bits[length] == ' ');
    }
    if (value)
        output_string(list->out, "UNKNOWN");
}

#define FIELD(name) put_decimal(list, #name, (uint64_t)attr->name)

static void put_flags(const struct perf_event_attr *attr, struct listing *list)
{
    FIELD(disabled);
    FIELD(inherit);
    FIELD(pinned);
    FIELD(exclusive);
    FIELD(exclude_user);
    FIELD(exclude_kernel);
    FIELD(exclude_hv);
    FIELD(exclude_idle);
    FIELD(mmap);
    FIELD(comm);
    FIELD(freq);
    FIELD(inherit_stat);
    FIELD(enable_on_exec);
    FIELD(task);
    FIELD(watermark);
    FIELD(precise_ip);
    FIELD(mmap_data);
    FIELD(sample_id_all);
    FIELD(exclude_host);
    FIELD(exclude_guest);
    FIELD(exclude_callchain_kernel);
    FIELD(exclude_callchain_user);
    FIELD(mmap2);
    FIELD(comm_exec);
    FIELD(use_clockid);
    FIELD(context_switch);
    FIELD(write_backward);
    FIELD(namespaces);
    FIELD(ksymbol);
    FIELD(bpf_event);
    FIELD(aux_output);
    FIELD(cgroup);
    FIELD(text_poke);
    FIELD(build_id);
    FIELD(inherit_thread);
    FIELD(remove_on_exec);
    FIELD(sigtrap);
}

void attr_text(const struct perf_event_attr *attr, const char *lead, const char *equals,
               struct output *out)
{
    struct listing *list = &(struct listing){out, lead, equals};
    FIELD(type);
    FIELD(size);
    put_hex(list, "config", attr->config);
    put_decimal(list, "{ sample_period, sample_freq }", attr->sample_period);
    put_bits(list, "sample_type", attr->sample_type, sample_type_bits);
    put_bits(list, "read_format", attr->read_format, read_format_bits);
    put_flags(attr, list);
    put_decimal(list, "{ wakeup_events, wakeup_watermark }", attr->wakeup_events);
    FIELD(bp_type);
    put_hex(list, "{ bp_addr, config1 }", attr->config1);
    put_hex(list, "{ bp_len, config2 }", attr->config2);
    put_bits(list, "branch_sample_type", attr->branch_sample_type, branch_type_bits);
    put_hex(list, "sample_regs_user", attr->sample_regs_user);
    FIELD(sample_stack_user);
    FIELD(clockid);
    put_hex(list, "sample_regs_intr", attr->sample_regs_intr);
    FIELD(aux_watermark);
    FIELD(sample_max_stack);
    FIELD(aux_sample_size);
    FIELD(sig_data);
}
