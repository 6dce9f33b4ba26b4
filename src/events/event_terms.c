#include "events/event_terms.h"

#include "events/event_catalog.h"
#include "events/sampling.h"
#include "events/system_files.h"

#include <ctype.h>

enum { PRECISION_MAX = 3, RAW_DIGITS_MAX = 16 };

struct term {
    const char *key;
    const char *value; /* NULL for a bare word */
};

/* Splits the next term off `*rest` in place. A quoted value may hold any character. */
static struct term take_term(char **rest)
{
    char *key = *rest + strspn(*rest, " "), *at = key + strcspn(key, "=,");
    struct term term = {.key = key};
    if (*at == '=') {
        *at++ = '\0';
        char *closing = *at == '\'' ? strchr(at + 1, '\'') : NULL;
        term.value = closing ? at + 1 : at;
        if (closing) {
            *closing = '\0';
            at = closing + 1;
        }
        at += strcspn(at, ",");
    }
    *rest = *at ? at + 1 : NULL;
    *at = '\0';
    return term;
}

static struct error *term_number(struct term term, uint64_t *value)
{
    *value = 1;
    if (term.value && !number_parse(term.value, value))
        return error_new(ERROR_USAGE, "%s needs a number, not '%s'", term.key, term.value);
    return NULL;
}

static struct error *set_rate(struct event_spec *spec, struct term term)
{
    uint64_t rate = 0;
    TRY(term_number(term, &rate));
    if (!term.value || !rate || rate > INT64_MAX)
        return error_new(ERROR_USAGE, "%s needs a number from 1 to 2^63-1", term.key);
    spec->attr.sample_period = rate;
    spec->attr.freq = strcmp(term.key, "freq") == 0;
    return NULL;
}

static struct error *set_inheritance(struct event_spec *spec, struct term term)
{
    uint64_t on = 0;
    TRY(term_number(term, &on));
    spec->no_inherit = (strcmp(term.key, "no-inherit") == 0) == (on != 0);
    return NULL;
}

static struct error *set_per_core(struct event_spec *spec, struct term term)
{
    uint64_t on = 0;
    TRY(term_number(term, &on));
    spec->is_per_core = on;
    return NULL;
}

static struct error *set_time(UNUSED struct event_spec *spec, struct term term)
{
    uint64_t on = 0;
    TRY(term_number(term, &on));
    return on ? NULL : error_new(ERROR_USAGE, "time=0 is not supported: names depend on the time");
}

static struct error *set_call_graph(struct event_spec *spec, struct term term)
{
    return call_graph_parse(term.value ?: "", &spec->call_graph);
}

static struct error *set_stack_size(struct event_spec *spec, struct term term)
{
    return call_graph_set_stack_size(&spec->call_graph, term.value ?: "");
}

static struct error *set_max_stack(struct event_spec *spec, struct term term)
{
    return call_graph_set_max_stack(&spec->call_graph, term.value ?: "");
}

static struct error *set_branch_types(struct event_spec *spec, struct term term)
{
    uint64_t types = 0;
    TRY(branch_types_parse(term.value ?: "", &types));
    spec->attr.branch_sample_type = types;
    return NULL;
}

static struct error *set_max_events(struct event_spec *spec, struct term term)
{
    return term_number(term, &spec->max_events);
}

static struct error *set_name(struct event_spec *spec, struct term term)
{
    if (!term.value || !*term.value)
        return error_new(ERROR_USAGE, "name needs a value");
    spec->name = term.value;
    return NULL;
}

static struct error *set_config(struct event_spec *spec, struct term term)
{
    uint64_t value = 0;
    TRY(term_number(term, &value));
    *attr_config_field(&spec->attr, term.key) = value;
    return NULL;
}

typedef struct error *term_setter(struct event_spec *spec, struct term term);

static term_setter *find_common_term(const char *key)
{
    static const struct {
        const char *key;
        term_setter *set;
    } terms[] = {
        {"period", set_rate},
        {"freq", set_rate},
        {"name", set_name},
        {"time", set_time},
        {"call-graph", set_call_graph},
        {"stack-size", set_stack_size},
        {"max-stack", set_max_stack},
        {"branch_type", set_branch_types},
        {"inherit", set_inheritance},
        {"no-inherit", set_inheritance},
        {"config", set_config},
        {"config1", set_config},
        {"config2", set_config},
        {"nr", set_max_events},
        {"percore", set_per_core},
    };
    for (size_t i = 0; i < COUNT_OF(terms); i++)
        if (strcmp(key, terms[i].key) == 0)
            return terms[i].set;
    return NULL;
}

bool raw_event_parse(const char *text, uint64_t *config)
{
    if (*text++ != 'r')
        return false;
    if (strncmp(text, "0x", 2) == 0)
        text += 2;
    size_t digits = strspn(text, "0123456789abcdefABCDEF");
    if (!digits || digits > RAW_DIGITS_MAX || text[digits])
        return false;
    *config = strtoull(text, NULL, 16);
    return true;
}

static struct error *set_field(struct event_spec *spec, const struct pmu *pmu, struct term term)
{
    uint64_t value = 0;
    TRY(term_number(term, &value));
    return pmu_set_field(pmu, term.key, value, &spec->attr);
}

