/* Reads the finished recording as a report would, to learn which names it must carry. */
#include "record/evidence/gathering.h"

#include "analysis/memory/access.h"
#include "machine/harvest.h"

#include <errno.h>

static struct error *touch_branches(const struct hit *hit)
{
    const struct machine *machine = resolver_machine(hit->resolver);
    for (uint64_t i = 0; i < hit->sample.branch_count; i++) {
        const uint64_t ends[] = {hit->sample.branches[i].from, hit->sample.branches[i].to};
        const struct location *location = NULL;
        for (size_t end = 0; end < COUNT_OF(ends); end++)
            TRY(resolve(hit->resolver, &hit->task.moment, machine_privilege_of(machine, ends[end]),
                        ADDRESS_CODE, ends[end], &location));
    }
    return NULL;
}

struct error *touch_names(UNUSED void *context, const struct hit *hit)
{
    struct stack stack;
    const struct location *data = NULL;
    if (hit->sample.address)
        TRY(hit_data_location(hit, hit->sample.address, &data));
    TRY(hit_look_up_data(hit));
    TRY(touch_branches(hit));
    return hit_stack(hit, UINT32_MAX, &stack);
}

struct error *name_touched_code(struct gathering *gathering, int recording_fd,
                                struct recording_header *header)
{
    if (lseek(recording_fd, 0, SEEK_SET) < 0)
        return error_errno(errno, "cannot read the recording again");
    /* What a report would warn of is for the report to say. */
    struct notes progress = {0};
    if (gathering->notes)
        progress = (struct notes){NULL, gathering->notes->progress, gathering->notes->context};
    struct session_options options = {
        .recording = {"the recording", true, recording_fd, .force = true, .notes = &progress},
        .naming = {.gathered = &gathering->evidence},
    };
    AUTO(session) struct session *session = NULL;
    TRY(session_open(&options, &session));
    TRY(session_scan(session, GRAIN_ADDRESS, touch_names, NULL));
    return machine_harvest(session_machine(session), header);
}
