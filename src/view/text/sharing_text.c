#include "analysis/report/rows.h"
#include "view/text/memory_text.h"
#include "view/text/sharing_view.h"

#include <inttypes.h>

/* Lines below this percentage are listed only on request. */
#define SHARE_MIN 0.05

struct total {
    const char *label;
    enum access_count count;
};

/* The labels are perf's, for the scripts that look for them. */
static const struct total all_totals[] = {
    {"Total records", COUNT_RECORDS},
    {"Locked Load/Store Operations", COUNT_LOCKED},
    {"Load Operations", COUNT_LOADS},
    {"Loads - uncacheable", COUNT_LOADS_UNCACHED},
    {"Loads - IO", COUNT_LOADS_IO},
    {"Loads - Miss", COUNT_LOADS_MISSED},
    {"Loads - no mapping", COUNT_LOADS_UNADDRESSED},
    {"Load Fill Buffer Hit", COUNT_FILL_BUFFER},
    {"Load L1D hit", COUNT_L1},
    {"Load L2D hit", COUNT_L2},
    {"Load LLC hit", COUNT_LLC},
    {"Load Local HITM", COUNT_LOCAL_HITM},
    {"Load Remote HITM", COUNT_REMOTE_HITM},
    {"Load Remote HIT", COUNT_REMOTE_HIT},
    {"Load Local DRAM", COUNT_LOCAL_DRAM},
    {"Load Remote DRAM", COUNT_REMOTE_DRAM},
    {"Load access blocked by data", COUNT_BLOCKED_BY_DATA},
    {"Load access blocked by address", COUNT_BLOCKED_BY_ADDRESS},
    {"Load HIT Local Peer", COUNT_LOCAL_PEER},
    {"Load HIT Remote Peer", COUNT_REMOTE_PEER},
    {"Store Operations", COUNT_STORES},
    {"Store - uncacheable", COUNT_STORES_UNCACHED},
    {"Store - no mapping", COUNT_STORES_UNADDRESSED},
    {"Store L1D Hit", COUNT_STORES_L1_HIT},
    {"Store L1D Miss", COUNT_STORES_L1_MISS},
    {"Store No available memory level", COUNT_STORES_NO_LEVEL},
    {"Unable to parse data source", COUNT_UNPARSED},
};

static const struct total shared_totals[] = {
    {"Load HITs on shared lines", COUNT_LOADS},
    {"Fill Buffer Hits on shared lines", COUNT_FILL_BUFFER},
    {"L1D hits on shared lines", COUNT_L1},
    {"L2D hits on shared lines", COUNT_L2},
    {"LLC hits on shared lines", COUNT_LLC},
    {"Locked Access on shared lines", COUNT_LOCKED},
    {"Store HITs on shared lines", COUNT_STORES},
    {"Store L1D hits on shared lines", COUNT_STORES_L1_HIT},
};

static void print_title(const char *title, struct output *out)
{
    enum { WIDTH = 49 };
    output_repeat(out, '=', WIDTH);
    output_printf(out, "\n%*s%s\n", (WIDTH - (int)strlen(title)) / 2, "", title);
    output_repeat(out, '=', WIDTH);
    output_char(out, '\n');
}

static void print_total(const char *label, uint64_t value, struct output *out)
{
    output_printf(out, "  %-34s: %10" PRIu64 "\n", label, value);
}

static void print_each(const struct total *totals, size_t count, const struct access_counts *counts,
                       struct output *out)
{
    for (size_t i = 0; i < count; i++) {
        /* A local HITM is a kind of hit in the last-level cache. */
        uint64_t included = totals[i].count == COUNT_LLC ? counts->of[COUNT_LOCAL_HITM] : 0;
        print_total(totals[i].label, counts->of[totals[i].count] + included, out);
    }
}

