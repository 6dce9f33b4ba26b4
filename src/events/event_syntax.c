/*
 * Parses a list of events:
 *
 *   LIST  = ITEM {"," ITEM}
 *   ITEM  = EVENT | [NAME] "{" EVENT {"," EVENT} "}" [":" MODIFIERS]
 *   EVENT = (NAME | rCODE | PMU | SYSTEM ":" NAME | "mem:" ADDRESS ["/" LENGTH] [":" ACCESS]
 *            | "probe:" DEFINITION) ["/" TERMS "/"] [[":"] MODIFIERS]
 */
#include "events/event_catalog.h"
#include "events/event_terms.h"
#include "events/system_files.h"
#include "events/tracepoints.h"

#include <ctype.h>
#include <fnmatch.h>
#include <linux/hw_breakpoint.h>

#define BREAKPOINT_PREFIX "mem:"
#define PROBE_PREFIX "probe:"

struct parser {
    const char *at;
    struct event_list *list;
    const struct event_sources *sources;
    pmu_vec pmus;
    bool pmus_listed;
    /* On a machine with several kinds of core, a group is parsed once for each. */
    const struct pmu *group_pmu;
    bool group_has_generic, group_has_other_core;
};

/* One event's text, cut into its parts. */
struct event_text {
    const char *whole;
    char *head;
    const char *terms; /* NULL without slashes */
    const char *modifiers;
};

