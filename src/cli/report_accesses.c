#include "cli/report_accesses.h"

#include "view/text/access_table_text.h"
#include "view/text/memory_text.h"
#include "view/text/report_text.h"

static bool has_plain_events(const struct recording_header *header)
{
    VEC_EACH (event, &header->events)
        if (event_infers_addresses(*event) || (*event)->group_name)
            return false;
    return true;
}

static bool hides_a_column(const struct layout *layout)
{
    for (unsigned i = 0; i < layout->count; i++)
        if (layout->columns[i].hidden)
            return true;
    return false;
}

bool is_usual_access_report(const struct report_options *options, const struct profile_input *input,
                            const struct display *display)
{
    const struct display_options *asked = &options->display;
    bool has_usual_columns = asked->mem_mode && !asked->sort && !asked->fields && !asked->period &&
                             !asked->cpu_modes && !display->profile.stacks &&
                             !hides_a_column(&display->layout);
    bool has_usual_rows = !display->rows.relative && !display->rows.zoom.search &&
                          !asked->hide_unnamed && !display->all_together;
    bool has_usual_form = !options->json && !options->header && !display->interactive &&
                          !asked->widths && !asked->separator && !display->rows.whole_paths;
    return has_usual_columns && has_usual_rows && has_usual_form && input->sessions.count == 1 &&
           has_plain_events(recording_header(session_recording(input->sessions.items[0])));
}

struct error *print_usual_access_report(const struct profile_input *input,
                                        const struct display *display, const struct notes *notes)
{
    struct session *session = input->sessions.items[0];
    const struct session_totals *totals = session_totals(session);
    uint64_t lost = totals->lost_samples;
    AUTO(access_table) struct access_table table = {0};
    TRY(access_table_read(session, &display->profile.filter, display->rows.percent_limit, &table));
    profile_input_mention_gaps(input, lost, table.unnamed, notes);

    AUTO(output) struct output out = paged_stdout();
    if (!display->style.no_headings) {
        report_text_start(&(struct profile){.lost_samples = lost}, &display->layout, false, &out);
        memory_summary_print(&table.summary, &out);
    }
    struct access_style style = {&display->style, layout_find(&display->layout, COLUMN_SAMPLES)};
    return access_table_print(&table, style, &out);
}
