#include "probe/probe_syntax.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>

enum { LINE_NUMBER_MAX = INT32_MAX, FILTER_DEPTH_MAX = 64 };

static const char blanks[] = " \t\n";

bool probe_name_is_valid(const char *name)
{
    if (!*name || isdigit((unsigned char)*name) || strlen(name) >= PROBE_NAME_SIZE)
        return false;
    for (; *name; name++)
        if (!isalnum((unsigned char)*name) && *name != '_')
            return false;
    return true;
}

bool probe_argument_is_raw(const struct probe_argument *argument)
{
    return strchr("$%@+-\\", argument->expression[0]);
}

/* The length of the symbol after "operator", which would otherwise be read as our own syntax. */
static size_t operator_length(const char *start, const char *at)
{
    size_t word = strlen("operator");
    if ((size_t)(at - start) < word || strncmp(at - word, "operator", word) != 0)
        return 0;
    if (!strncmp(at, "()", 2) || !strncmp(at, "[]", 2))
        return 2;
    size_t length = strspn(at, "+-*/%^&|~!=<>");
    if (length && !strncmp(at + length - 1, "%return", strlen("%return")))
        return length - 1;
    return length;
}

/* The first of `stops` that is not escaped, quoted, in brackets or part of "::"; else the end. */
static const char *find_stop(const char *text, const char *stops)
{
    unsigned depth = 0;
    bool quoted = false;
    const char *at = text;
    while (*at) {
        size_t skipped = operator_length(text, at);
        if ((at[0] == '\\' && at[1]) || (at[0] == ':' && at[1] == ':'))
            skipped = 2;
        if (skipped) {
            at += skipped;
            continue;
        }
        if (*at == '"')
            quoted = !quoted;
        else if (!quoted && !depth && strchr(stops, *at))
            break;
        else if (!quoted && (*at == '(' || *at == '<'))
            depth++;
        else if (!quoted && depth && (*at == ')' || *at == '>'))
            depth--;
        at++;
    }
    return at;
}

/* Copies the name at `*at` without its escapes and quotes, and steps over it. */
static struct error *take_name(struct arena *arena, const char **at, const char *stops,
                               const char **out)
{
    const char *end = find_stop(*at, stops);
    char *name = arena_alloc(arena, (size_t)(end - *at) + 1);
    TRY_ALLOC(name);
    size_t length = 0;
    for (const char *from = *at; from < end; from++) {
        if (*from == '\\' && from + 1 < end)
            name[length++] = *++from;
        else if (*from != '"')
            name[length++] = *from;
    }
    if (!length)
        return error_new(ERROR_USAGE, "a name is missing");
    *at = end;
    *out = name;
    return NULL;
}

static struct error *take_number(const char **at, int base, uint64_t limit, uint64_t *out)
{
    if (!isdigit((unsigned char)**at))
        return error_new(ERROR_USAGE, "a number is missing before '%s'", *at);
    char *end = NULL;
    errno = 0;
    *out = strtoull(*at, &end, base);
    if (errno || *out > limit)
        return error_new(ERROR_USAGE, "%.*s is too large", (int)(end - *at), *at);
    *at = end;
    return NULL;
}

static bool take(const char **at, const char *word)
{
    if (strncmp(*at, word, strlen(word)) != 0)
        return false;
    *at += strlen(word);
    return true;
}

static struct error *check_name(const char *name)
{
    if (probe_name_is_valid(name))
        return NULL;
    return error_new(ERROR_USAGE, "'%s' is no valid name: use up to %d letters, digits and _", name,
                     PROBE_NAME_SIZE - 1);
}

/* Go's functions and the compiler's clones have dots too, so a dot alone does not make a file. */
static bool is_source_file(const char *name)
{
    static const char *const endings[] = {".c",  ".h",   ".cc",  ".cpp", ".cxx", ".c++", ".C",
                                          ".hh", ".hpp", ".hxx", ".tcc", ".inl", ".inc", ".ipp",
                                          ".rs", ".go",  ".S",   ".s",   ".m",   ".mm",  ".zig",
                                          ".d",  ".f",   ".f90", ".y",   ".l",   ".adb", ".cu"};
    const char *dot = strrchr(name, '.');
    for (size_t i = 0; dot && i < COUNT_OF(endings); i++)
        if (!strcmp(dot, endings[i]))
            return true;
    return false;
}

