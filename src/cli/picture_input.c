#include "cli/picture_input.h"

#include "analysis/heap/heap_events.h"
#include "perfdata/reading/overwrite.h"

#include <strings.h>
#include <sys/stat.h>

static bool has_user_stacks(const struct profile_input *input)
{
    for (size_t i = 0; i < input->sessions.count; i++)
        VEC_EACH (event, &recording_header(session_recording(input->sessions.items[i]))->events)
            if (attr_is_unwound(&(*event)->attr))
                return true;
    return false;
}

struct error *picture_input_read(struct profile_input *input, struct profile_options options,
                                 enum tristate inlines, const struct notes *notes)
{
    options.whole_functions = inlines ? inlines == TRISTATE_NO : !has_user_stacks(input);
    TRY(profile_input_read(input, &options, notes));
    if (!input->profile->entries.count)
        return error_new(ERROR_NOT_FOUND, "there are no samples to show, so nothing was written");
    if (!options.whole_functions)
        TRY(profile_add_sources(input->profile));
    return profile_order(input->profile);
}

static bool is_event_named(const struct event *event, const char *name)
{
    size_t length = strlen(name);
    return !strncmp(event->name, name, length) && strchr(":/", event->name[length]);
}

struct error *picture_find_event(const struct profile *profile, const char *name, uint32_t *event)
{
    AUTO(output) struct output names = {0};
    *event = UINT32_MAX;
    for (uint32_t i = 0; i < profile->events.count; i++) {
        const struct event *each = profile->events.items[i].event;
        /* That nothing is live is an answer, not an error. */
        bool may_be_empty = name && !strcmp(each->name, name) && event_counts_bytes(each);
        if (!profile->events.items[i].total.samples && !may_be_empty)
            continue;
        if ((name && !strcmp(each->name, name)) ||
            (*event == UINT32_MAX && (!name || is_event_named(each, name))))
            *event = i;
        output_printf(&names, "%s%s", names.size ? ", " : "", each->name);
    }
    if (*event != UINT32_MAX)
        return NULL;
    TRY_ALLOC(output_text(&names));
    return error_new(ERROR_NOT_FOUND, "there are no samples of %s, only of %s", name, names.data);
}

/* Returns the letter of the option that attaches to something running, or 0, and its value. */
static char target_option(const char *word, const char **value)
{
    static const char *const LONG_NAMES[] = {"--pid", "--tid", "--uid", "--all-cpus"};
    static const char FLAGS[] = "bBdgiNnPqRsTvW"; /* They may come first, as in -gp. */
    for (size_t i = 0; i < COUNT_OF(LONG_NAMES); i++) {
        size_t length = strlen(LONG_NAMES[i]);
        if (!strncmp(word, LONG_NAMES[i], length) && strchr("=", word[length])) {
            *value = word + length + (word[length] == '=');
            return word[2];
        }
    }
    const char *letter = *word == '-' ? word + 1 + strspn(word + 1, FLAGS) : "";
    if (!*letter || !strchr("ptua", *letter))
        return 0;
    *value = letter + 1;
    return *letter;
}

/* With -p and its like, the command only says how long to record. */
static void describe_target(const string_vec *words, struct output *title)
{
    size_t end = 0;
    while (end < words->count && strcmp(words->items[end], "--") != 0)
        end++;
    /* Without the "--", a word may as well be one of the command's own options. */
    for (size_t i = 0; end < words->count && i < end; i++) {
        const char *value = "";
        char option = target_option(words->items[i], &value);
        if (option == 'a')
            output_string(title, "all CPUs");
        else if (option)
            output_printf(title, "%s %s",
                          option == 'p'   ? "process"
                          : option == 't' ? "thread"
                                          : "user",
                          *value ? value : words->items[i + 1]);
        if (option)
            return;
    }
    while (++end < words->count)
        output_printf(title, "%s%s", title->size ? " " : "", words->items[end]);
}

struct error *picture_title(const struct profile_input *input, struct output *title)
{
    const struct recording *first = session_recording(input->sessions.items[0]);
    if (input->sessions.count == 1)
        describe_target(&recording_header(first)->command_line, title);
    if (!title->size) {
        output_string(title, basename(recording_name(first)));
        if (input->sessions.count > 1)
            output_printf(title, " and %zu more", input->sessions.count - 1);
    }
    TRY_ALLOC(output_text(title));
    return NULL;
}

struct error *picture_file_open(struct picture_file *file, const char *path,
                                const struct input_options *input)
{
    TRY(input_open_output(input, path, DEFFILEMODE, &file->draft));
    TRY(overwrite_refuse(path));
    file->out = output_to(file->draft.fd, file->draft.path);
    return NULL;
}

struct error *picture_file_commit(struct picture_file *file)
{
    TRY(output_flush(&file->out));
    return file_draft_commit(&file->draft);
}

void picture_file_cleanup(struct picture_file *file)
{
    output_cleanup(&file->out);
    file_draft_cleanup(&file->draft);
}

bool path_has_suffix(const char *path, const char *suffix)
{
    size_t length = strlen(path);
    return length >= strlen(suffix) && !strcasecmp(path + length - strlen(suffix), suffix);
}