/* `typed` is all that the user wrote, which must give each field that the event leaves as "?". */
static struct error *apply_named_event(struct event_spec *spec, const struct pmu *pmu,
                                       const char *name, const char *typed, struct arena *arena)
{
    char text[SYSFS_LINE_SIZE];
    if (pmu_read_event(pmu, name, ".scale", text))
        spec->scale = strtod(text, NULL);
    if (pmu_read_event(pmu, name, ".unit", text))
        TRY_ALLOC(spec->unit = arena_string(arena, text));
    if (!pmu_read_event(pmu, name, "", text))
        return pmu_unknown_term(pmu, name);
    char *rest = arena_string(arena, text);
    TRY_ALLOC(rest);
    while (rest) {
        struct term term = take_term(&rest);
        term_setter *set = find_common_term(term.key);
        if (!term.value || strcmp(term.value, "?") != 0)
            TRY(set ? set(spec, term) : set_field(spec, pmu, term));
        else if (!strstr(typed, term.key))
            return error_new(ERROR_USAGE, "%s needs a value for %s", name, term.key);
    }
    return NULL;
}

static struct error *apply_pmu_term(struct event_spec *spec, const struct pmu *pmu,
                                    struct term term, const char *typed, struct arena *arena)
{
    char text[SYSFS_LINE_SIZE];
    uint32_t type = 0;
    uint64_t config = 0;
    if (strcmp(term.key, "event") == 0 && term.value && pmu_read_event(pmu, term.value, "", text))
        return apply_named_event(spec, pmu, term.value, typed, arena);
    if (term.value || pmu_has_field(pmu, term.key))
        return set_field(spec, pmu, term);
    if (pmu_read_event(pmu, term.key, "", text))
        return apply_named_event(spec, pmu, term.key, typed, arena);
    if (raw_event_parse(term.key, &config)) {
        spec->attr.config = config;
        return NULL;
    }
    if (!pmu->is_core || !event_catalog_find(term.key, &type, &config) ||
        type == PERF_TYPE_SOFTWARE)
        return pmu_unknown_term(pmu, term.key);
    spec->attr.type = type;
    spec->attr.config = config | (pmu->cpus ? (uint64_t)pmu->type << PERF_PMU_TYPE_SHIFT : 0);
    return NULL;
}

struct error *event_apply_terms(struct event_spec *spec, const struct pmu *pmu, const char *terms,
                                struct arena *arena)
{
    if (!*terms)
        return NULL;
    char *rest = arena_string(arena, terms);
    TRY_ALLOC(rest);
    while (rest) {
        struct term term = take_term(&rest);
        term_setter *set = find_common_term(term.key);
        if (set)
            TRY(set(spec, term));
        else if (pmu)
            TRY(apply_pmu_term(spec, pmu, term, terms, arena));
        else
            return error_new(
                ERROR_USAGE,
                "there is no term '%s'.\nThe terms are period, freq, name, call-graph, "
                "stack-size, max-stack, branch_type, inherit and no-inherit",
                term.key);
    }
    return NULL;
}

size_t modifiers_length(const char *text)
{
    return strspn(text, "ukhIGHpPSDWe");
}

static void apply_modes(struct event_spec *spec, const char *modifiers)
{
    struct perf_event_attr *attr = &spec->attr;
    if (strpbrk(modifiers, "ukh")) {
        if (!spec->modes_given)
            attr->exclude_user = attr->exclude_kernel = attr->exclude_hv = true;
        spec->modes_given = true;
        attr->exclude_user &= !strchr(modifiers, 'u');
        attr->exclude_kernel &= !strchr(modifiers, 'k');
        attr->exclude_hv &= !strchr(modifiers, 'h');
    }
    if (strpbrk(modifiers, "GH")) {
        attr->exclude_guest = !strchr(modifiers, 'G');
        attr->exclude_host = !strchr(modifiers, 'H');
        spec->guests_given = true;
    }
}

struct error *event_apply_modifiers(struct event_spec *spec, const char *modifiers)
{
    if (modifiers[modifiers_length(modifiers)])
        return error_new(ERROR_USAGE,
                         "'%s' is not a list of modifiers; they are u k h I G H p P S D W e",
                         modifiers);
    unsigned precision = spec->attr.precise_ip;
    for (const char *letter = modifiers; *letter; letter++)
        if (*letter == 'p' && ++precision > PRECISION_MAX)
            return error_new(ERROR_USAGE, "the highest precision is ppp");
    apply_modes(spec, modifiers);
    spec->attr.precise_ip = precision;
    spec->attr.exclude_idle |= strchr(modifiers, 'I') != NULL;
    spec->attr.pinned |= strchr(modifiers, 'D') != NULL;
    spec->attr.exclusive |= strchr(modifiers, 'e') != NULL;
    spec->most_precise |= strchr(modifiers, 'P') != NULL;
    spec->samples_group |= strchr(modifiers, 'S') != NULL;
    spec->weak_group |= strchr(modifiers, 'W') != NULL;
    return NULL;
}
