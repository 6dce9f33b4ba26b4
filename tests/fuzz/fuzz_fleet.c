/*
 * The input is a server's four answers, each after its length. It also serves as a URL and a spool.
 */
#include "analysis/profile/paths.h"
#include "fleet/answers.h"
#include "fleet/spool.h"
#include "fuzz.h"

static struct bytes next_answer(struct cursor *in)
{
    uint16_t size = cursor_u16(in);
    struct cursor answer = cursor_slice(in, MIN(size, cursor_left(in)));
    return (struct bytes){answer.at, cursor_left(&answer)};
}

static struct error *read_answers(struct cursor in)
{
    AUTO(answers) struct answers answers = {0};
    AUTO(profile) struct profile *profile = NULL;
    AUTO(paths) struct paths paths = {0};
    uint8_t choices = cursor_u8(&in);
    struct session_options options = {.recording.path = "server", .workers = 1};
    TRY(answers_read_events(&answers, next_answer(&in), options));
    TRY(answers_read_sums(&answers, next_answer(&in)));
    TRY(answers_read_stacks(&answers, next_answer(&in)));
    TRY(answers_read_frames(&answers, next_answer(&in)));
    TRY(profile_new(&(struct profile_options){.filter.symbols = choices & 1 ? "main" : NULL,
                                              .stacks = choices & 2,
                                              .whole_functions = choices & 4,
                                              .max_frames = choices & 8 ? 1 : 0},
                    &profile));
    TRY(profile_add_sums(profile, answers.session, &answers.sums));
    TRY(profile_add_sources(profile));
    TRY(profile_order(profile));
    return paths_build(&paths, profile,
                       &(struct paths_options){choices >> 4 & 3, ROOTS_BY_COMM, ALL_EVENTS});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(heap) char *text = fuzz_string_of(data, size);
    AUTO(fleet_url) struct fleet_url url = {0};
    AUTO(batch) struct batch batch = {0};
    if (fuzz_ok(fleet_url_parse(&url, text)) && strchr(url.server, '@'))
        abort();
    fuzz_ok(spool_decode((struct bytes){data, size}, &batch));
    fuzz_ok(read_answers(rows_cursor((struct bytes){data, size})));
    return 0;
}