static void parser_cleanup(struct parser *parser)
{
    vec_cleanup(&parser->pmus);
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool ends_event(char character)
{
    return !character || character == ',' || character == '}';
}

/* The slash that closes the terms which `opening` opens, or NULL. */
static const char *closing_slash(const char *opening)
{
    bool quoted = false;
    for (const char *at = opening + 1; *at; at++) {
        quoted ^= *at == '\'';
        if (*at == '/' && !quoted)
            return at;
    }
    return NULL;
}

/* A path or a breakpoint's length has slashes too. Terms start with a letter and end the event. */
static bool opens_terms(const char *slash)
{
    const char *closing = closing_slash(slash);
    if (!closing || isdigit((unsigned char)slash[1]))
        return false;
    const char *rest = closing + 1 + (closing[1] == ':');
    return ends_event(rest[modifiers_length(rest)]) && slash[1 + strcspn(slash + 1, ":=/")] != ':';
}

static const char *end_of_head(const char *text)
{
    bool has_other_slashes =
        starts_with(text, BREAKPOINT_PREFIX) || starts_with(text, PROBE_PREFIX);
    size_t depth = 0; /* a C++ function's parameters have commas */
    for (; *text && (depth || !ends_event(*text)); text++) {
        if (*text == '/' && (!has_other_slashes || opens_terms(text)))
            break;
        depth += *text == '(';
        depth -= depth && *text == ')';
    }
    return text;
}

static char *copy_trimmed(struct parser *parser, const char *start, const char *end)
{
    while (end > start && end[-1] == ' ')
        end--;
    return arena_text(&parser->list->arena, start, (size_t)(end - start));
}

static struct error *take_modifiers(struct parser *parser, const char **modifiers)
{
    const char *start = parser->at + (*parser->at == ':');
    parser->at = start + strcspn(start, ",}");
    TRY_ALLOC(*modifiers = copy_trimmed(parser, start, parser->at));
    return NULL;
}

static struct error *take_event_text(struct parser *parser, struct event_text *text)
{
    const char *start = parser->at + strspn(parser->at, " ");
    parser->at = end_of_head(start);
    TRY_ALLOC(text->head = copy_trimmed(parser, start, parser->at));
    if (!*text->head)
        return error_new(ERROR_USAGE, "an event's name is missing");
    text->modifiers = "";
    if (*parser->at == '/') {
        const char *closing = closing_slash(parser->at);
        if (!closing)
            return error_new(ERROR_USAGE, "the terms after '%s/' lack their closing '/'",
                             text->head);
        TRY_ALLOC(text->terms = copy_trimmed(parser, parser->at + 1, closing));
        parser->at = closing + 1;
        TRY(take_modifiers(parser, &text->modifiers));
    }
    TRY_ALLOC(text->whole = copy_trimmed(parser, start, parser->at));
    return NULL;
}

/* Applies the terms and modifiers to the events from `first` on. */
static struct error *complete(struct parser *parser, size_t first, const struct pmu *pmu,
                              const struct event_text *text)
{
    for (size_t i = first; i < parser->list->specs.count; i++) {
        struct event_spec *spec = &parser->list->specs.items[i];
        TRY(event_apply_terms(spec, pmu, text->terms ?: "", &parser->list->arena));
        TRY(event_apply_modifiers(spec, text->modifiers));
    }
    return NULL;
}

static struct error *add_plain(struct parser *parser, const struct perf_event_attr *attr,
                               const struct event_text *text)
{
    struct event_spec *spec = NULL;
    TRY(event_list_add(parser->list, text->whole, attr, &spec));
    return complete(parser, parser->list->specs.count - 1, NULL, text);
}

/* Moves `rest`, what follows a colon in the head, to the modifiers. It may be NULL. */
static struct error *adopt_modifiers(struct event_text *text, const char *rest)
{
    if (rest && *text->modifiers)
        return error_new(ERROR_USAGE, "there are modifiers both before and after the terms");
    text->modifiers = rest ?: text->modifiers;
    return NULL;
}

static struct error *add_breakpoint(struct parser *parser, struct event_text *text)
{
    char *rest = text->head + strlen(BREAKPOINT_PREFIX), *length_text = strsep(&rest, ":");
    const char *address_text = strsep(&length_text, "/");
    uint64_t address = 0, length = HW_BREAKPOINT_LEN_4;
    if (!number_parse(address_text, &address))
        return error_new(ERROR_USAGE, "a breakpoint is mem:ADDRESS[/LENGTH][:rwx]");
    const char *access = rest && *rest && strchr("rwx", *rest) ? strsep(&rest, ":") : "rw";
    if (access[strspn(access, "rw")] && strcmp(access, "x") != 0)
        return error_new(ERROR_USAGE, "a breakpoint's access is r, w, rw or x, not '%s'", access);
    if (*access == 'x')
        length = sizeof(long);
    if (length_text &&
        (!number_parse(length_text, &length) || !length || length > HW_BREAKPOINT_LEN_8))
        return error_new(ERROR_USAGE, "a breakpoint's length is 1 to 8 bytes");
    struct perf_event_attr attr = {
        .type = PERF_TYPE_BREAKPOINT, .bp_addr = address, .bp_len = length};
    attr.bp_type = (strchr(access, 'r') ? HW_BREAKPOINT_R : 0) |
                   (strchr(access, 'w') ? HW_BREAKPOINT_W : 0) |
                   (strchr(access, 'x') ? HW_BREAKPOINT_X : 0);
    TRY(adopt_modifiers(text, rest));
    return add_plain(parser, &attr, text);
}

struct tracepoint_search {
    struct event_list *list;
    const char *root;
};

static struct error *add_tracepoint(void *context, const char *system, const char *name)
{
    const struct tracepoint_search *search = context;
    uint64_t id = 0;
    TRY(tracepoint_id(search->root, system, name, &id));
    const char *full_name = arena_printf(&search->list->arena, "%s:%s", system, name);
    TRY_ALLOC(full_name);
    struct perf_event_attr attr = {.type = PERF_TYPE_TRACEPOINT, .config = id};
    struct event_spec *spec = NULL;
    TRY(event_list_add(search->list, full_name, &attr, &spec));
    spec->tracepoint = full_name;
    return NULL;
}

static struct error *add_matching_tracepoints(struct parser *parser, const char *system,
                                              const char *name)
{
    struct tracepoint_search search = {.list = parser->list};
    TRY(tracefs_root(parser->sources, &search.root));
    return tracepoints_each(search.root, system, name, add_tracepoint, &search);
}

static struct error *add_tracepoints(struct parser *parser, const char *system, char *rest,
                                     struct event_text *text)
{
    size_t first = parser->list->specs.count;
    const char *name = strsep(&rest, ":");
    TRY(adopt_modifiers(text, rest));
    TRY(add_matching_tracepoints(parser, system, name));
    if (parser->list->specs.count == first)
        return error_new(ERROR_NOT_FOUND,
                         "no tracepoint matches %s:%s; `locus list tracepoint` shows them", system,
                         name);
    return complete(parser, first, NULL, text);
}

static struct error *add_probe(struct parser *parser, const struct event_text *text)
{
    size_t first = parser->list->specs.count;
    const char *definition = text->head + strlen(PROBE_PREFIX);
    TRY(add_matching_tracepoints(parser, "probe", definition));
    if (parser->list->specs.count == first)
        TRY(parser->sources->add_probe(parser->sources->context, definition, parser->list));
    return complete(parser, first, NULL, text);
}

static struct error *list_pmus_once(struct parser *parser)
{
    if (parser->pmus_listed)
        return NULL;
    parser->pmus_listed = true;
    return pmus_list(parser->sources, &parser->list->arena, &parser->pmus);
}

static struct error *add_on_pmu(struct parser *parser, const struct pmu *pmu,
                                const struct event_text *text)
{
    struct event_spec *spec = NULL;
    TRY(event_list_add(parser->list, text->whole, &(struct perf_event_attr){.type = pmu->type},
                       &spec));
    spec->pmu_cpus = pmu->cpus;
    parser->group_has_other_core |= pmu->is_core && pmu != parser->group_pmu;
    /* AMD's IBS samples every mode, and leaves it to the kernel to drop some. */
    struct perf_event_attr filtered = {0};
    if (pmu_has_field(pmu, "swfilt"))
        TRY(pmu_set_field(pmu, "swfilt", 1, &filtered));
    spec->mode_filter = filtered.config2;
    return complete(parser, parser->list->specs.count - 1, pmu, text);
}

/* Adds what the head names as if it had been typed PMU/NAME,TERMS/. */
static struct error *add_as_term(struct parser *parser, const struct pmu *pmu, bool name_the_pmu,
                                 const struct event_text *text)
{
    struct arena *arena = &parser->list->arena;
    struct event_text spelled = *text;
    bool has_terms = text->terms && *text->terms;
    TRY_ALLOC(spelled.terms = arena_printf(arena, "%s%s%s", text->head, has_terms ? "," : "",
                                           has_terms ? text->terms : ""));
    if (name_the_pmu)
        TRY_ALLOC(spelled.whole =
                      arena_printf(arena, "%s/%s/%s", pmu->name, spelled.terms, text->modifiers));
    return add_on_pmu(parser, pmu, &spelled);
}

static size_t count_core_kinds(const struct parser *parser)
{
    size_t kinds = 0;
    VEC_EACH (pmu, &parser->pmus)
        kinds += pmu->is_core;
    return kinds;
}

/* On a machine with two kinds of core, an event counts everywhere only as one for each kind. */
static struct error *add_hardware(struct parser *parser, const struct perf_event_attr *attr,
                                  const struct event_text *text)
{
    TRY(list_pmus_once(parser));
    if (count_core_kinds(parser) < 2)
        return add_plain(parser, attr, text);
    parser->group_has_generic = true;
    VEC_EACH (pmu, &parser->pmus)
        if (pmu->is_core && (!parser->group_pmu || pmu == parser->group_pmu))
            TRY(add_as_term(parser, pmu, true, text));
    return NULL;
}

/* The head is a PMU, or an event that some PMUs name. Adds nothing if it is neither. */
static struct error *add_from_sysfs(struct parser *parser, const struct event_text *text)
{
    TRY(list_pmus_once(parser));
    size_t first = parser->list->specs.count;
    VEC_EACH (pmu, &parser->pmus)
        if (text->terms && pmu_matches(pmu, text->head))
            TRY(add_on_pmu(parser, pmu, text));
    if (parser->list->specs.count > first)
        return NULL;
    char terms[SYSFS_LINE_SIZE];
    VEC_EACH (pmu, &parser->pmus) {
        if (!pmu_read_event(pmu, text->head, "", terms))
            continue;
        bool is_one_kind = pmu->is_core && count_core_kinds(parser) > 1;
        parser->group_has_generic |= is_one_kind;
        if (is_one_kind && parser->group_pmu && pmu != parser->group_pmu)
            continue;
        TRY(add_as_term(parser, pmu, is_one_kind, text));
    }
    return NULL;
}

/* These write to an AUX buffer, which the recorder does not map, so their recordings are empty. */
static struct error *refuse_hardware_trace(const char *name)
{
    static const char *const patterns[] = {"intel_pt", "intel_bts", "cs_etm",
                                           "arm_spe*", "hisi_ptt*", "vpa_dtl"};
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (!fnmatch(patterns[i], name, 0))
            return error_new(ERROR_USAGE,
                             "%s is a hardware trace, which locus does not record.\n"
                             "Sample branches with -b or memory with `locus mem`, or use perf",
                             name);
    return NULL;
}

static struct error *add_named(struct parser *parser, struct event_text *text)
{
    char *rest = text->head;
    const char *name = strsep(&rest, ":");
    TRY(refuse_hardware_trace(name));
    uint32_t type = 0;
    uint64_t config = 0;
    bool is_generic = event_catalog_find(name, &type, &config);
    if (is_generic || raw_event_parse(name, &config)) {
        struct perf_event_attr attr = {.type = is_generic ? type : PERF_TYPE_RAW, .config = config};
        TRY(adopt_modifiers(text, rest));
        return attr.type == PERF_TYPE_SOFTWARE ? add_plain(parser, &attr, text)
                                               : add_hardware(parser, &attr, text);
    }
    if (rest && rest[modifiers_length(rest)])
        return add_tracepoints(parser, name, rest, text);
    size_t first = parser->list->specs.count;
    struct event_text of_pmu = *text;
    TRY(adopt_modifiers(&of_pmu, rest));
    TRY(add_from_sysfs(parser, &of_pmu));
    if (parser->list->specs.count > first)
        return NULL;
    struct error *error = rest ? add_tracepoints(parser, name, rest, text) : NULL;
    if (parser->list->specs.count > first)
        return error;
    error_free(error);
    return error_new(ERROR_NOT_FOUND,
                     "this machine has no event%s '%s'; `locus list` shows its events",
                     text->terms ? " or PMU" : "", name);
}

static struct error *parse_event(struct parser *parser)
{
    struct event_text text = {0};
    TRY(take_event_text(parser, &text));
    if (starts_with(text.head, BREAKPOINT_PREFIX))
        return add_breakpoint(parser, &text);
    if (starts_with(text.head, PROBE_PREFIX) && parser->sources && parser->sources->add_probe)
        return add_probe(parser, &text);
    return add_named(parser, &text);
}

static struct error *join_group(struct event_list *list, size_t leader, const char *name,
                                const char *modifiers)
{
    for (size_t i = leader; i < list->specs.count; i++) {
        struct event_spec *spec = &list->specs.items[i];
        spec->leader = (uint32_t)leader;
        TRY(event_apply_modifiers(spec, modifiers));
        if (i > leader) {
            /* The kernel takes these two only from the leader. */
            spec->attr.pinned = spec->attr.exclusive = false;
            list->specs.items[leader].group_name = *name ? name : "{anon_group}";
        }
    }
    return NULL;
}

static struct error *parse_members(struct parser *parser, const char *name, const char *brace)
{
    const char *modifiers = NULL;
    size_t leader = parser->list->specs.count;
    parser->at = brace;
    do {
        parser->at++;
        TRY(parse_event(parser));
    } while (*parser->at == ',');
    if (*parser->at != '}')
        return error_new(ERROR_USAGE, "a group lacks its closing '}'");
    parser->at++;
    TRY(take_modifiers(parser, &modifiers));
    return join_group(parser->list, leader, name, modifiers);
}

/* The kernel cannot schedule a group across PMUs, so each kind of core gets its own copy. */
static struct error *parse_group(struct parser *parser, const char *brace)
{
    const char *name = copy_trimmed(parser, parser->at, brace);
    TRY_ALLOC(name);
    TRY(list_pmus_once(parser));
    if (count_core_kinds(parser) < 2)
        return parse_members(parser, name, brace);
    struct event_list *list = parser->list;
    size_t first = list->specs.count;
    const char *end = brace;
    struct error *error = NULL;
    VEC_EACH (pmu, &parser->pmus) {
        if (!pmu->is_core)
            continue;
        size_t leader = list->specs.count;
        parser->group_pmu = pmu;
        parser->group_has_generic = parser->group_has_other_core = false;
        TRY(error_if_fatal(error));
        error = parse_members(parser, name, brace);
        if (!parser->group_has_generic)
            break;
        /* One kind of core may lack an event that the other has. */
        if (error || parser->group_has_other_core)
            list->specs.count = leader;
        for (size_t i = leader; i < list->specs.count; i++)
            list->specs.items[i].pmu_cpus = pmu->cpus;
        end = error ? end : parser->at;
    }
    parser->group_pmu = NULL;
    if (!parser->group_has_generic || list->specs.count == first)
        return error || list->specs.count > first
                   ? error
                   : error_new(ERROR_USAGE, "a group cannot mix events of two kinds of core");
    parser->at = end;
    return error_if_fatal(error);
}

static struct error *parse_list(struct parser *parser)
{
    for (;; parser->at++) {
        parser->at += strspn(parser->at, " ");
        const char *mark = parser->at + strcspn(parser->at, "{},:/");
        TRY(*mark == '{' ? parse_group(parser, mark) : parse_event(parser));
        if (*parser->at != ',')
            return *parser->at ? error_new(ERROR_USAGE, "a '}' closes no group") : NULL;
    }
}

struct error *event_list_parse(struct event_list *list, const char *text,
                               const struct event_sources *sources)
{
    AUTO(parser) struct parser parser = {.at = text, .list = list, .sources = sources};
    size_t count_before = list->specs.count;
    struct error *error = parse_list(&parser);
    if (!error)
        return NULL;
    list->specs.count = count_before;
    return error->kind == ERROR_USAGE ? error_wrap(error, "event '%s'", text) : error;
}
