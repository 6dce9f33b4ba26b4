#include "cli/report_memory.h"

#include "view/text/memory_text.h"

struct error *summarize_accesses(const struct profile *profile, struct output *out)
{
    for (size_t i = 0; i < profile->sessions.count; i++) {
        AUTO(memory_summary) struct memory_summary summary = {0};
        TRY(memory_summarize(profile->sessions.items[i], &profile->options.filter, &summary));
        memory_summary_print(&summary, out);
    }
    return NULL;
}

void mention_inference(const struct profile *profile, const struct notes *notes)
{
    VEC_EACH (event, &profile->events)
        if (event->total.samples && event_infers_addresses(event->event)) {
            note(notes, NOTE_INFO,
                 "the data addresses are inferred from registers; --stdio says for what share of "
                 "the samples");
            return;
        }
}