/* "FUNC", "FUNC@FILE", "@FILE" or "FILE". */
static struct error *take_scope(struct arena *arena, const char **at, const char **function,
                                const char **file)
{
    static const char stops[] = ":;+%@ \t\n";
    if (**at != '@')
        TRY(take_name(arena, at, stops, function));
    if (take(at, "@"))
        return take_name(arena, at, ":;% \t\n", file);
    if (*function && is_source_file(*function))
        *file = TAKE(*function);
    return NULL;
}

static struct error *take_event_name(struct arena *arena, const char **at, struct probe_spec *spec)
{
    if (*find_stop(*at, "=;@+% \t\n") != '=')
        return NULL;
    TRY(take_name(arena, at, ":=", &spec->event));
    if (take(at, ":")) {
        spec->group = spec->event;
        TRY(check_name(spec->group));
        TRY(take_name(arena, at, "=", &spec->event));
    }
    take(at, "=");
    return check_name(spec->event);
}

static bool starts_marker(const char *text)
{
    const char *stop = find_stop(text, ":; \t\n");
    return *text == '%' ||
           (!strncmp(text, "sdt_", 4) && *stop == ':' && !isdigit((unsigned char)stop[1]));
}

static struct error *take_marker(struct arena *arena, const char **at, struct probe_spec *spec)
{
    spec->place = PROBE_AT_MARKER;
    take(at, "%");
    TRY(take_name(arena, at, ": \t\n", &spec->function));
    if (!take(at, ":"))
        return NULL;
    spec->provider = spec->function;
    take(&spec->provider, "sdt_");
    return take_name(arena, at, blanks, &spec->function);
}

static struct error *take_pattern(struct arena *arena, const char **at, struct probe_spec *spec)
{
    size_t length = strcspn(*at, blanks);
    if (!length)
        return error_new(ERROR_USAGE, "a pattern is missing after ';'");
    spec->place = PROBE_AT_PATTERN;
    TRY_ALLOC(spec->pattern = arena_text(arena, *at, length));
    *at += length;
    return NULL;
}

static struct error *take_place(struct arena *arena, const char **at, struct probe_spec *spec)
{
    if (starts_marker(*at))
        return take_marker(arena, at, spec);
    if (!strncmp(*at, "0x", 2)) {
        spec->place = PROBE_AT_ADDRESS;
        return take_number(at, 0, UINT64_MAX, &spec->number);
    }
    TRY(take_scope(arena, at, &spec->function, &spec->file));
    if (take(at, ";"))
        return take_pattern(arena, at, spec);
    if (take(at, ":")) {
        spec->place = PROBE_AT_LINE;
        return take_number(at, 10, LINE_NUMBER_MAX, &spec->number);
    }
    if (!spec->function)
        return error_new(ERROR_USAGE, "a file needs a line, as in %s:10", spec->file);
    if (take(at, "%return"))
        spec->place = PROBE_AT_RETURN;
    else if (take(at, "+")) {
        spec->place = PROBE_AT_OFFSET;
        return take_number(at, 0, UINT32_MAX, &spec->number);
    }
    return NULL;
}

static struct error *parse_argument(char *word, struct probe_argument *argument)
{
    char *equals = strchr(word, '=');
    if (equals && !memchr(word, '"', (size_t)(equals - word))) {
        *equals = '\0';
        TRY(check_name(word));
        argument->name = word;
        word = equals + 1;
    }
    size_t length = strlen(word), suffix = strlen("@user");
    if (length > suffix && !strcmp(word + length - suffix, "@user")) {
        word[length - suffix] = '\0';
        argument->in_user_memory = true;
    }
    char *colon = strrchr(word, ':');
    if (colon && !strchr(colon, '"') && (colon == word || colon[-1] != ':')) {
        *colon = '\0';
        argument->type = colon + 1;
    }
    argument->expression = word;
    if (!*word || (argument->type && !*argument->type))
        return error_new(ERROR_USAGE, "an argument is [NAME=]VALUE[:TYPE]");
    if (strchr("*&(", *word))
        return error_new(ERROR_USAGE,
                         "a value takes no *, & or cast; follow a pointer with -> or [0]");
    return NULL;
}

static struct error *parse_arguments(struct arena *arena, const char *at, struct probe_spec *spec)
{
    TRY_ALLOC(spec->arguments = arena_array(arena, PROBE_ARGUMENTS_MAX, sizeof *spec->arguments));
    for (at += strspn(at, blanks); *at; at += strspn(at, blanks)) {
        if (spec->argument_count == PROBE_ARGUMENTS_MAX)
            return error_new(ERROR_USAGE, "there are more than %d arguments", PROBE_ARGUMENTS_MAX);
        size_t length = strcspn(at, blanks);
        char *word = arena_text(arena, at, length);
        TRY_ALLOC(word);
        struct probe_argument *argument = &spec->arguments[spec->argument_count++];
        TRY(parse_argument(word, argument));
        if (spec->place != PROBE_AT_RETURN && strstr(argument->expression, "$retval"))
            return error_new(ERROR_USAGE, "$retval needs a probe on FUNC%%return");
        at += length;
    }
    return NULL;
}

