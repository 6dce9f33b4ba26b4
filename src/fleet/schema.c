#include "fleet/schema.h"

static const struct table_schema TABLES[TABLE_COUNT] = {
    [TABLE_FRAMES] = {"frames",
                      "day Date, id UInt64, name String, symbol String, inlined Array(String), "
                      "object String, path String, build_id String, kind String, source UInt8, "
                      "reason UInt8, in_kernel UInt8, address UInt64",
                      "id"},
    [TABLE_STACKS] = {"stacks", "day Date, id UInt64, sampled UInt64, frames Array(UInt64)", "id"},
    [TABLE_SAMPLES] = {"samples",
                       "day Date, time DateTime, host String, labels Array(String), comm String, "
                       "event String, event_index UInt32, event_type UInt32, event_config UInt64, "
                       "event_flags UInt8, segment UInt64, part UInt64, lost UInt64, "
                       "stacks Array(UInt64), counts Array(UInt64), periods Array(UInt64), "
                       "blocks Array(UInt64)",
                       "(intDiv(toUInt32(time), 3600), labels, host, time, segment, part)"},
};

static const char *const MODULE_KINDS[] = {
    [MODULE_UNKNOWN] = "unknown",
    [MODULE_FILE] = "file",
    [MODULE_VDSO] = "vdso",
    [MODULE_GENERATED] = "generated",
    [MODULE_REGION] = "region",
    [MODULE_KERNEL] = "kernel",
    [MODULE_KERNEL_MODULE] = "kernel-module",
    [MODULE_KSYMBOL] = "ksymbol",
    [MODULE_RUNTIME] = "runtime",
};

const struct table_schema *table_schema(enum table_kind kind)
{
    return &TABLES[kind];
}

const char *module_kind_text(enum module_kind kind)
{
    return MODULE_KINDS[kind < COUNT_OF(MODULE_KINDS) ? kind : MODULE_UNKNOWN];
}

enum module_kind module_kind_of_text(const char *text)
{
    for (size_t kind = 0; kind < COUNT_OF(MODULE_KINDS); kind++)
        if (!strcmp(MODULE_KINDS[kind], text))
            return (enum module_kind)kind;
    return MODULE_UNKNOWN;
}
