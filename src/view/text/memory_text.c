#include "view/text/memory_text.h"

#include "analysis/report/rows.h"
#include "perfdata/data_source.h"
#include "view/text/separated.h"

#include <inttypes.h>

static void print_inference(const struct coverage *coverage, struct output *out)
{
    uint64_t total = coverage_total(coverage);
    if (!total)
        return;
    output_printf(out,
                  "# Addresses are inferred from timer samples; the hardware measured nothing.\n"
                  "# They cover %.1f%% of %" PRIu64 " samples, and %.1f%% are undetermined:\n",
                  percent_of(coverage->samples[INFERENCE_FOUND], total), total,
                  percent_of(coverage_undetermined(coverage), total));
    for (unsigned i = 0; i < INFERENCE_COUNT; i++)
        if (coverage->samples[i])
            output_printf(out, "#   %5.1f%% %s\n", percent_of(coverage->samples[i], total),
                          inference_description(i));
    output_string(out, "#\n");
}

void coverage_print(const struct coverage *coverage, struct output *out)
{
    print_inference(coverage, out);
    if (coverage->has_heap_log && coverage->in_heap)
        output_printf(out,
                      "# %.1f%% of %" PRIu64 " accesses to the heap have an allocation site.\n#\n",
                      percent_of(coverage->in_blocks, coverage->in_heap), coverage->in_heap);
    else if (coverage_wants_heap_log(coverage))
        output_printf(out,
                      "# %.0f%% of the addresses are in the heap. Record with --heap to see who "
                      "allocated them.\n#\n",
                      percent_of(coverage->in_heap, coverage->addressed));
}

static void print_levels(const struct memory_summary *summary, struct output *out)
{
    uint64_t total = 0;
    for (size_t i = 0; i < summary->levels.count; i++)
        total += summary->levels.items[i].weight;
    output_printf(out, "# Latency by level, in cycles:\n# %8s %10s %9s %9s  %-6s %s\n", "Share",
                  "Accesses", "Mean", "Longest", "Op", "Level");
    for (size_t i = 0; i < summary->levels.count; i++) {
        const struct level_summary *level = &summary->levels.items[i];
        char operation[DATA_SOURCE_TEXT_SIZE], name[DATA_SOURCE_TEXT_SIZE];
        output_printf(out, "# %7.2f%% %10" PRIu64 " %9.1f %9" PRIu64 "  %-6s %s\n",
                      percent_of(level->weight, total), level->samples,
                      (double)level->weight / (double)level->samples, level->longest,
                      data_source_part_text(level->data_source, DATA_SOURCE_OPERATION, operation),
                      data_source_part_text(level->data_source, DATA_SOURCE_LEVEL, name));
    }
    output_string(out, "#\n");
}

void memory_summary_print(const struct memory_summary *summary, struct output *out)
{
    coverage_print(&summary->coverage, out);
    if (summary->levels.count)
        print_levels(summary, out);
}

void access_heading_print(struct output *out)
{
    output_string(out, "# PID, TID, IP, ADDR, LOCAL WEIGHT, DSRC, SYMBOL\n");
}

struct error *access_print(const struct hit *hit, const char *separator, struct output *out)
{
    struct access access;
    TRY(hit_address(hit, &access));
    if (access.is_inferred && access.inference != INFERENCE_FOUND)
        return NULL;
    const struct location *code = hit->location;
    output_printf(out, "%d%s%d%s0x%" PRIx64 "%s0x%" PRIx64 "%s", hit->sample.pid, separator,
                  hit->sample.tid, separator, access.instruction, separator, access.address,
                  separator);
    if (access.is_inferred)
        output_string(out, "inferred");
    else
        output_decimal(out, hit->sample.weight, 0, ' ');
    output_printf(out, "%s0x%" PRIx64 "%s", separator, access.data_source, separator);
    /* A blank separates only the numbers, since the name comes last. */
    const char *hidden = strcmp(separator, " ") != 0 ? separator : "";
    separated_name(out, code->module->path, hidden);
    output_char(out, ':');
    separated_name(out, code->function ? function_name(code->function) : "???", hidden);
    output_char(out, '\n');
    return NULL;
}
