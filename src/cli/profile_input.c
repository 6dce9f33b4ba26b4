#include "cli/profile_input.h"

#include "cli/fleet_server.h"
#include "cli/teardown.h"

#include "analysis/profile/missing_callers.h"
#include "analysis/report/rows.h"
#include "base/workers.h"

#include <inttypes.h>

static struct error *build_machine(void *context, UNUSED unsigned worker, size_t index)
{
    const struct profile_input *input = context;
    struct session *session = input->sessions.items[index];
    return session_build_machine(
        session, (unsigned)howmany(session_workers(session), input->sessions.count));
}

struct error *profile_input_open(struct profile_input *input, const struct input_options *options,
                                 struct invocation *invocation)
{
    TRY_ALLOC(VEC_RESERVE(&input->sessions, input_count(options)) &&
              VEC_RESIZE(&input->queries, input_count(options)));
    for (size_t i = 0; i < input_count(options); i++) {
        struct session_options chosen = input_session_options(options, i, invocation);
        chosen.naming.sibling = i ? session_machine(input->sessions.items[0]) : NULL;
        chosen.builds_machine_later = !is_fleet_url(chosen.recording.path);
        TRY(fleet_session_open(&chosen, &input->queries.items[i], &input->sessions.items[i]));
        input->sessions.count++;
    }
    return workers_run(session_workers(input->sessions.items[0]), input->sessions.count,
                       build_machine, input);
}

static void mention_gaps(const struct profile_input *input, const struct notes *notes)
{
    const struct profile *profile = input->profile;
    struct unnamed_share share = profile_unnamed_share(profile);
    uint64_t lost = profile->lost_samples;
    const char *name = recording_name(session_recording(input->sessions.items[0]));
    uint64_t recorded = 0, lost_side_band = 0;
    for (size_t i = 0; i < input->sessions.count; i++) {
        recorded += session_totals(input->sessions.items[i])->samples;
        lost_side_band += session_totals(input->sessions.items[i])->lost_side_band;
    }
    if (!recorded)
        note(notes, NOTE_WARNING, "%s has no samples",
             input->sessions.count > 1 ? "the input" : name);
    else if (!profile->entries.count || (!share.samples && !profile->options.stacks))
        note(notes, NOTE_WARNING, "none of the %" PRIu64 " samples passes the filters", recorded);
    if (lost)
        note(notes, NOTE_WARNING,
             "%" PRIu64
             " samples (%.1f%%) were lost while recording; try a larger -m or a lower -F",
             lost, percent_of(lost, lost + recorded));
    if (lost_side_band)
        note(notes, NOTE_WARNING,
             "%" PRIu64 " records of mappings and threads were lost while recording, so names may "
             "be missing; try a larger -m",
             lost_side_band);
    double percent = percent_of(share.unnamed, share.samples);
    bool is_default = input->sessions.count > 1 || !strcmp(name, "perf.data") || is_fleet_url(name);
    if (!strcmp(name, "standard input"))
        name = "-";
    if (unnamed_share_is_notable(share))
        note(notes, NOTE_INFO,
             "%.1f%% of the samples have no name; `locus explain%s%s` says why, and what to do",
             percent, is_default ? "" : " -i ", is_default ? "" : name);
}

static struct error *mention_missing_callers(const struct profile *profile,
                                             const struct notes *notes)
{
    struct missing_callers missing;
    TRY(profile_missing_callers(profile, &missing));
    if (missing.frameless)
        note(notes, NOTE_INFO,
             "callers are missing: hot code in %s keeps no frame pointer; `locus record -g` "
             "unwinds without one",
             missing.frameless->module->module->name);
    if (missing.at_kernel_limit > missing.samples / 100)
        note(notes, NOTE_INFO,
             "%.1f%% of the call stacks were cut short by kernel.perf_event_max_stack; raise it, "
             "or use `locus record -g`",
             percent_of(missing.at_kernel_limit, missing.samples));
    return NULL;
}

struct error *profile_input_read(struct profile_input *input, const struct profile_options *options,
                                 const struct notes *notes)
{
    TRY(profile_new(options, &input->profile));
    const struct query *queries = input->queries.items;
    for (size_t first = 0, end = 1; first < input->sessions.count; first = end++) {
        if (queries[first].answers.session) {
            TRY(query_add_to(&input->queries.items[first], input->profile, notes));
            continue;
        }
        while (end < input->sessions.count && !queries[end].answers.session)
            end++;
        TRY(profile_add(input->profile, input->sessions.items + first, end - first));
    }
    mention_gaps(input, notes);
    return mention_missing_callers(input->profile, notes);
}

void profile_input_cleanup(struct profile_input *input)
{
    if (!frees_before_exit())
        return;
    profile_free(TAKE(input->profile));
    /* A session may use the kernel's symbols of the first. */
    for (size_t i = input->queries.count; i--;) {
        if (i < input->sessions.count && !input->queries.items[i].answers.session)
            session_close(input->sessions.items[i]);
        query_cleanup(&input->queries.items[i]);
    }
    vec_cleanup(&input->queries);
    vec_cleanup(&input->sessions);
}