static void print_totals(const struct sharing *sharing, struct output *out)
{
    coverage_print(&sharing->coverage, out);
    if (!sharing->is_inferred && !sharing->has_transfers)
        output_string(out, "# IBS reported no HITM, as on all CPUs before Zen 4, so sharing is "
                           "inferred from the times of its samples.\n#\n");
    if (!sharing->is_inferred) {
        print_title("Trace Event Information", out);
        print_each(all_totals, COUNT_OF(all_totals), &sharing->all, out);
        output_char(out, '\n');
    }
    print_title("Global Shared Cache Line Event Information", out);
    print_total("Total Shared Cache Lines", sharing->lines.count, out);
    print_total("Samples on shared lines", sharing->shared.of[COUNT_RECORDS], out);
    if (!sharing->is_inferred)
        print_each(shared_totals, COUNT_OF(shared_totals), &sharing->shared, out);
    if (sharing->lone_lines)
        print_total("Lines with HITM but one thread", sharing->lone_lines, out);
}

static const char *verdict_text(const struct shared_line *line)
{
    return line->verdict == VERDICT_FALSE_SHARING ? "false sharing" : "true sharing";
}

static void print_counts_heading(const struct sharing *sharing, struct output *out)
{
    output_printf(out, " %8s %8s %8s %8s", "Samples", "Loads", "Stores", "Locked");
    if (sharing->is_inferred)
        return;
    bool by_peer = sharing->options.ranking == RANK_PEER;
    output_printf(out, " %8s %8s", by_peer ? "LclPeer" : "LclHitm",
                  by_peer ? "RmtPeer" : "RmtHitm");
}

static void print_count(uint64_t count, struct output *out)
{
    enum { WIDTH = 8 };
    output_char(out, ' ');
    output_decimal(out, count, WIDTH, ' ');
}

static void print_counts(const struct sharing *sharing, const struct access_counts *counts,
                         struct output *out)
{
    print_count(counts->of[COUNT_RECORDS], out);
    print_count(counts->of[COUNT_LOADS], out);
    print_count(counts->of[COUNT_STORES], out);
    print_count(counts->of[COUNT_LOCKED], out);
    if (sharing->is_inferred)
        return;
    bool by_peer = sharing->options.ranking == RANK_PEER;
    print_count(counts->of[by_peer ? COUNT_LOCAL_PEER : COUNT_LOCAL_HITM], out);
    print_count(counts->of[by_peer ? COUNT_REMOTE_PEER : COUNT_REMOTE_HITM], out);
}

static void print_symbol(const struct shared_line *line, struct output *out)
{
    output_printable(out, line->symbol);
    if (line->type) {
        output_string(out, " (");
        output_printable(out, line->type);
        output_char(out, ')');
    }
    if (strcmp(line->symbol, line->module->name) != 0) {
        output_string(out, " in ");
        output_printable(out, line->module->name);
    }
}

void sharing_print_heading(const struct sharing *sharing, struct output *out)
{
    output_printf(out, "# Index %18s %8s", "Address", "Share");
    print_counts_heading(sharing, out);
    output_printf(out, " %8s  %-13s  Data", "Threads", "Verdict");
}

void sharing_print_summary(const struct sharing *sharing, size_t index, struct output *out)
{
    const struct shared_line *line = &sharing->lines.items[index];
    output_printf(out, "%7zu %#18" PRIx64 " %7.2f%%", index, line->address,
                  percent_of(line->score, sharing->total_score));
    print_counts(sharing, &line->counts, out);
    print_count(line->threads.count, out);
    output_printf(out, "  %-13s  %s", verdict_text(line), line->is_concurrent ? "" : "(no cost) ");
    print_symbol(line, out);
}

static void print_table(const struct sharing *sharing, size_t count, struct output *out)
{
    output_char(out, '\n');
    print_title("Shared Data Cache Line Table", out);
    sharing_print_heading(sharing, out);
    output_char(out, '\n');
    for (size_t i = 0; i < count; i++) {
        sharing_print_summary(sharing, i, out);
        output_char(out, '\n');
    }
}

