#include "cli/options.h"

#include "cli/perf_flags.h"
#include "cli/suggest.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>

#define NEGATION "no-"
enum { NEGATION_LENGTH = sizeof NEGATION - 1 };

struct parser {
    const struct command *command;
    option_vec options;
    void *values;
    char **next; /* the words not yet read; they end with NULL */
    bool wants_help;
};

/* An option, as it was spelled. */
struct use {
    const struct option *option;
    bool negated;
    char spelling[64];
};

static bool is_present(const struct option_spec *spec)
{
    return spec->letter || spec->name;
}

struct error *options_list(const struct command *command, option_vec *options)
{
    for (const struct option_group *group = command->groups; group && group->specs; group++) {
        for (const struct option_spec *spec = group->specs; is_present(spec); spec++) {
            struct option option = {group, spec, spec->letter, spec->name};
            VEC_EACH (earlier, options) {
                if (earlier->letter == option.letter)
                    option.letter = 0;
                if (earlier->name && option.name && !strcmp(earlier->name, option.name))
                    option.name = NULL;
            }
            if (option.letter || option.name)
                TRY_ALLOC(VEC_PUSH(options, option));
        }
    }
    return NULL;
}

size_t next_word(const char **rest, const char **word)
{
    if (!*rest)
        return 0;
    *word = *rest + strspn(*rest, " \n");
    size_t length = strcspn(*word, " \n");
    *rest = *word + length;
    return length;
}

static struct error *refuse_unknown(struct parser *parser, const char *typed, size_t length,
                                    const char *name, size_t name_length)
{
    struct suggestion suggestion = {.typed = name, .typed_length = name_length};
    VEC_EACH (option, &parser->options)
        if (option->name && name_length > 1)
            suggestion_consider(&suggestion, option->name);
    const char *command = parser->command->name;
    if (suggestion.best)
        return error_new(ERROR_USAGE, "%s has no option %.*s. Did you mean --%s?", command,
                         (int)length, typed, suggestion.best);
    return error_new(ERROR_USAGE, "%s has no option %.*s. See `locus %s --help`.", command,
                     (int)length, typed, command);
}

static struct error *parse_number(const struct use *use, const char *text, uint64_t *value)
{
    char *end = NULL;
    errno = 0;
    *value = strtoull(text, &end, strncasecmp(text, "0x", 2) != 0 ? 10 : 16);
    if (!isdigit((unsigned char)text[0]) || *end || errno)
        return error_new(ERROR_USAGE, "%s takes a whole number that is not negative, not '%s'",
                         use->spelling, text);
    return NULL;
}

static struct error *parse_real(const struct use *use, const char *text, double *value)
{
    char *end = NULL;
    *value = strtod(text, &end);
    if (end == text || *end || !isfinite(*value))
        return error_new(ERROR_USAGE, "%s takes a number, not '%s'", use->spelling, text);
    return NULL;
}

static void *field_of(void *values, const struct option_group *group,
                      const struct option_spec *spec)
{
    return (char *)values + group->offset + spec->offset;
}

static struct error *store(struct parser *parser, const struct use *use, const char *argument)
{
    const struct option_spec *spec = use->option->spec;
    void *field = field_of(parser->values, use->option->group, spec);
    switch (spec->kind) {
    case OPTION_FLAG:
        *(bool *)field = !use->negated;
        break;
    case OPTION_TRISTATE:
        *(enum tristate *)field = use->negated ? TRISTATE_NO : TRISTATE_YES;
        break;
    case OPTION_COUNT:
        *(int *)field = use->negated ? 0 : *(int *)field + 1;
        break;
    case OPTION_STRING:
        *(const char **)field = argument ? argument : "";
        break;
    case OPTION_STRINGS:
        TRY_ALLOC(VEC_PUSH((string_vec *)field, argument ? argument : ""));
        break;
    case OPTION_NUMBER:
        return parse_number(use, argument ? argument : "1", field);
    case OPTION_REAL:
        return parse_real(use, argument ? argument : "1", field);
    case OPTION_CUSTOM:
        return spec->parse(field, argument);
    }
    return NULL;
}

/* `attached` is what followed '=' or the letter in the same word, or NULL. */
static struct error *apply(struct parser *parser, const struct use *use, const char *attached)
{
    const struct option_spec *spec = use->option->spec;
    if (attached && !spec->argument)
        return error_new(ERROR_USAGE, "%s takes no value", use->spelling);
    if (attached || !spec->argument)
        return store(parser, use, attached);
    const char *next = *parser->next;
    if (option_argument_is_optional(spec)) {
        /* In `record -z ls`, the next word is the program. */
        bool is_value = next && next[0] != '-' && !parser->command->options_end_at_argument;
        return store(parser, use, is_value ? *parser->next++ : NULL);
    }
    if (!next)
        return error_new(ERROR_USAGE, "%s needs a value: %s", use->spelling, spec->argument);
    return store(parser, use, *parser->next++);
}

/* Refuses a flag of perf's that we lack, or steps over one that has no effect, with its value. */
static struct error *pass_over(struct parser *parser, const struct perf_flag *flag,
                               bool has_attached_value)
{
    if (!flag->entry->is_accepted)
        return perf_flag_refuse(parser->command->name, flag);
    if (!flag->needs_value || has_attached_value)
        return NULL;
    if (!*parser->next)
        return error_new(ERROR_USAGE, "%.*s needs a value", flag->length, flag->spelling);
    parser->next++;
    return NULL;
}