static struct error *parse_spec(struct arena *arena, const char *at, struct probe_spec *spec)
{
    at += strspn(at, blanks);
    TRY(take_event_name(arena, &at, spec));
    TRY(take_place(arena, &at, spec));
    if (*at && !strchr(blanks, *at))
        return error_new(ERROR_USAGE,
                         "'%s' cannot follow; a probe has one of :LINE, +OFFSET, "
                         "%%return and ;PATTERN",
                         at);
    return parse_arguments(arena, at, spec);
}

struct error *probe_spec_parse(struct arena *arena, const char *text, struct probe_spec *out)
{
    *out = (struct probe_spec){0};
    if (strlen(text) > PROBE_TEXT_MAX)
        return error_new(ERROR_USAGE, "a probe has at most %d characters", PROBE_TEXT_MAX);
    TRY_ALLOC(out->text = arena_string(arena, text));
    struct error *error = parse_spec(arena, text, out);
    return error ? error_wrap(error, "in the probe '%s'", text) : NULL;
}

static struct error *parse_range(struct arena *arena, const char *at, struct line_range *range)
{
    TRY(take_scope(arena, &at, &range->function, &range->file));
    uint64_t first = 0, last = UINT32_MAX;
    if (take(&at, ":")) {
        TRY(take_number(&at, 10, LINE_NUMBER_MAX, &first));
        bool is_count = take(&at, "+");
        if (is_count || take(&at, "-"))
            TRY(take_number(&at, 10, LINE_NUMBER_MAX, &last));
        if (is_count ? !last : last < first)
            return error_new(ERROR_USAGE, "the range ends before it starts");
        if (is_count)
            last += first - 1;
    }
    if (*at)
        return error_new(ERROR_USAGE, "'%s' cannot follow; use FUNC[:FROM[-TO]]", at);
    range->first = (uint32_t)first;
    range->last = (uint32_t)last;
    return NULL;
}

struct error *line_range_parse(struct arena *arena, const char *text, struct line_range *out)
{
    *out = (struct line_range){0};
    struct error *error = parse_range(arena, text, out);
    return error ? error_wrap(error, "in the lines '%s'", text) : NULL;
}

/* A filter is evaluated as it is read. */
struct filter_reader {
    const char *at, *name;
    bool malformed;
};

static bool filter_takes(struct filter_reader *reader, const char *symbol)
{
    reader->at += strspn(reader->at, blanks);
    return take(&reader->at, symbol);
}

static bool filter_pattern(struct filter_reader *reader)
{
    char pattern[PROBE_TEXT_MAX];
    size_t length = strcspn(reader->at, "&|() \t\n");
    if (!length || length >= sizeof pattern) {
        reader->malformed = true;
        return false;
    }
    *(char *)mempcpy(pattern, reader->at, length) = '\0';
    reader->at += length;
    return !fnmatch(pattern, reader->name, 0);
}

static bool filter_any(struct filter_reader *reader, unsigned depth);

static bool filter_term(struct filter_reader *reader, unsigned depth)
{
    if (depth > FILTER_DEPTH_MAX) {
        reader->malformed = true;
        return false;
    }
    if (filter_takes(reader, "!"))
        return !filter_term(reader, depth + 1);
    if (!filter_takes(reader, "("))
        return filter_pattern(reader);
    bool matches = filter_any(reader, depth + 1);
    if (!filter_takes(reader, ")"))
        reader->malformed = true;
    return matches;
}

static bool filter_any(struct filter_reader *reader, unsigned depth)
{
    bool any = false;
    do {
        bool all = true;
        do
            all &= filter_term(reader, depth);
        while (filter_takes(reader, "&"));
        any |= all;
    } while (filter_takes(reader, "|"));
    return any;
}

struct error *name_filter_check(const char *filter)
{
    struct filter_reader reader = {.at = filter, .name = ""};
    filter_any(&reader, 0);
    if (!reader.malformed && !*reader.at)
        return NULL;
    return error_new(ERROR_USAGE, "'%s' is no filter: join patterns with !, &, | and parentheses",
                     filter);
}

bool name_filter_matches(const char *filter, const char *name)
{
    struct filter_reader reader = {.at = filter, .name = name};
    return filter_any(&reader, 0);
}
