/* locus mem report: `report --mem-mode`, with the few options of perf's that differ. */
#include "cli/commands/annotate.h"
#include "cli/commands/report.h"
#include "view/text/memory_text.h"

#include <ctype.h>

struct mem_report_options {
    struct report_options report; /* first, for report_run */
    const char *type;
    bool dump, by_type, physical, page_size;
};

#define FIELD(name) offsetof(struct mem_report_options, name)

static const struct option_spec mem_specs[] = {
    {'T', "type-profile", OPTION_FLAG, FIELD(by_type), NULL, "Sort by level and data type"},
    {'p', "phys-data", OPTION_FLAG, FIELD(physical), NULL, "Also sort by physical address"},
    {0, "data-page-size", OPTION_FLAG, FIELD(page_size), NULL, "Also sort by page size"},
    {'D', "dump-raw-samples", OPTION_FLAG, FIELD(dump), NULL, "Print each access on a line"},
    {'t', "type", OPTION_STRING, FIELD(type), "TEXT",
     "A data type, to show its fields; or else a field separator, as in `report`"},
    {'x', NULL, OPTION_STRING, FIELD(report.display.separator), "TEXT",
     "The same as --field-separator"},
    {0},
};

struct dump {
    struct filter *filter;
    const char *separator;
};

static struct error *dump_hit(void *context, const struct hit *hit, struct output *out)
{
    const struct dump *dump = context;
    return filter_takes(dump->filter, hit) ? access_print(hit, dump->separator, out) : NULL;
}

static struct error *dump_accesses(struct invocation *invocation,
                                   const struct report_options *options)
{
    AUTO(session) struct session *session = NULL;
    AUTO(filter) struct filter *filter = NULL;
    TRY(input_open(&options->input, invocation, &session));
    TRY(filter_new(&options->filter, session, &filter));
    AUTO(output) struct output out = paged_stdout();
    struct dump dump = {filter, options->display.separator ?: " "};
    access_heading_print(&out);
    TRY(session_visit(session, &(struct visitor){HIT_EVERYTHING, VISIT_PARALLEL, .hit = dump_hit,
                                                 .context = &dump, .out = &out}));
    return output_flush(&out);
}

static bool is_kind_of_access(const char *text)
{
    return !strcmp(text, "load") || !strcmp(text, "store") || !strcmp(text, "load,store") ||
           !strcmp(text, "store,load");
}

static bool is_data_type(const char *text)
{
    return text && (isalpha((unsigned char)*text) || *text == '_') && !is_kind_of_access(text);
}

/* In perf, -t is the kind of access for `mem` and the field separator for `report`. */
static void interpret_type(struct mem_report_options *options, const struct notes *notes)
{
    if (!options->type)
        return;
    if (is_kind_of_access(options->type))
        note(notes, NOTE_WARNING,
             "-t %s chooses what `mem record` samples. The report shows all that was recorded, and "
             "--sort op tells loads from stores",
             options->type);
    else
        options->report.display.separator = options->type;
}

static struct error *run_mem_report(struct invocation *invocation)
{
    struct mem_report_options *options = invocation->options;
    struct display_options *display = &options->report.display;
    if (is_data_type(options->type))
        return annotate_types(invocation, &options->report.input, &options->report.filter,
                              options->type, 0);
    interpret_type(options, invocation->notes);
    if (options->dump)
        return dump_accesses(invocation, &options->report);
    display->mem_mode = display->samples = true;
    const char *sort = display->sort ?: options->by_type ? "mem,snoop,tlb,type" : NULL;
    AUTO(output) struct output keys = {0};
    output_string(&keys, sort ?: "+");
    if (options->physical)
        output_string(&keys, sort ? ",phys_daddr" : "phys_daddr");
    if (options->page_size)
        output_string(&keys, sort || options->physical ? ",data_page_size" : "data_page_size");
    if (sort || options->physical || options->page_size)
        TRY_ALLOC(display->sort = output_text(&keys));
    return report_run(invocation);
}

static const struct command mem_report = {
    .name = "mem report",
    .summary = "Show the variables, fields and cache levels that the time went to",
    .usage = "[OPTIONS]",
    .description =
        "Sums the sampled accesses by latency, level, code and data. If their addresses were "
        "inferred from a timer, it sums them by data and code, and says what share they cover.\n\n"
        "Besides those of `locus report`, the sort keys are symbol_daddr, dso_daddr, dcacheline, "
        "alloc, alloc_site, alloc_offset, type, typeoff, op, mem, snoop, tlb, locked, blocked, "
        "local_weight, local_ins_lat, "
        "local_retire_lat, symbol_iaddr, phys_daddr and data_page_size.",
    .examples = "locus mem report\n"
                "locus mem report --sort typeoff\n"
                "locus mem report --sort mem,dso_daddr",
    .groups =
        (const struct option_group[]){{"Memory", mem_specs, 0},
                                      {"Input", input_option_specs, FIELD(report.input)},
                                      {"Rows", display_option_specs, FIELD(report.display)},
                                      {"Filters", filter_option_specs, FIELD(report.filter)},
                                      {"Other output", report_other_option_specs, FIELD(report)},
                                      {0}},
    .options_size = sizeof(struct mem_report_options),
    .run = run_mem_report,
};
REGISTER_COMMAND(mem_report);