/* Spells the option's name, or its opposite, into `use`. False if it has no such spelling. */
static bool spell(const struct option *option, bool negated, struct use *use)
{
    if (!option->name || (negated && !option_is_negatable(option->spec)))
        return false;
    *use = (struct use){.option = option, .negated = negated};
    bool is_negative = !strncmp(option->name, NEGATION, NEGATION_LENGTH);
    snprintf(use->spelling, sizeof use->spelling, "--%s%s", negated && !is_negative ? NEGATION : "",
             option->name + (negated && is_negative ? NEGATION_LENGTH : 0));
    return true;
}

static bool same_effect(const struct use *a, const struct use *b)
{
    const struct option *x = a->option, *y = b->option;
    return a->negated == b->negated && x->group == y->group && x->spec->kind == y->spec->kind &&
           x->spec->offset == y->spec->offset && x->spec->parse == y->spec->parse;
}

/*
 * The first `length` bytes of `typed` are "--" and a name, or the start of just one name. `found`
 * stays empty for a flag that has no effect.
 */
static struct error *find_by_name(struct parser *parser, const char *typed, size_t length,
                                  struct use *found)
{
    struct use first = {0}, rival = {0}, each = {0};
    for (int negated = 0; negated <= 1; negated++) {
        VEC_EACH (option, &parser->options) {
            if (!spell(option, negated, &each) || strncmp(each.spelling, typed, length) != 0)
                continue;
            if (!each.spelling[length]) {
                *found = each;
                return NULL;
            }
            if (!first.option)
                first = each;
            else if (!same_effect(&first, &each))
                rival = each;
        }
    }
    struct perf_flag flag = perf_flag_find(parser->command->name, typed, length, false);
    if (!flag.entry && !first.option)
        flag = perf_flag_find(parser->command->name, typed, length, true);
    if (flag.entry)
        return pass_over(parser, &flag, typed[length]);
    if (!first.option)
        return refuse_unknown(parser, typed, length, typed + 2, length - 2);
    if (rival.option)
        return error_new(ERROR_USAGE, "%.*s is ambiguous: it could be %s or %s", (int)length, typed,
                         first.spelling, rival.spelling);
    *found = first;
    return NULL;
}

static struct error *parse_name(struct parser *parser, const char *word)
{
    if (!strcmp(word, "--help")) {
        parser->wants_help = true;
        return NULL;
    }
    size_t length = strcspn(word, "=");
    struct use use = {0};
    struct error *refusal = find_by_name(parser, word, length, &use);
    return use.option ? apply(parser, &use, word[length] ? word + length + 1 : NULL) : refusal;
}

/* Some tools pass "-F 99" as one word, which perf accepts. */
static const char *attached_value(const char *rest)
{
    if (rest[0] == ' ' && isdigit((unsigned char)rest[1]))
        return rest + 1;
    return *rest ? rest : NULL;
}

static struct error *parse_letters(struct parser *parser, const char *word)
{
    /* Read as letters, `-stdio` would quietly mean `-s tdio`. */
    VEC_EACH (option, &parser->options)
        if (option->name && strlen(option->name) > 3 && !strcmp(option->name, word + 1))
            return error_new(ERROR_USAGE, "%s has one dash. Did you mean -%s?", word, word);
    for (const char *at = word + 1; *at; at++) {
        struct use use = {.spelling = {'-', *at}};
        VEC_EACH (option, &parser->options)
            if (option->letter == *at)
                use.option = option;
        if (!use.option && *at == 'h') {
            parser->wants_help = true;
            return NULL;
        }
        if (!use.option) {
            struct perf_flag flag = perf_flag_find(parser->command->name, use.spelling, 2, false);
            if (!flag.entry)
                return refuse_unknown(parser, use.spelling, 2, word + 1, strlen(word + 1));
            TRY(pass_over(parser, &flag, at[1]));
            if (flag.needs_value)
                return NULL;
            continue;
        }
        if (use.option->spec->argument)
            return apply(parser, &use, attached_value(at + 1));
        TRY(apply(parser, &use, NULL));
    }
    return NULL;
}

static struct error *parse_words(struct parser *parser, struct invocation *invocation)
{
    bool options_ended = false;
    invocation->argc = 0;
    while (*parser->next && !parser->wants_help) {
        char *word = *parser->next++;
        if (options_ended || word[0] != '-' || !word[1]) {
            invocation->argv[invocation->argc++] = word;
            options_ended |= parser->command->options_end_at_argument;
        } else if (!strcmp(word, "--")) {
            options_ended = true;
        } else {
            TRY(word[1] == '-' ? parse_name(parser, word) : parse_letters(parser, word));
        }
    }
    invocation->argv[invocation->argc] = NULL;
    return NULL;
}

struct error *options_parse(const struct command *command, struct invocation *invocation,
                            bool *wants_help)
{
    TRY_ALLOC(invocation->options = calloc(1, MAX(command->options_size, 1)));
    if (command->defaults)
        memcpy(invocation->options, command->defaults, command->options_size);
    struct parser parser = {
        .command = command, .values = invocation->options, .next = invocation->argv};
    struct error *error = options_list(command, &parser.options);
    if (!error)
        error = parse_words(&parser, invocation);
    vec_cleanup(&parser.options);
    *wants_help = parser.wants_help;
    return error;
}

void options_free(const struct command *command, struct invocation *invocation)
{
    if (!invocation->options)
        return;
    if (command->free_options)
        command->free_options(invocation->options);
    for (const struct option_group *group = command->groups; group && group->specs; group++)
        for (const struct option_spec *spec = group->specs; is_present(spec); spec++)
            if (spec->kind == OPTION_STRINGS)
                vec_cleanup(field_of(invocation->options, group, spec));
    free(TAKE(invocation->options));
}
