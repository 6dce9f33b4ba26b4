#include "record/sink.h"

#include "perfdata/writer.h"
#include "record/chain_stage.h"
#include "record/evidence/collector.h"
#include "record/evidence/journal.h"

#include <fcntl.h>
#include <sys/stat.h>

enum { MIB = 1 << 20, PIPE_COPY_MAX = 256 * MIB };

struct sink {
    const struct recorder_options *options;
    const struct recorder_output *output;
    struct recording_header *header;
    struct writer *writer;
    struct chain_stage *stage;            /* or NULL; while there is one, the writer is its own */
    struct evidence_collector *collector; /* or NULL */
    struct journal *journal;              /* or NULL */
    /* A pipe cannot be read back, so the last pass reads this unlinked copy of it. */
    struct writer *copy;
    int copy_fd;
};

static void drop_copy(struct sink *sink)
{
    if (sink->copy)
        writer_free(TAKE(sink->copy));
    if (sink->copy_fd >= 0)
        close(take_fd(&sink->copy_fd));
}

/* The copy is a luxury: whatever goes wrong with it, the recording goes on. */
static void check_copy(struct sink *sink, struct error *error)
{
    if (error || writer_size(sink->copy) > PIPE_COPY_MAX)
        drop_copy(sink);
    error_free(error);
}

static void open_copy(struct sink *sink)
{
    sink->copy_fd =
        open(getenv("TMPDIR") ?: "/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR);
    struct writer_options writing = {.fd = sink->copy_fd, .name = "the copy of the pipe"};
    if (sink->copy_fd >= 0)
        check_copy(sink, writer_open(&writing, sink->header, &sink->copy));
}

static void show_to_journal(void *context, struct bytes records)
{
    struct sink *sink = context;
    if (sink->journal)
        journal_see(sink->journal, records);
}

static struct bytes take_from_journal(void *context)
{
    struct sink *sink = context;
    if (!sink->journal)
        return (struct bytes){0};
    struct bytes increment = journal_take_increment(sink->journal);
    if (journal_close_batch(sink->journal))
        evidence_collector_supply(sink->collector, sink->journal);
    return increment;
}

/* The journal borrows from the collector, whose thread calls it. */
static void drop_journal(struct sink *sink)
{
    if (!sink->journal)
        return;
    journal_stop(sink->journal);
    evidence_collector_stop(sink->collector);
    journal_free(TAKE(sink->journal));
}

struct error *sink_open(const struct recorder_options *options,
                        const struct recorder_output *output, struct recording_header *header,
                        struct sink **out)
{
    AUTO(sink) struct sink *sink = malloc(sizeof *sink);
    TRY_ALLOC(sink);
    *sink = (struct sink){.options = options, .output = output, .header = header, .copy_fd = -1};
    bool keeps_registers = options->sampling.user_registers || options->sampling.data_addresses;
    TRY(chain_stage_open(options->events, keeps_registers, header, &sink->stage));
    struct writer_options writing = {.fd = output->fd,
                                     .name = output->name,
                                     .pipe_format = output->pipe_format,
                                     .compression_level = output->compression_level,
                                     .companion = {show_to_journal, take_from_journal, sink}};
    TRY(writer_open(&writing, header, &sink->writer));
    if (sink->stage)
        TRY(chain_stage_start(sink->stage, sink->writer));
    struct evidence_options gathering = {
        .header = header, .clock = header->events.items[0]->attr.clockid, .notes = options->notes};
    if (!options->no_evidence)
        TRY(evidence_collector_start(&gathering, &sink->collector));
    if (sink->collector && !options->no_last_pass)
        TRY(journal_start(header, &sink->journal));
    if (sink->journal && output->pipe_format && !sink->stage)
        open_copy(sink);
    *out = TAKE(sink);
    return NULL;
}

void sink_observe(struct sink *sink, const struct perf_event_header *record)
{
    if (sink->collector)
        evidence_collector_observe(sink->collector, record);
}

struct error *sink_add(struct sink *sink, struct bytes records)
{
    if (sink->stage)
        return chain_stage_add(sink->stage, records);
    if (sink->copy)
        check_copy(sink, writer_add(sink->copy, records));
    return writer_add(sink->writer, records);
}

struct error *sink_end_round(struct sink *sink)
{
    if (sink->copy)
        check_copy(sink, writer_end_round(sink->copy));
    return sink->stage ? chain_stage_end_round(sink->stage) : writer_end_round(sink->writer);
}

struct error *sink_flush(struct sink *sink)
{
    return sink->stage ? chain_stage_flush(sink->stage) : writer_flush(sink->writer);
}

bool sink_needs_rounds(const struct sink *sink)
{
    return sink->stage && sink->journal && journal_is_behind(sink->journal);
}

/* Where the samples can be read again, or -1. */
static int choose_last_pass(struct sink *sink)
{
    if (sink->options->no_last_pass)
        return -1;
    if (!sink->output->pipe_format)
        return sink->output->fd;
    if (sink->copy)
        check_copy(sink, writer_flush(sink->copy));
    if (!sink->copy)
        note(sink->options->notes, NOTE_INFO,
             "the pipe does not carry its names, so read it while the programs' files are here.");
    return sink->copy_fd;
}

/* The samples are worth more than their names, so a failure here only warns. */
static void add_evidence(struct sink *sink)
{
    struct error *error =
        evidence_collector_finish(sink->collector, choose_last_pass(sink), sink->header);
    if (error)
        note(sink->options->notes, NOTE_WARNING, "the recording does not carry its names: %s",
             error->message);
    error_free(error);
}

struct error *sink_finish(struct sink *sink)
{
    struct error *error = NULL;
    if (sink->stage) {
        error = chain_stage_finish(sink->stage, sink->options->notes);
        chain_stage_free(TAKE(sink->stage));
    }
    if (sink->journal)
        journal_cancel(sink->journal);
    error = error ?: writer_flush(sink->writer);
    drop_journal(sink);
    if (!error && sink->collector)
        add_evidence(sink);
    struct error *at_finish = writer_finish(sink->writer);
    if (!error)
        return at_finish;
    error_free(at_finish);
    return error;
}

uint64_t sink_size(const struct sink *sink)
{
    return sink->stage ? chain_stage_size(sink->stage) : writer_size(sink->writer);
}

void sink_free(struct sink *sink)
{
    if (!sink)
        return;
    chain_stage_free(sink->stage);
    drop_journal(sink);
    drop_copy(sink);
    if (sink->writer)
        writer_free(sink->writer);
    if (sink->collector)
        evidence_collector_free(sink->collector);
    free(sink);
}
