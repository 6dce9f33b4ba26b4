#include "view/script/script_fields.h"

#include "analysis/memory/access.h"

enum {
    WHO_AND_WHEN = SCRIPT_COMM | SCRIPT_TID | SCRIPT_CPU | SCRIPT_TIME | SCRIPT_EVENT,
    WHERE = SCRIPT_IP | SCRIPT_SYM | SCRIPT_SYMOFF | SCRIPT_DSO,
    MEMORY = SCRIPT_ADDR | SCRIPT_DATA_SRC | SCRIPT_WEIGHT | SCRIPT_INS_LAT | SCRIPT_PHYS_ADDR |
             SCRIPT_DATA_PAGE_SIZE | SCRIPT_CODE_PAGE_SIZE,
};

static const struct {
    const char *prefix;
    uint32_t defaults;
} classes[CLASS_COUNT] = {
    [CLASS_HW] = {"hw", WHO_AND_WHEN | SCRIPT_PERIOD | WHERE},
    [CLASS_SW] = {"sw", WHO_AND_WHEN | SCRIPT_PERIOD | WHERE},
    [CLASS_TRACE] = {"trace", WHO_AND_WHEN | SCRIPT_TRACE},
    [CLASS_RAW] = {"raw", WHO_AND_WHEN | SCRIPT_PERIOD | WHERE | MEMORY},
    [CLASS_BREAK] = {"break", WHO_AND_WHEN | SCRIPT_PERIOD | WHERE},
};

static const struct field_info {
    const char *name;
    uint32_t field;
    uint64_t needs;        /* one of these sample fields */
    const char *recording; /* the flag of `record` that adds them */
} infos[] = {
    {"comm", SCRIPT_COMM},
    {"tid", SCRIPT_TID, PERF_SAMPLE_TID},
    {"pid", SCRIPT_PID, PERF_SAMPLE_TID},
    {"time", SCRIPT_TIME, PERF_SAMPLE_TIME, "-T"},
    {"tod", SCRIPT_TOD, PERF_SAMPLE_TIME, "-T"},
    {"cpu", SCRIPT_CPU, PERF_SAMPLE_CPU, "--sample-cpu"},
    {"misc", SCRIPT_MISC},
    {"period", SCRIPT_PERIOD},
    {"event", SCRIPT_EVENT},
    {"flags", SCRIPT_FLAGS},
    {"trace", SCRIPT_TRACE},
    {"addr", SCRIPT_ADDR, PERF_SAMPLE_ADDR, "-d"},
    {"dataname", SCRIPT_DATA_NAME, PERF_SAMPLE_ADDR, "-d"},
    {"data_src", SCRIPT_DATA_SRC, PERF_SAMPLE_DATA_SRC, "-d"},
    {"weight", SCRIPT_WEIGHT, PERF_SAMPLE_WEIGHT_TYPE, "-W"},
    {"ins_lat", SCRIPT_INS_LAT, PERF_SAMPLE_WEIGHT_STRUCT, "-W"},
    {"retire_lat", SCRIPT_RETIRE_LAT, PERF_SAMPLE_WEIGHT_STRUCT, "-W"},
    {"ip", SCRIPT_IP, PERF_SAMPLE_IP},
    {"sym", SCRIPT_SYM},
    {"symoff", SCRIPT_SYMOFF},
    {"dso", SCRIPT_DSO},
    {"dsoff", SCRIPT_DSOFF},
    {"srcline", SCRIPT_SRCLINE},
    {"iregs", SCRIPT_IREGS, PERF_SAMPLE_REGS_INTR, "--intr-regs"},
    {"uregs", SCRIPT_UREGS, PERF_SAMPLE_REGS_USER, "--user-regs"},
    {"brstack", SCRIPT_BRSTACK, PERF_SAMPLE_BRANCH_STACK, "-b"},
    {"brstacksym", SCRIPT_BRSTACKSYM, PERF_SAMPLE_BRANCH_STACK, "-b"},
    {"brstackoff", SCRIPT_BRSTACKOFF, PERF_SAMPLE_BRANCH_STACK, "-b"},
    {"phys_addr", SCRIPT_PHYS_ADDR, PERF_SAMPLE_PHYS_ADDR, "--phys-data"},
    {"data_page_size", SCRIPT_DATA_PAGE_SIZE, PERF_SAMPLE_DATA_PAGE_SIZE, "--data-page-size"},
    {"code_page_size", SCRIPT_CODE_PAGE_SIZE, PERF_SAMPLE_CODE_PAGE_SIZE, "--code-page-size"},
};

static bool is_word(const char *word, const char *text, size_t length)
{
    return strlen(word) == length && !strncmp(word, text, length);
}

static struct error *find_field(const char *name, size_t length, uint32_t *field)
{
    char known[512] = "";
    char *end = known;
    for (size_t i = 0; i < COUNT_OF(infos); i++) {
        if (is_word(infos[i].name, name, length)) {
            *field = infos[i].field;
            return NULL;
        }
        end = stpcpy(stpcpy(end, i ? "," : ""), infos[i].name);
    }
    return error_new(ERROR_USAGE, "locus script has no field \"%.*s\". It has:\n%s", (int)length,
                     name, known);
}

/* One argument of -F, without its prefix. */
struct request {
    uint32_t plain, added, removed;
};

