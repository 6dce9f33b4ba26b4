/* locus upload: sends the named and summed stacks of recordings to ClickHouse. */
#include "cli/fleet_server.h"
#include "cli/input.h"
#include "cli/recording/record_file.h"
#include "fleet/spool.h"

#include <inttypes.h>

struct upload_options {
    struct input_options input;
    const char *url;
    string_vec labels;
    bool no_inlines;
};

#define FIELD(name) offsetof(struct upload_options, name)

static const struct option_spec upload_specs[] = {
    {0, "to", OPTION_STRING, FIELD(url), "URL",
     "the server, as https://HOST:PORT/[?database=NAME]"},
    {0, "label", OPTION_STRINGS, FIELD(labels), "KEY=VALUE",
     "label every sample; host=NAME replaces the recorded host"},
    {0, "no-inline", OPTION_FLAG, FIELD(no_inlines), NULL,
     "leave out inlined functions, and so read no DWARF"},
    {0},
};

static struct error *add_recording(struct invocation *invocation, size_t index, struct batch *batch)
{
    const struct upload_options *options = invocation->options;
    struct session_options chosen = input_session_options(&options->input, index, invocation);
    bool is_locked = record_file_is_being_written(chosen.recording.path);
    AUTO(session) struct session *session = NULL;
    TRY(session_open(&chosen, &session));
    /* Once it had grown it would pass for another recording, and its start would count twice. */
    if (is_locked && session_totals(session)->samples &&
        !recording_header(session_recording(session))->last_sample_ns)
        return error_new(ERROR_USAGE, "%s is still being recorded", chosen.recording.path);
    return batch_add(batch, session,
                     &(struct batch_options){&options->labels, !options->no_inlines});
}

/* One bad file among several does not keep the others back. */
static struct error *add_input(struct invocation *invocation, size_t index, struct batch *batch,
                               struct server *server, uint64_t *samples)
{
    const struct input_options *input = &((struct upload_options *)invocation->options)->input;
    const char *path = input_path(input, index);
    if (is_spool(path)) {
        if (!spool_count(path))
            note(invocation->notes, NOTE_WARNING,
                 "no segments wait in %s; to send recordings, name each of them", path);
        return spool_send(path, server, invocation->notes, samples);
    }
    struct error *error = add_recording(invocation, index, batch);
    if (!error || error->kind == ERROR_NO_MEMORY || input_count(input) == 1)
        return error;
    note(invocation->notes, NOTE_WARNING, "not uploaded: %s", error->message);
    invocation->exit_status = EXIT_FAILURE;
    error_free(error);
    return NULL;
}

static struct error *send_all(struct invocation *invocation, struct server *server,
                              uint64_t *samples)
{
    const struct input_options *input = &((struct upload_options *)invocation->options)->input;
    AUTO(batch) struct batch batch = {0};
    for (size_t i = 0, files = 1; i < input_count(input); i++, files++) {
        TRY(add_input(invocation, i, &batch, server, samples));
        if (i + 1 < input_count(input) && !batch_is_full(&batch, files))
            continue;
        TRY(batch_send(&batch, server));
        *samples += batch.samples;
        batch_cleanup(&batch);
        files = 0;
    }
    return NULL;
}

static struct error *run_upload(struct invocation *invocation)
{
    struct upload_options *options = invocation->options;
    invocation_set_verbosity(invocation, options->input.quiet, options->input.verbose);
    if (!options->url)
        return error_new(ERROR_USAGE, "name the server with --to URL");
    for (int i = 0; i < invocation->argc; i++)
        TRY_ALLOC(VEC_PUSH(&options->input.paths, invocation->argv[i]));
    AUTO(server) struct server server = {0};
    TRY(fleet_url_parse_for_upload(&server.url, options->url));
    TRY(labels_prepare(&options->labels));
    TRY(fleet_server_open(&server));
    uint64_t samples = 0;
    TRY(send_all(invocation, &server, &samples));
    note(invocation->notes, NOTE_INFO, "uploaded %" PRIu64 " samples to %s", samples,
         server.url.server);
    return NULL;
}

static const struct command upload_command = {
    .name = "upload",
    .summary = "Send the summed stacks of recordings to ClickHouse",
    .usage = "--to URL [OPTIONS] [FILE...]",
    .description =
        "Names and sums the stacks of each FILE, and sends them with their time, host, command, "
        "event and labels. It creates the tables that it needs. A sample that is sent twice counts "
        "once, so after a failure run it again. FILE may also be the directory in which `record "
        "--upload` left segments.\n\n"
        "report, flame, diff and export read the URL in place of a file. After its ?, from= and "
        "to= choose times, and KEY=VALUE or KEY!=VALUE chooses by host, comm, event or label.\n\n"
        "Credentials come from LOCUS_FLEET_USER and LOCUS_FLEET_PASSWORD, or from the file with "
        "USER:PASSWORD that LOCUS_FLEET_CREDENTIALS names. LOCUS_FLEET_CA_FILE names the "
        "certificates to trust in place of the system's.",
    .examples = "locus upload --to https://db.example:8443/ --label service=api perf.data.*\n"
                "locus flame -i 'https://db.example:8443/?service=api&from=-1h'",
    .groups = (const struct option_group[]){{"Upload", upload_specs, 0},
                                            {"Input", input_option_specs, FIELD(input)},
                                            {0}},
    .options_size = sizeof(struct upload_options),
    .run = run_upload,
};
REGISTER_COMMAND(upload_command);