/* Left-aligned in `width` columns, after two spaces. */
static void print_cell(struct output *text, size_t width, struct output *out)
{
    output_string(out, "  ");
    output_printable(out, output_text(text) ? text->data : "");
    output_repeat(out, ' ', width - MIN(width, text->size));
    text->size = 0;
}

static void put_numbers(const u32_vec *numbers, struct output *out)
{
    for (size_t i = 0; i < numbers->count; i++) {
        output_string(out, i ? "," : "");
        output_decimal(out, numbers->items[i], 0, ' ');
    }
    output_string(out, numbers->count ? "" : "N/A");
}

static void put_code(const struct line_code *code, unsigned keys, struct output *out)
{
    const struct location *location = code->location;
    if (keys & ROWS_BY_CODE) {
        if (location->function)
            output_printf(out, "%s+0x%" PRIx64 "  ", function_name(location->function),
                          location->address - location->function->start);
        else
            output_printf(out, "0x%" PRIx64 "  ", location->address);
    }
    if (keys & (ROWS_BY_CODE | ROWS_BY_OBJECT))
        output_string(out, location->module->name);
    if (keys & ROWS_BY_CODE && code->file)
        output_printf(out, "  %s:%" PRIu32, basename(code->file), code->line);
}

enum { NODE_WIDTH = 4, CPU_WIDTH = 4, THREAD_WIDTH = 23 };

static void print_mean(uint64_t cycles, uint64_t count, struct output *out)
{
    print_count(count ? cycles / count : 0, out);
}

static void print_row(const struct sharing *sharing, const struct line_row *row, bool with_cpus,
                      struct output *text, struct output *out)
{
    const struct access_counts *counts = &row->counts;
    unsigned keys = sharing->options.row_keys;
    output_string(out, "   ");
    print_counts(sharing, counts, out);
    if (!sharing->is_inferred) {
        print_mean(counts->local_hitm_cycles, counts->of[COUNT_LOCAL_HITM], out);
        print_mean(counts->remote_hitm_cycles, counts->of[COUNT_REMOTE_HITM], out);
        print_mean(counts->load_cycles, counts->of[COUNT_LOADS] - access_counts_hitm(counts), out);
    }
    put_numbers(&row->nodes, text);
    print_cell(text, NODE_WIDTH, out);
    if (with_cpus || !row->cpus.count)
        put_numbers(&row->cpus, text);
    else
        output_decimal(text, row->cpus.count, 0, ' ');
    print_cell(text, CPU_WIDTH, out);
    if (keys & (ROWS_BY_THREAD | ROWS_BY_PROCESS))
        output_printf(text, "%d:%s", keys & ROWS_BY_THREAD ? row->thread.tid : row->thread.pid,
                      row->thread.comm);
    print_cell(text, THREAD_WIDTH, out);
    put_code(&row->code, keys, text);
    print_cell(text, 0, out);
    output_char(out, '\n');
}

static void print_stacks(const struct line_row *row, struct output *out)
{
    enum { SHOWN = 3, INDENT = 12 };
    for (size_t i = 0; i < MIN(row->stacks.count, SHOWN); i++) {
        const struct line_stack *stack = &row->stacks.items[i];
        output_printf(out, "%*.2f%%  ", INDENT + 6,
                      percent_of(stack->samples, row->thread.samples));
        for (size_t depth = 0; depth < stack->depth; depth++) {
            output_string(out, depth ? " <- " : "");
            output_printable(out, stack->frames[depth]);
        }
        output_char(out, '\n');
    }
}

static void put_block(const struct allocation *allocation, struct output *out)
{
    output_printf(out, "the %" PRIu64 "-byte block from ", allocation->block->size);
    allocation_describe_site(allocation, out);
}

