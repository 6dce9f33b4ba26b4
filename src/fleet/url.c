#include "fleet/url.h"

#include <ctype.h>
#include <fnmatch.h>
#include <time.h>

#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define KEY_CHARACTERS WORD_CHARACTERS ".-/"

static bool matches(const char *pattern, const char *text)
{
    return !fnmatch(pattern, text, FNM_EXTMATCH | FNM_CASEFOLD);
}

static bool consists_of(const char *text, const char *characters)
{
    return *text && !text[strspn(text, characters)];
}

bool is_fleet_url(const char *text)
{
    return matches("http?(s)://*", text);
}

bool key_is_column(const char *key)
{
    return !fnmatch("@(host|comm|event)", key, FNM_EXTMATCH);
}

static struct error *refuse_credentials(void)
{
    return error_new(ERROR_USAGE,
                     "a URL may not hold credentials, since every user can read a command line.\n"
                     "Set LOCUS_FLEET_USER and LOCUS_FLEET_PASSWORD, or name a file with "
                     "USER:PASSWORD in LOCUS_FLEET_CREDENTIALS.");
}

/* A plus sign stays one, as in a time zone or in "g++". */
static bool percent_decode(char *text)
{
    char *out = text;
    for (; *text; text++, out++) {
        *out = *text;
        if (*text != '%')
            continue;
        if (!isxdigit((unsigned char)text[1]) || !isxdigit((unsigned char)text[2]))
            return false;
        *out = (char)strtoul((char[]){text[1], text[2], 0}, NULL, 16);
        if (!*out)
            return false;
        text += 2;
    }
    *out = 0;
    return true;
}

/* These two return a negative number for a text that is no time. */
static int64_t parse_date(const char *text)
{
    static const char *const FORMATS[] = {"%FT%T%z", "%FT%R%z", "%FT%T", "%FT%R", "%F"};
    for (size_t i = 0; i < COUNT_OF(FORMATS); i++) {
        struct tm date = {.tm_isdst = -1};
        const char *end = strptime(text, FORMATS[i], &date);
        long offset = date.tm_gmtoff;
        if (end && !*end)
            return strchr(FORMATS[i], 'z') ? timegm(&date) - offset : mktime(&date);
    }
    return -1;
}

static int64_t parse_time(const char *text)
{
    static const char UNITS[] = "smhd";
    static const int64_t SECONDS[] = {1, 60, 3600, 86400};
    if (!strcmp(text, "now"))
        return time(NULL);
    if (matches("+([0-9])", text))
        return strtoll(text, NULL, 10);
    if (!matches("-+([0-9])[smhd]", text))
        return parse_date(text);
    char *unit = NULL;
    int64_t count = strtoll(text + 1, &unit, 10);
    return time(NULL) - MIN(count, UINT32_MAX) * SECONDS[strchr(UNITS, tolower(*unit)) - UNITS];
}

static struct error *set_time(uint32_t *field, const char *text)
{
    int64_t seconds = parse_time(text);
    if (seconds < 0 || seconds > UINT32_MAX)
        return error_new(ERROR_USAGE,
                         "a time in a URL is like -15m, now, 2026-03-14T15:09:26Z or seconds since "
                         "1970, and before 2106; not '%s'",
                         text);
    *field = (uint32_t)seconds;
    return NULL;
}

static struct error *add_parameter(struct fleet_url *url, char *value)
{
    char *key = strsep(&value, "=");
    bool is_whole = percent_decode(key) && value && percent_decode(value);
    bool is_negated = is_whole && matches("*!", key);
    if (is_negated)
        key[strlen(key) - 1] = 0;
    if (matches("@(user|password)", key))
        return refuse_credentials();
    if (!is_whole || !consists_of(key, KEY_CHARACTERS) ||
        (is_negated && matches("@(from|to|database)", key)))
        return error_new(ERROR_USAGE, "after its ?, a URL has KEY=VALUE or KEY!=VALUE with & "
                                      "between. In a value, write %%26 for & and %%25 for %%");
    if (!strcmp(key, "from") || !strcmp(key, "to"))
        return set_time(*key == 'f' ? &url->from : &url->to, value);
    if (!strcmp(key, "database"))
        url->database = value;
    else
        TRY_ALLOC(VEC_PUSH(&url->conditions, (struct condition){key, value, is_negated}));
    return NULL;
}

/* A password may itself have a slash or a question mark, and then passes for a port. */
static struct error *check_server(const char *server, const char *text)
{
    const char *host = strstr(server, "://") + strlen("://");
    const char *port = strchr(*host == '[' ? strchrnul(host, ']') : host, ':');
    bool has_bad_port = port && port < strchrnul(host, '/') && !matches(":+([0-9])?(/*)", port);
    if (strchr(server, '@') || (has_bad_port && strchr(text, '@')))
        return refuse_credentials();
    if (has_bad_port || !*host || *host == '/' || strchr(server, '#'))
        return error_new(ERROR_USAGE, "a server's URL is like https://HOST:PORT/");
    return NULL;
}

struct error *fleet_url_parse(struct fleet_url *url, const char *text)
{
    *url = (struct fleet_url){.database = "locus", .to = UINT32_MAX};
    if (!is_fleet_url(text))
        return error_new(ERROR_USAGE, "a server's URL starts with https:// or http://");
    char *rest = arena_string(&url->arena, text);
    TRY_ALLOC(rest);
    url->server = strsep(&rest, "?");
    TRY(check_server(url->server, text));
    for (char *parameter; (parameter = strsep(&rest, "&"));)
        if (*parameter)
            TRY(add_parameter(url, parameter));
    if (!consists_of(url->database, WORD_CHARACTERS))
        return error_new(ERROR_USAGE, "a database's name has only letters, digits and underscores");
    if (url->from >= url->to)
        return error_new(ERROR_USAGE, "in a URL, from= must be earlier than to=");
    return NULL;
}

struct error *fleet_url_parse_for_upload(struct fleet_url *url, const char *text)
{
    TRY(fleet_url_parse(url, text));
    if (url->conditions.count || url->from || url->to != UINT32_MAX)
        return error_new(ERROR_USAGE, "the URL of an upload takes only database=; use --label");
    return NULL;
}

void fleet_url_cleanup(struct fleet_url *url)
{
    vec_cleanup(&url->conditions);
    arena_cleanup(&url->arena);
}

static int compare_labels(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

struct error *labels_prepare(string_vec *labels)
{
    VEC_SORT(labels, compare_labels);
    VEC_EACH (label, labels) {
        int length = (int)strspn(*label, KEY_CHARACTERS);
        if (!length || (*label)[length] != '=' || !(*label)[length + 1])
            return error_new(ERROR_USAGE,
                             "a label is KEY=VALUE, with letters, digits and _ . - / in the key; "
                             "not '%s'",
                             *label);
        if (matches("@(from|to|database|user|password|comm|event)=*", *label))
            return error_new(ERROR_USAGE, "no label can be called %.*s, which a URL has a use for",
                             length, *label);
        if (label > labels->items && !strncmp(label[-1], *label, (size_t)length + 1))
            return error_new(ERROR_USAGE, "the label %.*s is given twice", length, *label);
    }
    return NULL;
}
