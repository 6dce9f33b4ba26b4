/* locus list: the events that this machine has. */
#include "base/file.h"
#include "base/json.h"
#include "cli/command.h"
#include "events/counters.h"
#include "events/counts.h"
#include "events/event_catalog.h"
#include "perfdata/reading/overwrite.h"

#include <fnmatch.h>

struct list_options {
    bool raw, json, details, no_effect;
    const char *output;
};

#define FIELD(name) offsetof(struct list_options, name)

static const struct option_spec specs[] = {
    {0, "raw-dump", OPTION_FLAG, FIELD(raw), NULL, "print only the names, on one line"},
    {'j', "json", OPTION_FLAG, FIELD(json), NULL, "print a JSON array"},
    {0, "details", OPTION_FLAG, FIELD(details), NULL, "show what a PMU's events stand for"},
    {'v', "long-desc", OPTION_FLAG, FIELD(details), NULL, "the same"},
    {'d', "desc", OPTION_FLAG, FIELD(no_effect), NULL, "no effect: the kernel describes no events"},
    {'o', "output", OPTION_STRING, FIELD(output), "FILE", "write to FILE"},
    {0},
};

enum { KIND_TOOL = EVENT_TRACEPOINT + 1 };

static const struct kind {
    int kind;
    const char *word, *long_word, *title;
} kinds[] = {
    {EVENT_HARDWARE, "hw", "hardware", "Hardware event"},
    {EVENT_SOFTWARE, "sw", "software", "Software event"},
    {KIND_TOOL, "sw", "tool", "Tool event"},
    {EVENT_CACHE, "cache", "hwcache", "Hardware cache event"},
    {EVENT_PMU, "pmu", "pmu", "Kernel PMU event"},
    {EVENT_TRACEPOINT, "tracepoint", "tracepoint", "Tracepoint event"},
};

struct listing {
    const struct list_options *options;
    const struct kind *kind;
    const char *word; /* what was asked for; NULL for all */
    size_t count;
    struct output *out;
    struct json json;
};

static bool names_kind(const char *word, const struct kind *kind)
{
    return !strcmp(word, kind->word) || !strcmp(word, kind->long_word);
}

static bool names_any_kind(const char *word)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (names_kind(word, &kinds[i]))
            return true;
    return false;
}

static bool word_matches(const char *word, const char *name)
{
    if (!name)
        return false;
    bool is_pattern = strpbrk(word, "*?[");
    const char *colon = strchr(name, ':');
    if (!is_pattern)
        return strcasestr(name, word);
    return !fnmatch(word, name, FNM_CASEFOLD) || (colon && !fnmatch(word, colon + 1, FNM_CASEFOLD));
}

static void print_entry(struct listing *listing, const struct catalog_entry *entry,
                        const char *title)
{
    enum { NAME_COLUMNS = 50 };
    struct output *out = listing->out;
    if (listing->options->json) {
        struct json *json = &listing->json;
        json_break_line(json, 0);
        json_begin_object(json, NULL);
        json_string(json, "EventName", entry->name);
        if (entry->alias)
            json_string(json, "EventAlias", entry->alias);
        if (entry->terms)
            json_string(json, "Encoding", entry->terms);
        json_string(json, "EventType", title);
        json_end_object(json);
    } else if (listing->options->raw) {
        output_printf(out, "%s ", entry->name);
    } else {
        int room = MAX(0, NAME_COLUMNS - (int)strlen(entry->name) - (entry->alias ? 4 : 0));
        output_printf(out, "  %s%s%-*s [%s]\n", entry->name, entry->alias ? " OR " : "", room,
                      entry->alias ? entry->alias : "", title);
        if (listing->options->details && entry->terms)
            output_printf(out, "        %s\n", entry->terms);
    }
    listing->count++;
}

static struct error *visit_entry(void *context, const struct catalog_entry *entry)
{
    struct listing *listing = context;
    const char *word = listing->word;
    if (word && !names_kind(word, listing->kind) && !word_matches(word, entry->name) &&
        !word_matches(word, entry->alias))
        return NULL;
    struct perf_event_attr attr = {.type = entry->type, .config = entry->config};
    bool is_generic = listing->kind->kind <= EVENT_CACHE;
    if (!is_generic || counter_is_supported(&attr))
        print_entry(listing, entry, listing->kind->title);
    return NULL;
}

static struct error *list_kind(struct listing *listing)
{
    if (listing->kind->kind != KIND_TOOL)
        return event_catalog_each(NULL, (enum event_kind)listing->kind->kind, visit_entry, listing);
    for (const char *const *name = tool_event_names; *name; name++)
        TRY(visit_entry(listing, &(struct catalog_entry){.name = *name}));
    return NULL;
}

static struct error *list_word(struct listing *listing, const char *word, const struct notes *notes)
{
    bool is_kind = word && names_any_kind(word);
    size_t before = listing->count;
    listing->word = word;
    for (listing->kind = kinds; listing->kind < kinds + COUNT_OF(kinds); listing->kind++) {
        if (is_kind && !names_kind(word, listing->kind))
            continue;
        struct error *error = list_kind(listing);
        if (error && (is_kind || listing->kind->kind != EVENT_TRACEPOINT))
            return error;
        if (error)
            note(notes, NOTE_INFO, "tracepoints are not listed: %s", error->message);
        error_free(error);
    }
    if (word && listing->count == before)
        note(notes, NOTE_INFO, "this machine has no event that matches '%s'", word);
    return NULL;
}

static struct error *list_events(const struct invocation *invocation, struct output *out)
{
    const struct list_options *options = invocation->options;
    struct listing listing = {options, .out = out, .json.out = out};
    if (options->json)
        json_begin_array(&listing.json, NULL);
    for (int i = 0; i < MAX(invocation->argc, 1); i++)
        TRY(list_word(&listing, invocation->argv[i], invocation->notes));
    if (options->json) {
        json_break_line(&listing.json, 0);
        json_end_array(&listing.json);
        json_end_line(&listing.json);
    } else if (options->raw) {
        output_char(out, '\n');
    } else if (!invocation->argc) {
        print_entry(&listing, &(struct catalog_entry){.name = "mem:<addr>[/len][:access]"},
                    "Hardware breakpoint");
        print_entry(&listing, &(struct catalog_entry){.name = "probe:<file>:<place>"},
                    "Probe for one run");
    }
    return output_flush(out);
}

static struct error *run(struct invocation *invocation)
{
    const struct list_options *options = invocation->options;
    AUTO(file_draft) struct file_draft draft = {0};
    if (options->output) {
        TRY(overwrite_refuse(options->output));
        TRY(file_draft_open(&draft, options->output, 0666, NULL, 0));
    }
    AUTO(output)
    struct output out = options->output ? output_to(draft.fd, options->output) : paged_stdout();
    TRY(list_events(invocation, &out));
    return options->output ? file_draft_commit(&draft) : NULL;
}

static const struct option_group groups[] = {{"Options", specs, 0}, {0}};

static const struct command list_command = {
    .name = "list",
    .summary = "List the events that this machine has",
    .usage = "[OPTIONS] [hw|sw|cache|pmu|tracepoint|PATTERN]...",
    .description =
        "Lists what -e takes. A hardware, cache or software event is listed only if the "
        "kernel lets it be opened. A word without wildcards matches any name that holds it.",
    .examples = "locus list\nlocus list sw\nlocus list 'sched:*'",
    .groups = groups,
    .options_size = sizeof(struct list_options),
    .run = run,
};
REGISTER_COMMAND(list_command);