static void print_field_heading(const struct line_field *field, struct output *out)
{
    output_printf(out, "  +0x%02x  ", field->offset);
    output_printable(out, field->name ?: field->allocation.block ? "(no type)" : "(no name)");
    if (field->type) {
        output_string(out, ", ");
        output_printable(out, field->type);
    }
    if (field->size)
        output_printf(out, ", %u byte%s", field->size, field->size == 1 ? "" : "s");
    output_string(out, field->name_is_inferred ? " (inferred)" : "");
    AUTO(output) struct output block = {0};
    if (field->allocation.block) {
        output_printf(&block, ", at +0x%" PRIx64 " in ", field->allocation.offset);
        put_block(&field->allocation, &block);
    }
    output_printable(out, output_text(&block) ?: "");
    output_char(out, '\n');
}

static void put_field_name(const struct line_field *field, struct output *out)
{
    if (field->name)
        output_string(out, field->name);
    else
        output_printf(out, "the data at +0x%02x", field->offset);
}

void padding_describe(const struct padding *padding, unsigned line_size, struct output *out)
{
    if (padding->between_blocks) {
        output_string(out, "Two separate blocks share this line: ");
        put_block(&padding->before->allocation, out);
        output_string(out, " and ");
        put_block(&padding->after->allocation, out);
        output_printf(out,
                      ". Allocate each with aligned_alloc(%u) and a size that is a multiple of %u, "
                      "or declare their types alignas(%u).",
                      line_size, line_size, line_size);
        return;
    }
    if (padding->between_elements) {
        output_printf(out, "Pad or align each element to %u bytes, so that ", line_size);
        put_field_name(padding->after, out);
        output_string(out, " has a cache line of its own.");
        return;
    }
    output_printf(out, "Add %u bytes of padding between ", padding->bytes);
    put_field_name(padding->before, out);
    output_string(out, " and ");
    put_field_name(padding->after, out);
    output_printf(out, ", or declare the second alignas(%u).", line_size);
}

void sharing_print_details(const struct sharing *sharing, size_t index, bool with_cpus,
                           struct output *out)
{
    const struct shared_line *line = &sharing->lines.items[index];
    AUTO(output) struct output text = {0};
    output_printf(out, "\nLine %zu at %#" PRIx64 ": %s of ", index, line->address,
                  verdict_text(line));
    print_symbol(line, out);
    output_string(out, "\n#  ");
    print_counts_heading(sharing, out);
    if (!sharing->is_inferred)
        output_printf(out, " %8s %8s %8s", "LclCycle", "RmtCycle", "LdCycle");
    output_printf(out, "  %-*s  %-*s  %-*s  Code\n", NODE_WIDTH, "Node", CPU_WIDTH, "CPUs",
                  THREAD_WIDTH, sharing->options.row_keys & ROWS_BY_THREAD ? "Thread" : "Process");
    for (size_t i = 0; i < line->fields.count; i++) {
        const struct line_field *field = &line->fields.items[i];
        print_field_heading(field, out);
        VEC_EACH (row, &field->rows) {
            print_row(sharing, row, with_cpus, &text, out);
            print_stacks(row, out);
        }
    }
    if (!line->is_concurrent)
        output_printf(out, "  " NO_COST_TEXT "%s\n",
                      line->paddings.count ? " Only where they run on several CPUs:" : "");
    for (size_t i = 0; i < line->paddings.count; i++) {
        padding_describe(&line->paddings.items[i], sharing->line_size, &text);
        print_cell(&text, 0, out);
        output_char(out, '\n');
    }
}

void sharing_print_text(const struct sharing *sharing, const struct sharing_text_options *options,
                        struct output *out)
{
    print_totals(sharing, out);
    if (options->only_totals || !sharing->lines.count)
        return;
    size_t count = sharing->lines.count;
    while (!options->all_lines && count > 1 &&
           percent_of(sharing->lines.items[count - 1].score, sharing->total_score) < SHARE_MIN)
        count--;
    print_table(sharing, count, out);
    if (count < sharing->lines.count)
        output_printf(out, "# %zu more are below %.2f%%; --show-all lists them.\n",
                      sharing->lines.count - count, SHARE_MIN);
    output_char(out, '\n');
    print_title("Shared Cache Line Distribution Pareto", out);
    for (size_t i = 0; i < count; i++)
        sharing_print_details(sharing, i, options->with_cpus, out);
}
