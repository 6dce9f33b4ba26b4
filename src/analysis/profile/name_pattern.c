#include "analysis/profile/name_pattern.h"

#include "base/workers.h"

#include <regex.h>

enum { MESSAGE_SIZE = 256 };

struct name_pattern {
    regex_t regex;
    byte_vec verdicts[WORKERS_MAX]; /* By function id, each is 1 plus whether it matches, or 0. */
};

struct error *name_pattern_new(const char *option, const char *text, struct name_pattern **out)
{
    *out = NULL;
    if (!text)
        return NULL;
    AUTO(heap) struct name_pattern *pattern = calloc(1, sizeof *pattern);
    TRY_ALLOC(pattern);
    int failure = regcomp(&pattern->regex, text, REG_EXTENDED | REG_NOSUB);
    if (failure) {
        char message[MESSAGE_SIZE];
        regerror(failure, &pattern->regex, message, sizeof message);
        return error_new(ERROR_USAGE, "%s: '%s' is no regular expression: %s", option, text,
                         message);
    }
    *out = TAKE(pattern);
    return NULL;
}

void name_pattern_free(struct name_pattern *pattern)
{
    if (!pattern)
        return;
    regfree(&pattern->regex);
    for (size_t i = 0; i < WORKERS_MAX; i++)
        vec_cleanup(&pattern->verdicts[i]);
    free(pattern);
}

bool name_pattern_matches(struct name_pattern *pattern, unsigned worker, const struct frame *frame)
{
    const struct function *function = frame->location->function;
    if (!function)
        return false;
    uint8_t *verdict = VEC_SLOT(&pattern->verdicts[worker], function->id);
    if (verdict && *verdict)
        return *verdict - 1;
    bool matches = !regexec(&pattern->regex, function_name(function), 0, NULL, 0);
    if (verdict)
        *verdict = 1 + matches;
    return matches;
}