static struct error *parse_list(const char *list, struct request *request)
{
    for (const char *at = list + strspn(list, ","); *at; at += strspn(at, ",")) {
        uint32_t *set = &request->plain;
        if (*at == '+' || *at == '-')
            set = *at++ == '+' ? &request->added : &request->removed;
        size_t length = strcspn(at, ",");
        uint32_t field = 0;
        TRY(find_field(at, length, &field));
        *set |= field;
        at += length;
    }
    if (request->plain && (request->added || request->removed))
        return error_new(ERROR_USAGE, "-F %s mixes fields that have + or - with fields that do not",
                         list);
    return NULL;
}

static struct error *find_class(const char *prefix, size_t length, enum event_class *class)
{
    for (*class = 0; *class < CLASS_COUNT; ++*class)
        if (is_word(classes[*class].prefix, prefix, length))
            return NULL;
    return error_new(ERROR_USAGE,
                     "\"%.*s\" is not a kind of event; use hw, sw, trace, raw or break",
                     (int)length, prefix);
}

struct error *script_fields_parse(struct script_fields *fields, const char *argument)
{
    const char *colon = strchr(argument, ':');
    enum event_class only = CLASS_COUNT;
    if (colon)
        TRY(find_class(argument, (size_t)(colon - argument), &only));
    struct request request = {0};
    TRY(parse_list(colon ? colon + 1 : argument, &request));
    bool adjusts = request.added || request.removed;
    if (!colon && !adjusts && !request.plain)
        return error_new(ERROR_USAGE, "-F needs at least one field");
    for (enum event_class class = 0; class < CLASS_COUNT; class ++) {
        if (colon && class != only)
            continue;
        uint32_t *added = &fields->classes[class].added;
        uint32_t *removed = &fields->classes[class].removed;
        fields->classes[class].replaces_defaults |= !adjusts;
        *added = adjusts ? (*added | request.added) & ~request.removed : request.plain;
        *removed = adjusts ? (*removed & ~request.added) | request.removed : 0;
    }
    return NULL;
}

static enum event_class class_of(const struct event *event)
{
    switch (event->attr.type) {
    case PERF_TYPE_SOFTWARE:
        return CLASS_SW;
    case PERF_TYPE_TRACEPOINT:
        return CLASS_TRACE;
    case PERF_TYPE_RAW:
        return CLASS_RAW;
    case PERF_TYPE_BREAKPOINT:
        return CLASS_BREAK;
    default:
        return CLASS_HW;
    }
}

static bool infers_addresses(const struct event *event)
{
    /* Stacks that are unwound come with registers too, but without the mappings of data. */
    return event_infers_addresses(event) && (event->attr.sample_type & PERF_SAMPLE_ADDR);
}

bool script_fields_are_inferred(uint32_t fields, const struct event *event)
{
    return (fields & (SCRIPT_ADDR | SCRIPT_DATA_NAME | SCRIPT_DATA_SRC)) && infers_addresses(event);
}

static uint32_t fields_lacked_by(const struct event *event)
{
    uint32_t lacked = event->attr.type == PERF_TYPE_TRACEPOINT ? 0 : SCRIPT_TRACE;
    for (size_t i = 0; i < COUNT_OF(infos); i++)
        if (infos[i].needs && !(infos[i].needs & event->attr.sample_type))
            lacked |= infos[i].field;
    /* So that one command serves for any recording of `mem record`. */
    return infers_addresses(event) ? lacked & ~(uint32_t)SCRIPT_WEIGHT : lacked;
}

uint32_t script_fields_of(const struct script_fields *fields, const struct event *event,
                          bool shows_stacks)
{
    enum event_class class = class_of(event);
    uint32_t set = fields->classes[class].added;
    if (!fields->classes[class].replaces_defaults)
        set |= classes[class].defaults | (shows_stacks ? WHERE : 0);
    if (set & SCRIPT_DSOFF)
        set |= SCRIPT_DSO;
    return set & ~fields->classes[class].removed & ~fields_lacked_by(event);
}

struct error *script_fields_check(const struct script_fields *fields,
                                  const struct recording_header *header)
{
    uint32_t asked = 0;
    uint32_t had = SCRIPT_TRACE; /* tools ask for it whatever the events are */
    VEC_EACH (event, &header->events) {
        asked |= fields->classes[class_of(*event)].added;
        had |= ~fields_lacked_by(*event);
    }
    if ((asked & SCRIPT_TOD) && !header->wall_clock_ns)
        return error_new(ERROR_USAGE,
                         "the recording has no time of day; record with -k CLOCK_MONOTONIC");
    /* perf2bolt always asks for addresses, and goes on without them only after these words. */
    if (asked & ~had & SCRIPT_ADDR)
        return error_new(ERROR_USAGE,
                         "Samples for '%s' event do not have ADDR attribute set. "
                         "Cannot print 'addr' field.\nRecord with -d.",
                         header->events.items[0]->name);
    for (size_t i = 0; i < COUNT_OF(infos); i++)
        if (asked & ~had & infos[i].field)
            return error_new(ERROR_USAGE, "the recording's samples lack the field %s%s%s",
                             infos[i].name, infos[i].recording ? "; record with " : "",
                             infos[i].recording ? infos[i].recording : "");
    return NULL;
}
