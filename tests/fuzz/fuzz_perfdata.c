/* perf.data: its header, its records, and the text and the copy that are made of them. */
#include "analysis/profile/profile.h"
#include "fuzz.h"
#include "perfdata/tracepoints/tracepoint_guard.h"
#include "rewrite/repair.h"
#include "view/script/header_text.h"
#include "view/script/record_dump.h"
#include "view/script/script.h"

#include <fcntl.h>

enum { PIPE_CAPACITY = 65536 };

static void reread_blocks(struct recording *recording)
{
    AUTO(block) struct block block = {0};
    AUTO(block) struct block again = {0};
    while (fuzz_ok(recording_next_block(recording, &block)) && block.records.size)
        if (recording_can_reread(recording) &&
            (recording_reread_block(recording, block.place, &again) ||
             again.records.size != block.records.size ||
             memcmp(again.records.data, block.records.data, block.records.size) != 0))
            abort();
}

static void copy(struct recording *recording, struct output *out, bool pipe_format)
{
    struct repair_summary summary;
    if (fuzz_ok(recording_rewind(recording)) && fuzz_ok(repair_survey(recording)))
        fuzz_ok(repair_write(recording, &(struct writer_options){out->fd, out->name, pipe_format},
                             &summary));
}

static void read_records(int fd, size_t size, struct output *out)
{
    AUTO(recording) struct recording *recording = NULL;
    if (!fuzz_ok(recording_open(&(struct recording_options){.use_fd = true,
                                                            .fd = fd,
                                                            .map_window = size % 3 * size / 2},
                                &recording)))
        return;
    fuzz_ok(size % 4 ? record_counts_text(recording, out) : record_dump_text(recording, out));
    header_text(recording_header(recording), true, out);
    guard_format_text(recording_header(recording)->tracing_data);
    if (!fuzz_ok(recording_rewind(recording)))
        return;
    reread_blocks(recording);
    copy(recording, out, size % 2);
}

static void count_samples(struct session *session, bool stacks)
{
    AUTO(profile) struct profile *profile = NULL;
    if (fuzz_ok(profile_new(&(struct profile_options){.stacks = stacks, .whole_functions = true},
                            &profile)))
        fuzz_ok(profile_add(profile, &session, 1));
}

static void read_samples(int fd, struct output *out)
{
    struct session_options options = {
        .recording = {.use_fd = true, .fd = fd}, .naming = {.symfs = "/nonexistent"}, .workers = 1};
    AUTO(session) struct session *session = NULL;
    if (!fuzz_ok(session_open(&options, &session)))
        return;
    struct script_options script = {.max_stack = UINT32_MAX, .shown_records = UINT64_MAX};
    uint64_t shown = 0;
    /* Payloads are libtraceevent's to parse, and it leaks memory on a damaged format. */
    fuzz_ok(script_fields_parse(&script.fields, "-trace"));
    fuzz_ok(script_text(session, &script, out, &shown));
    if (fuzz_ok(script_fields_parse(&script.fields,
                                    "+misc,+addr,+data_src,+uregs,+brstacksym,+srcline")))
        fuzz_ok(script_text(session, &script, out, &shown));
    count_samples(session, session_totals(session)->samples % 2);
}

static void read_as_pipe(const uint8_t *data, size_t size, struct output *out)
{
    int ends[2];
    if (size > PIPE_CAPACITY || pipe2(ends, O_NONBLOCK))
        return;
    bool written = write(ends[1], data, size) == (ssize_t)size;
    close(ends[1]);
    if (written)
        read_samples(ends[0], out);
    close(ends[0]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(fuzz_file) struct fuzz_file file = fuzz_file_of(data, size);
    AUTO(fd) int sink = open("/dev/null", O_WRONLY | O_CLOEXEC);
    AUTO(output) struct output out = output_to(sink, "/dev/null");
    read_records(file.fd, size, &out);
    /* The pipe format has a 16 there. */
    if (size % 2 && size > 8 && data[8] == 16)
        read_as_pipe(data, size, &out);
    else
        read_samples(file.fd, &out);
    return 0;
}
